//! OProfile's tools. Each module is one tool's flags and wiring: it parses the command line,
//! resolves it to a plan, calls the crates and chooses the exit status.

#![forbid(unsafe_code)]

mod cli;

pub mod check_perfevents;
pub mod ocount;
pub mod opannotate;
pub mod oparchive;
pub mod opcontrol;
pub mod operf;
pub mod opgprof;
pub mod ophelp;
pub mod opimport;
pub mod opjitconv;
pub mod opreport;
pub mod oprofiled;
pub mod optop;

mod launcher;
mod machine;
mod repeats;
mod reporting;
mod workload;

pub use cli::main;
