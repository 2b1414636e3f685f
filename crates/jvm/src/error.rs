//! Why a JVM does not get the agent, and what to do about it.

use std::io;
use std::path::PathBuf;

const AT_START: &str = "Start it with -agentpath, or as operf's command";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "the JVMTI agent is not in {directory}.\n\
         Build it in a checkout of oprofile-rs with: crates/opagent/build-agents {directory}",
        directory = .0.display()
    )]
    NoAgent(PathBuf),
    #[error("it is OpenJ9, and only HotSpot can be attached to. {AT_START}")]
    OpenJ9,
    #[error("it does not allow attaching (-XX:+DisableAttachMechanism). {AT_START}")]
    Disabled,
    #[error("it shows no sign of a JVM that is ready for requests, so it was left alone")]
    NotReady,
    #[error("it is stopped. Let it continue first")]
    Stopped,
    #[error("it ended first")]
    Ended,
    #[error("it runs as user {0} and group {1}. Run operf as those, or as root")]
    OtherUser(u32, u32),
    #[error("it did not answer in time. If it is hung or short of memory, try again later")]
    NoAnswer,
    #[error("another process listens on its socket in /tmp")]
    Impostor,
    #[error("it cannot write to its /tmp. Give it one that it can write to")]
    NoTmp,
    #[error(
        "it cannot read {}, and its /tmp is mounted noexec. Make the agent readable to it there",
        .0.display()
    )]
    Unreachable(PathBuf),
    #[error("it does not tell agents of its compiled code")]
    NoEvents,
    #[error("it answered {0:?}. {AT_START}")]
    Refused(String),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
}

/// Names what was being done when an error came.
pub(crate) fn cannot<E: Into<io::Error>>(action: &'static str) -> impl Fn(E) -> Error {
    move |error| Error::System(action, error.into())
}
