//! The kernel edge: opening events, rings, counters, launching and attaching.
//!
//! Records leave this crate as bytes. Their layout is known to the `record` crate alone.
//!
//! ```
//! use oprofile_perf::{Process, online_cpus};
//!
//! let this = Process::find(std::process::id()).unwrap();
//! assert!(Process::threads_of(this.pid).contains(&this.pid));
//! assert!(!online_cpus()?.is_empty());
//! # Ok::<(), oprofile_perf::Error>(())
//! ```

#![allow(unsafe_code)]

mod alerts;
mod attributes;
mod build_ids;
mod cgroup;
mod counter;
mod cpus;
mod descriptor;
mod error;
mod extras;
mod hotplug;
mod launch;
mod probe;
mod process;
mod procfs;
mod ring;
mod sampler;
pub mod signals;
mod thread;
mod vdso;

pub use alerts::{MappingAlerts, ask_for_short_time_slices};
pub use attributes::{Features, Stacks, Stream};
pub use cgroup::{Cgroup, CgroupError, CgroupIds};
pub use counter::*;
pub use cpus::{online_cpus, parse_cpu_list};
pub use descriptor::{Reading, is_readable};
pub use error::Error;
pub use extras::Extras;
pub use hotplug::CpuWatch;
pub use launch::{Child, Pending};
pub use probe::Probe;
pub use process::{Process, all_processes, free_descriptors, raise_descriptor_limit};
pub use procfs::{check_proc, check_proc_shows_others, is_in_first_namespace, proc_dir, proc_id};
pub use ring::{Ring, RingHandle, Rings};
pub use sampler::{SampleSource, Sampler, Target};
pub use signals::{Signals, Stop, become_daemon, is_in_foreground, wait_for_any};
pub use thread::{Standing, Thread};
pub use vdso::own_vdso;

// Programs that were written against earlier releases use this name.
#[doc(hidden)]
pub use SampleSource as Source;
