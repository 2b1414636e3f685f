//! What the recorder's threads send each other.

use std::ffi::OsString;
use std::sync::mpsc::Sender;

use decode::{Batch, KernelSymbol};
use profile::{Coverage, EventId, Notice};

use crate::Result;
use crate::coverage::Usage;
use crate::drain::Pass;
use crate::images::EarlyFile;
use crate::jit::JitDiscovery;
use crate::mailbox::Weighed;
use crate::sharing::CounterShare;
use crate::wall_clock::Observation;

/// When passes of so many bytes are waiting to be counted, draining stops, and the kernel counts
/// what it has to drop.
pub(crate) const WAITING_BYTES: usize = 256 << 20;
/// Early files hold descriptors, so only this many messages with them may wait.
const WAITING_EARLY_MESSAGES: usize = 32;

/// A message to the counting thread.
pub(crate) enum Message {
    Pass(Pass),
    Early(Vec<EarlyFile>),
    Observations(Vec<Observation>),
    /// The recorded cgroup may have been made again.
    CgroupMade,
    Request(Request),
}

impl Weighed for Message {
    fn weight(&self) -> usize {
        match self {
            Self::Pass(pass) => pass.weight(),
            Self::Early(_) => WAITING_BYTES / WAITING_EARLY_MESSAGES,
            Self::Observations(_) | Self::CgroupMade | Self::Request(_) => 0,
        }
    }
}

/// What the recording's owner asks for. It is done after a checkpoint.
pub(crate) enum Request {
    Act(Action, Reply),
    Finish { usage: Option<Usage> },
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
    pub kept: Vec<EventId>,
    /// Whether the sparse rate may yet take the place of the dense one.
    pub on_trial: bool,
    pub lost: u64,
    /// What the user should know at the end.
    pub notices: Vec<Notice>,
    pub shares: Vec<CounterShare>,
    pub ready_counts_as_blocked: bool,
    pub updates: CodeUpdates,
    /// The batch holds all samples up to this time, in nanoseconds since 1970.
    pub began: u64,
    /// At the end of a session, the coverage of each event for which it is known.
    pub coverage: Vec<(EventId, Coverage)>,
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
