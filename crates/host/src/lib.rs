//! The running machine: its processes and threads in `/proc`, its CPUs and cgroups, launching a
//! command, and signals.
//!
//! A tool takes over its [`Signals`] first. It forks the command as a [`Pending`] process, opens its
//! events on that, and releases it to become a [`Child`]:
//!
//! ```
//! use std::os::fd::AsFd;
//! use oprofile_host::{Pending, Process, Signals, wait_for_any};
//!
//! let signals = Signals::take_over()?;
//! let words = ["sh", "-c", "exit 3"].map(Into::into);
//! let pending = Pending::fork("/bin/sh".as_ref(), &words, &signals)?;
//! assert_eq!(Process::threads_of(pending.process.pid), [pending.process.pid]);
//!
//! let mut child = pending.release()?;
//! while child.status().is_none() {
//!     wait_for_any([signals.as_fd()], None)?;
//!     signals.take();
//! }
//! assert_eq!(child.status().unwrap().code(), Some(3));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![allow(unsafe_code)]

mod account;
pub mod bpf;
mod cgroup;
mod clock;
mod connections;
mod cpu_time;
mod cpus;
mod descriptors;
mod error;
mod heap;
mod input;
mod launch;
mod open_files;
mod process;
mod procfs;
mod signals;
mod task_files;
mod thread;
mod tracefs;

pub use account::{BusyTime, TimeAccount};
pub use cgroup::{Cgroup, CgroupError, CgroupIds, CgroupWatch, CpuGroups, CpuLimit};
pub use clock::{time_since_boot, timer_resolution};
pub use connections::Connection;
pub use cpu_time::{CpuTime, clock_source};
pub use cpus::{ONLINE_CPUS_FILE, may_run_on, online_cpus, parse_cpu_list, possible_cpus};
pub use descriptors::{
    DescriptorLimit, free_descriptors, is_readable, raise_descriptor_limit, wait_for_any,
};
pub use error::{Error, check};
pub use heap::HugePageHeap;
pub use input::{InputError, RepeatedInput};
pub use launch::{Child, Pending};
pub use open_files::{FileKind, OpenFile, OpenFiles};
pub use process::{Process, ProcessList};
pub use procfs::{
    all_processes, check_proc, check_proc_shows_others, is_in_first_namespace, proc_dir, proc_id,
};
pub use signals::{
    Signals, Stop, become_daemon, is_in_foreground, removed_on_signal, wait_for_cleanup,
};
pub use task_files::{TaskStat, TaskStatus, read_stat, read_status};
pub use thread::{Standing, SystemCall, Thread};
pub use tracefs::{Tracefs, Tracepoint};
