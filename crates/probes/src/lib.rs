//! Finds the functions that `--trace` names, and plants probes at their entries and returns.
//!
//! The kernel's return probes replace a return address, which crashes Go and breaks exceptions. So
//! each return instruction gets a plain probe. A probe belongs to a file and an offset, and does
//! nothing until its tracepoint is opened as an event: then it traps only in the tasks of that
//! event, also if they map the file later.
//!
//! This finds the return of a function that adds one to its argument:
//!
//! ```
//! use oprofile_probes::{Body, InstructionSet};
//!
//! let code = [0x8d, 0x47, 0x01, 0xc3];
//! let body = Body::read(InstructionSet::X86_64, &code, 0x1000, false);
//! assert_eq!((body.entry, body.returns), (Some(0x1000), Ok(vec![0x1003])));
//! ```

mod body;
mod group;
mod image;
mod loader;
mod machine;
mod planting;
mod request;
mod scope;
mod selection;
mod watcher;

use std::path::Path;
use std::sync::Arc;

use decode::ProbeSites;
use profile::Notice;

pub use body::Body;
use group::ProbeGroup;
pub use instructions::InstructionSet;
use request::Request;

/// Whose functions are meant.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// The program of a command that has yet to start.
    Command(&'a Path),
    Processes(&'a [u32]),
    System,
}

/// Probes that stay in the kernel as long as this value. Close their events before dropping it.
#[derive(Debug)]
pub struct Planted {
    /// The ids of the tracepoints at which calls begin.
    pub entries: Vec<u64>,
    /// The ids of the other tracepoints.
    pub returns: Vec<u64>,
    pub sites: Arc<ProbeSites>,
    pub notices: Vec<Notice>,
    _group: ProbeGroup,
}

/// Why functions cannot be traced. The text has the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[error("Cannot trace {subject}: {cause}.")]
pub struct Error {
    subject: String,
    cause: String,
    /// Whether the fault is in what was typed, not in what this machine or this user can do.
    pub is_bad_pattern: bool,
}

impl Error {
    fn new(subject: &str, cause: impl Into<String>) -> Self {
        let (subject, cause) = (subject.to_owned(), cause.into());
        Self {
            subject,
            cause,
            is_bad_pattern: true,
        }
    }
}

/// Plants probes in the functions that `patterns` name, each of the form `[IMAGE:]PATTERN`.
pub fn plant(patterns: &[String], target: Target) -> Result<Planted, Error> {
    let requests = Request::parse_all(patterns)?;
    let refusal = |cause| Error {
        is_bad_pattern: false,
        ..Error::new(&patterns.join(","), cause)
    };
    let group = ProbeGroup::open().map_err(refusal)?;
    let selection = selection::select(&requests, target)?;
    planting::plant(selection, group).map_err(refusal)
}
