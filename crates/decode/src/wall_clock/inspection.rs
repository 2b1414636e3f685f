//! Chooses the threads that are worth reading from `/proc`, for what no record tells.

use super::thread::ThreadClock;
use crate::change::ThreadId;

/// A wait of so many nanoseconds is likely to last until it can be looked at.
const LONG_WAIT: u64 = 10_000_000;
/// A thread's time as ready is read at most this often.
const READY_INTERVAL: u64 = 40_000_000;

/// A thread whose time as ready is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub thread: ThreadId,
    /// Whether to read where the thread is blocked, too.
    pub wants_stack: bool,
}

/// Which of the waits that have no stack are looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitsToInspect {
    Long,
    /// Short waits are worth a try only if switches are not sampled.
    All,
}

/// Why a thread is worth reading, the most urgent reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// The thread was there before the recording, and no record has told of it since.
    NeverSeen,
    LongWait,
    ShortWait,
    ReadyTotal,
}

impl Reason {
    fn most_readings_in_a_round(self) -> usize {
        match self {
            Self::NeverSeen => usize::MAX,
            Self::LongWait => 16,
            Self::ShortWait => 2,
            Self::ReadyTotal => 32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    reason: Reason,
    /// Among threads with one reason, the one that has waited longest for a reading goes first.
    since: u64,
    tid: u32,
    pid: u32,
}

impl Candidate {
    /// `None` if reading the thread `tid` at `time` would tell nothing.
    pub fn of(tid: u32, clock: &ThreadClock, time: u64, waits: WaitsToInspect) -> Option<Self> {
        let (reason, since) = match clock.waits_without_stack() {
            Some(began) if clock.is_assumed => (Reason::NeverSeen, began),
            Some(began) if began + LONG_WAIT < time => (Reason::LongWait, began),
            Some(_) if waits == WaitsToInspect::All => (Reason::ShortWait, clock.asked_ready),
            _ if clock.needs_ready_total() && clock.asked_ready + READY_INTERVAL < time => {
                (Reason::ReadyTotal, clock.asked_ready)
            }
            _ => return None,
        };
        Some(Self {
            reason,
            since,
            tid,
            pid: clock.pid,
        })
    }

    pub fn thread(&self) -> ThreadId {
        ThreadId::new(self.pid, self.tid)
    }
}

/// The readings of one round.
pub(super) fn choose(mut candidates: Vec<Candidate>) -> Vec<Inspection> {
    candidates.sort_unstable();
    let by_reason = candidates.chunk_by(|a, b| a.reason == b.reason);
    let chosen =
        by_reason.flat_map(|all| all.iter().take(all[0].reason.most_readings_in_a_round()));
    let inspection = |candidate: &Candidate| Inspection {
        thread: candidate.thread(),
        wants_stack: candidate.reason != Reason::ReadyTotal,
    };
    chosen.map(inspection).collect()
}
