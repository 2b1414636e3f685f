//! What events are chosen for, and the result of choosing them.

use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;
use profile::Notice;

use crate::{Encoding, generic};

/// Whether events are to be sampled or only counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Sample { callgraph: bool },
    Count,
}

/// An event that can be opened on this machine.
#[derive(Clone, Debug)]
pub struct Choice {
    pub event: profile::Event,
    /// An encoding for each kind of core that has the event.
    pub encodings: Vec<Encoding>,
    /// The event's name in ocount's output.
    pub label: String,
    /// The number of columns that ocount leaves for the label.
    pub label_width: usize,
    /// Whether this is the default event, chosen because none was asked for.
    pub is_default: bool,
    /// How often the event happens in a second on a busy CPU, if that is known.
    pub(super) per_second: Option<f64>,
    /// Whether s390's sampling facility takes the samples.
    pub(super) is_from_facility: bool,
}

/// The events of one command line.
#[derive(Clone, Debug)]
pub struct Choices {
    pub events: Vec<Choice>,
    /// Lines for stderr that say what was changed to make the events work.
    pub notices: Vec<Notice>,
}

impl Choice {
    /// Whether this is the kernel's CPU clock. When that is counted and not sampled, the count is
    /// all of the time, even if `event` excludes a part: the caller has to divide it.
    pub fn is_timer(&self) -> bool {
        let timer = (PERF_TYPE_SOFTWARE, generic::TIMER.config);
        let mut encodings = self.encodings.iter();
        encodings.all(|encoding| (encoding.pmu, encoding.config) == timer)
    }

    /// Whether the sampled event's count tells how much happened. With s390's sampling facility
    /// the count only grows by one period for each sample, also for those that are then excluded.
    pub fn counts_between_samples(&self) -> bool {
        !self.is_from_facility
    }

    /// The label for a count that includes both the kernel's and the user's part after all.
    pub fn undivided_label(&self) -> String {
        let without = |modes| self.label.strip_suffix(modes);
        match without(":0:1").or(without(":1:0")) {
            Some(name_and_mask) => format!("{name_and_mask}:1:1"),
            None => self.label.clone(),
        }
    }

    /// How many samples the event gives in a second on a busy CPU, if that is known.
    pub fn nominal_hz(&self) -> Option<f64> {
        let count = self.event.count;
        Some(self.per_second.filter(|_| count > 0)? / count as f64)
    }
}
