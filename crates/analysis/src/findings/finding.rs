//! The result of an explanation. All its texts can hold any character of the user's names.

use super::View;

#[derive(Clone, Debug)]
pub struct Explanation {
    /// Where the time went, in a sentence or two.
    pub summary: String,
    /// `None` if the samples are not of time.
    pub spent: Option<TimeSpent>,
    /// The largest comes first.
    pub findings: Vec<Finding>,
    /// What the recording cannot show, each with how to record that.
    pub not_shown: Vec<String>,
}

/// The seconds of all threads together. Only a wall-clock profile has any but `running`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeSpent {
    pub running: f64,
    /// Waiting for a CPU.
    pub ready: f64,
    /// Waiting for anything else.
    pub blocked: f64,
    /// The part of `blocked` in which threads had nothing to do.
    pub idle: f64,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// The cost, summed over the threads. `None` if the samples are not of time.
    pub seconds: Option<f64>,
    /// The cost as a fraction of the time of `threads`.
    pub share: f64,
    /// The names of the threads that bore the cost, those with the most first.
    pub threads: Vec<String>,
    /// The functions that `text` names, in its order.
    pub functions: Vec<String>,
    pub text: String,
    /// The report that shows more.
    pub view: View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Code,
    Lock,
    Disk,
    Peer,
    Sleep,
    CpuShortage,
    Throttled,
    Stopped,
    Steal,
    PageFaults,
    SystemCalls,
    Allocator,
    GarbageCollection,
    ClockSource,
    Burst,
}

impl Kind {
    /// The name for programs.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    pub fn title(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Code => ("code", "Code"),
            Self::Lock => ("lock", "Lock"),
            Self::Disk => ("disk", "Disk"),
            Self::Peer => ("peer", "Peer"),
            Self::Sleep => ("sleep", "Sleep"),
            Self::CpuShortage => ("cpu_shortage", "CPU shortage"),
            Self::Throttled => ("throttled", "Throttled"),
            Self::Stopped => ("stopped", "Stopped"),
            Self::Steal => ("steal", "Steal time"),
            Self::PageFaults => ("page_faults", "Page faults"),
            Self::SystemCalls => ("system_calls", "System calls"),
            Self::Allocator => ("allocator", "Allocator"),
            Self::GarbageCollection => ("garbage_collection", "Garbage collection"),
            Self::ClockSource => ("clock_source", "Clock source"),
            Self::Burst => ("burst", "Burst"),
        }
    }
}
