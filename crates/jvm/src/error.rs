//! Why a JVM does not get the agent, and what to do about it.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the JVMTI agent is not in {directory}.\n\
         Build it in a checkout of oprofile-rs with: crates/opagent/build-agents {directory}",
        directory = .0.display()
    )]
    NoAgent(PathBuf),
    #[error("it is OpenJ9, and only HotSpot can be attached to")]
    OpenJ9,
    #[error("it does not allow attaching (-XX:+DisableAttachMechanism)")]
    Disabled,
    #[error("it shows no sign of a JVM that is ready for requests, so it was left alone")]
    NotReady,
    #[error("the recording ended before the JVM had finished starting")]
    Starting,
    #[error(
        "Java's own launcher did not start it, and a signal could end it, so it was left alone"
    )]
    Embedded,
    #[error(
        "a file of options may forbid attaching, and it keeps no counters that would tell, so it was left alone"
    )]
    HiddenOptions,
    #[error("it is stopped")]
    Stopped,
    #[error("it ended first")]
    Ended,
    #[error("it runs as user {0} and group {1}")]
    OtherUser(u32, u32),
    #[error("it did not answer in time")]
    NoAnswer,
    #[error("another process listens on its socket in /tmp")]
    Impostor,
    #[error("it cannot write to its /tmp")]
    NoTmp,
    #[error(
        "it cannot read {}, and its /tmp is mounted noexec",
        .0.display()
    )]
    Unreachable(PathBuf),
    #[error("it does not tell agents of its compiled code")]
    NoEvents,
    #[error("it answered {0:?}")]
    Refused(String),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

impl Error {
    /// What the user can do, as a sentence.
    pub fn cure(&self) -> Option<&'static str> {
        Some(match self {
            Self::OpenJ9 | Self::Disabled | Self::Refused(_) => {
                "Start it with -agentpath, or as operf's command."
            }
            Self::Embedded | Self::HiddenOptions => {
                "Give its JVM the option -XX:+StartAttachListener, or -agentpath."
            }
            Self::Stopped => "Let it continue first.",
            Self::OtherUser(..) => "Run operf as those, or as root.",
            Self::NoAnswer => "If it is hung or short of memory, try again later.",
            Self::NoTmp => "Give it one that it can write to.",
            Self::Unreachable(_) => "Make the agent readable to it there.",
            _ => return None,
        })
    }
}

/// Names what was being done when an error came.
pub(crate) fn cannot<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::System(action, error.into())
}
