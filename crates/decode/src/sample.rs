//! A sample, and what it is for.

use std::num::NonZeroU64;

use profile::{EventId, Interrupt, RuntimeAddr};
use unwind::UserState;

use crate::change::{Change, ThreadId, WakingBy};

/// What the samples of a source are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Each sample adds to the counts of this one among the [events](crate::Config::events).
    Count(EventId),
    /// A timer's samples tell the threads' clocks in which stack a thread runs.
    Running,
    /// A sample at one switch in `period` tells the threads' clocks in which stack a wait lies.
    Switches { period: u16 },
    /// Each sample tells that a wake-up has reached its thread's CPU. The thread's id is at the
    /// byte `tid_at` of the raw data.
    WakeUps { tid_at: u16 },
    /// Each sample tells of the entry or the return of a [traced](crate::Tracing) call.
    Calls,
    /// A sample has the stack at the entry of a traced call.
    CallStacks,
    /// Each sample is of the thread or the interrupt that wakes the thread whose id is at `tid_at`.
    /// An old kernel's tracepoint `is_late`: it may come in the interrupt that passes a wake-up on.
    Wakings { tid_at: u16, is_late: bool },
    /// The same for the recorded threads alone, with their stacks.
    WakingStacks { tid_at: u16 },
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

    /// The thread whose wake-up the sample tells of, and what it tells, if that is its role.
    #[inline]
    pub(crate) fn wake_up(&self) -> Option<(ThreadId, Change)> {
        let (tid_at, change) = match self.role {
            Role::WakeUps { tid_at } => (tid_at, Change::Woken),
            Role::Wakings { tid_at, is_late } => {
                let is_sure = |by: &_| !is_late || *by != WakingBy::Interrupt(Interrupt::Hard);
                let by = self.waking_by().filter(is_sure);
                (tid_at, by.map_or(Change::Woken, Change::Waking))
            }
            _ => return None,
        };
        Some((ThreadId::main(self.tid_in_fields(tid_at)), change))
    }

    #[inline]
    pub(crate) fn tid_in_fields(&self, at: u16) -> u32 {
        let bytes = self.raw_data.get(at.into()..).and_then(<[u8]>::first_chunk);
        bytes.map_or(Self::NO_ID, |&bytes| u32::from_ne_bytes(bytes))
    }

    /// For whom the kernel was working at a tracepoint. The idle task works for nobody.
    #[inline]
    pub(crate) fn waking_by(&self) -> Option<WakingBy> {
        // Every tracepoint's third byte holds these flags.
        const HARD_OR_NMI: u8 = 0x08 | 0x40;
        const SOFT: u8 = 0x10;
        match *self.raw_data.get(2)? {
            flags if flags & HARD_OR_NMI != 0 => Some(WakingBy::Interrupt(Interrupt::Hard)),
            flags if flags & SOFT != 0 => Some(WakingBy::Interrupt(Interrupt::Soft)),
            _ if [0, Self::NO_ID].contains(&self.pid) => None,
            _ => Some(WakingBy::Thread(self.thread())),
        }
    }

    /// The first two arguments of the system call in which the sample was taken.
    pub(crate) fn arguments(&self) -> Option<[u64; 2]> {
        // Their places among the sampled registers. s390x does not keep the first there.
        let [first, second] = match std::env::consts::ARCH {
            "x86_64" => [5, 4],
            "aarch64" => [0, 1],
            "powerpc64" => [3, 4],
            _ => return None,
        };
        let registers = self.user.filter(|user| !user.is_32_bit)?.registers;
        Some([*registers.get(first)?, *registers.get(second)?])
    }

    /// Whether the sample has only fields of a fixed size, and so no callers.
    #[inline]
    pub(crate) fn is_flat(&self) -> bool {
        self.chain.is_empty() && self.raw_data.is_empty() && self.user.is_none()
    }
}
