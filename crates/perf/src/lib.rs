//! The kernel edge: opening events, rings, counters, launching and attaching.
//!
//! Records leave this crate as bytes; nothing here looks inside one.

#![allow(unsafe_code)]

mod attributes;
mod counter;
mod cpus;
mod descriptor;
mod error;
mod launch;
mod process;
mod ring;
mod sampler;
pub mod signals;
mod unused_stack;

pub use attributes::{Features, Stacks};
pub use counter::*;
pub use cpus::{online_cpus, parse_cpu_list};
pub use descriptor::{Probe, Reading};
pub use error::Error;
pub use launch::{Child, Pending};
pub use process::{Process, all_processes, raise_descriptor_limit};
pub use ring::{Ring, Rings};
pub use sampler::{Sampler, Source, Stream, Target};
pub use signals::{Signals, Stop, become_daemon, is_in_foreground, wait_for_any};
