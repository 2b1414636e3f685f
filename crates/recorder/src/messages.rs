//! What the recorder's threads send each other.

use std::ffi::OsString;
use std::sync::mpsc::Sender;
use std::time::Duration;

use decode::{Batch, KernelSymbol};
use profile::{Coverage, Notice};

use crate::Result;
use crate::drain::Pass;
use crate::images::EarlyMappings;
use crate::jit::JitDiscovery;
use crate::sharing::CounterShare;
use crate::wall_clock::Findings;

/// A message to the counting thread.
pub(crate) enum Message {
    Pass(Pass),
    Early(EarlyMappings),
    Findings(Findings),
    /// The recorded cgroup may have been made again.
    CgroupMade,
    Request(Request),
}

/// What the recording's owner asks for. It is done after a checkpoint.
pub(crate) enum Request {
    Act(Action, Reply),
    Finish { user_time: Option<Duration> },
}

pub(crate) enum Action {
    /// Nothing more than the checkpoint.
    Flush,
    Publish,
    Pause,
    Resume,
    Reset,
    Save(OsString),
    /// Stores how the run's command failed.
    NoteFailure(String),
}

/// Takes the outcome of an action, with the warnings that it gave.
pub(crate) type Reply = Sender<Result<Vec<Notice>>>;

/// A message to the checkpoint thread: the samples since the last one.
pub(crate) struct Checkpoint {
    pub batch: Batch,
    /// The events that go in the profile.
    pub kept: Vec<usize>,
    /// Whether the sparse rate may yet take the place of the dense one.
    pub on_trial: bool,
    pub lost: u64,
    pub shares: Vec<CounterShare>,
    pub updates: CodeUpdates,
    /// The batch holds all samples up to this time, in nanoseconds since 1970.
    pub began: u64,
    /// At the end of a session, the coverage of each event for which it is known.
    pub coverage: Vec<(usize, Coverage)>,
    /// If the session ends here and another follows, the time at which that one starts.
    pub next_session: Option<u64>,
    pub next_step: NextStep,
}

/// What has been learnt since the last checkpoint about code that has no file.
#[derive(Default)]
pub(crate) struct CodeUpdates {
    pub kernel_symbols: Vec<KernelSymbol>,
    pub jit: Vec<JitDiscovery>,
}

/// What to do once a checkpoint is written.
pub(crate) enum NextStep {
    GoOn,
    Act(Action, Reply),
    Finish,
}
