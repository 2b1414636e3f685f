//! A sample, and what it is for.

use std::num::NonZeroU64;

use profile::{EventId, RuntimeAddr};
use unwind::UserState;

use crate::change::ThreadId;

/// What the samples of a source are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Each sample adds to the counts of this one among the [events](crate::Config::events).
    Count(EventId),
    /// A timer's samples tell the threads' clocks in which stack a thread runs.
    Running,
    /// A sample at one switch in `period` tells the threads' clocks in which stack a wait lies.
    Switches { period: u16 },
    /// Each sample tells that a thread was woken. Its id is at the byte `tid_at` of the raw data.
    WakeUps { tid_at: u16 },
    /// Each sample tells of the entry or the return of a [traced](crate::Tracing) call.
    Calls,
    /// A sample has the stack at the entry of a traced call.
    CallStacks,
    /// The source takes no samples. It only reports mappings and tasks.
    Track,
}

impl Role {
    /// A lost or throttled sample of a switch costs no time: its wait is like any other that was
    /// not sampled.
    pub fn samples_switches(self) -> bool {
        self.switch_period().is_some()
    }

    #[inline]
    pub fn traces(self) -> bool {
        matches!(self, Self::Calls | Self::CallStacks)
    }

    pub(crate) fn switch_period(self) -> Option<u64> {
        match self {
            Self::Switches { period } => Some(period.into()),
            _ => None,
        }
    }
}

impl Default for Role {
    fn default() -> Self {
        Self::Count(EventId(0))
    }
}

/// What the CPU was running when it was sampled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    User,
    Kernel,
    /// In a virtual machine's guest, or in the hypervisor.
    Guest,
    Unknown,
}

/// One sample, as the kernel took it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample<'a> {
    pub time: u64,
    /// The id of the open event that took the sample.
    pub source: u64,
    pub role: Role,
    /// The number of events that the sample stands for. With `None` it is worth one count.
    pub period: Option<NonZeroU64>,
    pub pid: u32,
    pub tid: u32,
    pub cpu: u32,
    /// The id of the thread's cgroup, for the [`CgroupReader`](crate::CgroupReader).
    pub cgroup: Option<NonZeroU64>,
    pub mode: Mode,
    pub ip: RuntimeAddr,
    /// The kernel's call chain, innermost first, with its `PERF_CONTEXT_*` markers.
    pub chain: &'a [u64],
    /// A tracepoint's fields with their padding, in the byte order of the machine that recorded.
    pub raw_data: &'a [u8],
    pub user: Option<UserState<'a>>,
}

impl Sample<'_> {
    /// The pid and the tid of a task in the last steps of its exit, and of a sample that names none.
    pub const NO_ID: u32 = u32::MAX;

    #[inline]
    pub fn thread(&self) -> ThreadId {
        ThreadId::new(self.pid, self.tid)
    }

    /// The id of the thread whose wake-up the sample tells of, if that is its role.
    #[inline]
    pub(crate) fn woken(&self) -> Option<u32> {
        let Role::WakeUps { tid_at } = self.role else {
            return None;
        };
        let bytes = self
            .raw_data
            .get(tid_at.into()..)
            .and_then(<[u8]>::first_chunk);
        Some(bytes.map_or(Self::NO_ID, |&bytes| u32::from_ne_bytes(bytes)))
    }

    /// Whether the sample has only fields of a fixed size, and so no callers.
    #[inline]
    pub(crate) fn is_flat(&self) -> bool {
        self.chain.is_empty() && self.raw_data.is_empty() && self.user.is_none()
    }
}
