//! Why a recording cannot be imported.

use std::io;
use std::path::PathBuf;

/// Each message goes on from "cannot import FILE: ".
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a perf.data file")]
    NotPerfData,
    #[error("it is damaged or incomplete")]
    Damaged,
    #[error("perf record was killed before it finished the file")]
    Unfinished,
    #[error("its samples carry counter values, which a profile cannot hold; record without :S")]
    CounterValues,
    #[error("it does not tell its events apart; import the file that perf record wrote")]
    IndistinctEvents,
    #[error("its samples do not tell their threads; import it without --separate-thread")]
    NoThreads,
    #[error(
        "its samples do not tell their CPUs; record with --sample-cpu, or import it without \
         --separate-cpu"
    )]
    NoCpus,
    #[error(
        "perf record --threads wrote its samples to several files, and {} is missing; import the \
         whole directory",
        .0.display()
    )]
    MissingPart(PathBuf),
    #[error("its compressed records are damaged or incomplete: {0}")]
    Compression(String),
    #[error(
        "it unpacks to more than {0} times its size, which is taken for damage; record without -z"
    )]
    TooCompressed(u64),
    #[error("cannot make a temporary directory")]
    TemporaryDirectory(#[source] io::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
