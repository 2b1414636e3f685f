//! What can go wrong, in the words that OProfile's users and their scripts know.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use profile::Notice;

use crate::descriptors::is_shortage;

const SHORTAGE: &str = "too many files are open (see ulimit -n)";

/// A mistake in the arguments, which keeps a tool from starting.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} isn't a valid directory", .0.display())]
    BadImagePath(PathBuf),
    #[error(
        "The specified vmlinux file ({}) does not seem to be valid.\nCause: {cause}.",
        path.display()
    )]
    BadVmlinux { path: PathBuf, cause: String },
    #[error(
        "The specified vmlinux file ({}) is not that of the running kernel: {difference}.\n\
         Give the running kernel's file, or none: kernel functions are named without one.",
        path.display()
    )]
    OtherKernel { path: PathBuf, difference: String },
}

/// A reason why an image lacks names or lines, or why they are in doubt.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Problem {
    NotFound(PathBuf),
    Unreadable(PathBuf),
    NotBinary {
        path: PathBuf,
        cause: String,
    },
    /// Several files in the `-p` directories have the name, and nothing tells which is meant.
    Ambiguous(PathBuf),
    /// The file at the path has another identity, and was not used.
    Replaced(PathBuf),
    /// The profile has no identity for the file, and its modification time has changed.
    Modified {
        path: PathBuf,
        /// Whether this is the first such warning, which alone has an explanation.
        is_first: bool,
    },
    /// The profile has neither an identity nor a time for the file.
    Unchecked(PathBuf),
    /// Symbols or DWARF are damaged or too large, their file changed while it was being read, or
    /// no descriptor was left to open it.
    BadDebugInfo {
        path: PathBuf,
        cause: String,
    },
    /// The file has lines, but those of its folded functions were left out.
    Folded(PathBuf),
    NoDebuginfod {
        cause: String,
    },
    /// The JVM with this pid kept the positions of its compiled code only at safepoints.
    CoarseLines(u32),
}

impl Problem {
    pub fn notice(&self) -> Notice {
        let notice = Notice::warning(self.evidence());
        match self {
            Self::Replaced(_) => notice.with_cure(
                "For source lines and assembly, name a directory that holds the original with \
                 --image-path.",
            ),
            Self::Folded(_) => notice.with_cure(
                "To keep such functions apart, link without --icf, or compile with -fno-ipa-icf.",
            ),
            Self::CoarseLines(_) => notice.with_cure(
                "For exact ones, start it with -XX:+UnlockDiagnosticVMOptions \
                 -XX:+DebugNonSafepoints, as operf --java does for a java command.",
            ),
            _ => notice,
        }
    }

    fn evidence(&self) -> String {
        match self {
            Self::NotFound(path) => format!("{} could not be found.", path.display()),
            Self::Unreadable(path) => format!("{} could not be read.", path.display()),
            Self::NotBinary { path, cause } => format!(
                "{} is not in a usable binary format.\nCause: {cause}.",
                path.display()
            ),
            Self::Ambiguous(path) => format!(
                "{} matches more than one file: detailed profile will not be provided.",
                path.display()
            ),
            Self::Replaced(path) => format!(
                "{} is not the file that was profiled, and was not used.",
                path.display()
            ),
            Self::Modified { path, is_first } => format!(
                "the last modified time of the binary file does not match that of the sample \
                 file for {}{}",
                path.display(),
                if *is_first {
                    "\nEither this is the wrong binary or the binary has been modified since the \
                     sample file was created."
                } else {
                    ""
                }
            ),
            Self::Unchecked(path) => format!(
                "could not check that the binary file {} has not been modified since the profile \
                 was taken. Results may be inaccurate.",
                path.display()
            ),
            Self::BadDebugInfo { path, cause } => format!(
                "debug information in {} could not be read: {cause}.",
                path.display()
            ),
            Self::Folded(path) => format!(
                "the functions of {} that are marked [identical code] have no source lines.",
                path.display()
            ),
            Self::NoDebuginfod { cause } => format!("--debuginfod has no effect: {cause}."),
            Self::CoarseLines(pid) => format!(
                "lines and inlined methods in the compiled code of JVM {pid} are coarse: the time \
                 of each stretch of code counts for the call or the loop that ends it."
            ),
        }
    }
}

/// The files that could not be read, noted where that happens. Clones share the list.
#[derive(Clone, Default)]
pub(crate) struct ProblemLog(Arc<Mutex<Vec<Unread>>>);

#[derive(Clone)]
struct Unread {
    path: PathBuf,
    cause: String,
}

impl ProblemLog {
    /// Notes why a file could not be read, unless it has a cause already. A shortage of descriptors
    /// is noted for one file only.
    pub fn note(&self, path: PathBuf, cause: String) -> Problem {
        let mut noted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_repeat =
            |known: &Unread| known.path == path || known.cause == SHORTAGE && cause == SHORTAGE;
        if !noted.iter().any(is_repeat) {
            noted.push(Unread {
                path: path.clone(),
                cause: cause.clone(),
            });
        }
        Problem::BadDebugInfo { path, cause }
    }

    pub fn note_unreadable(&self, path: PathBuf, error: &io::Error) -> Problem {
        if is_shortage(error) {
            return self.note(path, SHORTAGE.to_owned());
        }
        self.note(path, error.to_string())
    }

    /// Notes `error` only if it is a shortage of descriptors, which must not pass for "no file".
    pub fn note_if_shortage(&self, path: PathBuf, error: &io::Error) {
        if is_shortage(error) {
            self.note_unreadable(path, error);
        }
    }

    pub fn problems(&self) -> Vec<Problem> {
        let noted = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let problems = noted.iter().cloned();
        let problems = problems.map(|Unread { path, cause }| Problem::BadDebugInfo { path, cause });
        problems.collect()
    }
}
