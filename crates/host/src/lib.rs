//! The running machine: its processes and threads in `/proc`, its CPUs and cgroups, launching a
//! command, and signals.
//!
//! ```
//! use oprofile_host::{Process, online_cpus};
//!
//! let this = Process::find(std::process::id()).unwrap();
//! assert!(Process::threads_of(this.pid).contains(&this.pid));
//! assert!(!online_cpus()?.is_empty());
//! # Ok::<(), oprofile_host::Error>(())
//! ```

#![allow(unsafe_code)]

mod cgroup;
pub mod cpus;
mod error;
mod launch;
pub mod process;
pub mod procfs;
pub mod signals;
mod thread;

pub use cgroup::{Cgroup, CgroupError, CgroupIds};
pub use cpus::{online_cpus, parse_cpu_list};
pub use error::{Error, check};
pub use launch::{Child, Pending};
pub use process::{Process, all_processes, free_descriptors, raise_descriptor_limit};
pub use procfs::{check_proc, check_proc_shows_others, is_in_first_namespace, proc_dir, proc_id};
pub use signals::{Signals, Stop, become_daemon, is_in_foreground, is_readable, wait_for_any};
pub use thread::{Standing, Thread};
