//! What the decoder makes of a record.

use profile::RuntimeAddr;

use crate::change::{Change, ThreadId};
use crate::maps::Mapped;
use crate::sample::{Role, Sample};

/// A decoded record.
#[derive(Debug)]
pub enum Record<'a> {
    Sample(Sample<'a>),
    /// A sample with an id that belongs to none of the events.
    StraySample,
    /// Executable memory of a process. It becomes a [`Change::Map`] once its code has been found.
    Mapped {
        time: u64,
        mapped: Mapped<'a>,
    },
    /// The kernel's core or a module. Only perf writes such records.
    KernelMapped(Mapped<'a>),
    Change {
        time: u64,
        thread: ThreadId,
        change: Change,
    },
    /// A new cgroup, whose id samples may carry.
    Cgroup {
        id: u64,
        path: &'a [u8],
    },
    /// The kernel dropped `count` records because a ring was full. `role` is that of the source
    /// which next found room there.
    Lost {
        count: u64,
        role: Role,
    },
    /// The hardware dropped so many samples. perf also repeats its total of losses in this form.
    LostSamples(u64),
    /// The kernel paused a source that fired too often, while the process `pid` ran.
    Throttled {
        time: u64,
        pid: u32,
        source: u64,
        role: Role,
    },
    KernelSymbol(KernelSymbol),
    /// The user's part of the chains that end in `cookie`, which the kernel followed only when it
    /// returned to user space.
    DeferredChain {
        cookie: u64,
        entries: Vec<u64>,
    },
    /// A record that a profile has no use for.
    Other,
    /// A record that is too short for its fields.
    Malformed,
}

/// Kernel code that comes and goes, such as a BPF program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelSymbol {
    pub time: u64,
    pub start: RuntimeAddr,
    pub size: u64,
    pub name: String,
    pub removed: bool,
}
