//! What can be wrong with a profile file.

use std::io;

use super::limits::VERSION;

/// Why a file, or its rest, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Defect {
    #[error("not a profile file")]
    NotAProfile,
    #[error(
        "written in profile format version {0}, but this release reads only up to version \
         {VERSION}; use a newer oprofile-rs"
    )]
    NewerVersion(u32),
    #[error("holds a section of type {0}, which this release cannot read; use a newer oprofile-rs")]
    NewerSection(u64),
    #[error("the file ends in the middle of a block")]
    Truncated,
    #[error("damaged: a checksum does not match")]
    Checksum,
    #[error("damaged: {0}")]
    Malformed(&'static str),
    #[error("exceeds the limit of {limit} {what}")]
    Limit { what: &'static str, limit: u64 },
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// Checks an amount of `what` against its limit.
pub fn within(what: &'static str, amount: usize, limit: usize) -> Result<(), Defect> {
    if amount > limit {
        let limit = limit as u64;
        return Err(Defect::Limit { what, limit });
    }
    Ok(())
}
