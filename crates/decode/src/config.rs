//! All that is settled before the first record is counted.

use profile::Event;

use crate::counter::Tracing;
use crate::labels::CgroupReader;
use crate::origin::Origin;
use crate::wall_clock::WaitReader;

/// What an [`Aggregator`](crate::Aggregator) counts, and what it keeps apart.
#[derive(Debug, Default)]
pub struct Config {
    /// The events of the profile, of which there is at least one. An event whose unit is
    /// [`WallTime`](profile::Unit::WallTime) is counted by the threads' clocks, and any other by
    /// the samples whose [role](crate::Role::Count) names it.
    pub events: Vec<Event>,
    /// The calls that the events with the units `Calls` and `CallTime` count.
    pub tracing: Option<Tracing>,
    pub separate_thread: bool,
    pub separate_cpu: bool,
    /// Whether a thread may be sampled by two sources with one role, of which one must count.
    pub sources_overlap: bool,
    /// The running processes that the events were opened on, unless they see all. Any other process
    /// that is [found running](crate::Change::Running) has no wall time until a record tells of it.
    pub attached: Option<Vec<u32>>,
    /// The start of the run. Without it, counts have no slices of time.
    pub origin: Option<Origin>,
    /// Whether a sample's copy of the stack is there only to tell what an interpreter runs.
    pub omits_callers: bool,
    pub kernel: SampledKernel,
    /// Without a reader, counts are not labelled with cgroups.
    pub cgroups: Option<Box<dyn CgroupReader>>,
    /// Without a reader, a switch does not tell its wait's kind, and strangers have no names.
    pub waits: Option<Box<dyn WaitReader>>,
    /// Whether the thread id 0 is the idle task's alone. Inside a pid namespace, all tasks of the
    /// outer namespaces have that id too.
    pub names_idle_task: bool,
}

/// The kernel that took the samples. Its call chains and registers have flaws that depend on this.
#[derive(Clone, Debug)]
pub struct SampledKernel {
    /// The architecture, as `uname -m` or Rust names it.
    pub machine: String,
    /// As `uname -r` gives it. An empty release is taken for a recent one.
    pub release: String,
    /// The number of frames at which the kernel stops following a call chain.
    pub chain_limit: usize,
}

impl Default for SampledKernel {
    fn default() -> Self {
        Self {
            machine: std::env::consts::ARCH.into(),
            release: String::new(),
            chain_limit: 127,
        }
    }
}

impl SampledKernel {
    pub(crate) fn is_power(&self) -> bool {
        self.machine.starts_with("ppc") || self.machine.starts_with("powerpc")
    }

    pub(crate) fn is_s390x(&self) -> bool {
        self.machine.starts_with("s390")
    }

    /// On x86-64 before Linux 4.1, a task in a system call has the stack pointer of its last
    /// interrupt.
    pub(crate) fn has_stale_stack_pointers(&self) -> bool {
        self.machine == "x86_64" && self.is_older_than((4, 1))
    }

    /// Whether the record of a switch is sure to say if the thread was preempted.
    pub fn marks_preemptions(&self) -> bool {
        !self.is_older_than((4, 17))
    }

    fn is_older_than(&self, other: (u32, u32)) -> bool {
        let mut numbers = self.release.split(['.', '-']).map(str::parse::<u32>);
        let version = numbers.next().zip(numbers.next());
        matches!(version, Some((Ok(major), Ok(minor))) if (major, minor) < other)
    }
}
