//! How a plan is carried out: the events that are opened, and what their records hold.

use decode::Origin;
use events::Choice;
use perf::{Features, Stacks, Stream};
use profile::Notice;

use crate::trial::{self, Trial};
use crate::{Plan, Scope, budget, period};

/// An event that is opened. The profile may leave it out, if it loses the rate trial.
#[derive(Clone, Debug)]
pub(crate) struct SampledEvent {
    pub choice: Choice,
    /// The number of events between two samples, which for the timer is not the event's count.
    pub period: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub scope: Scope,
    /// The number of CPUs that are expected to give samples at once.
    pub busy_cpus: usize,
    /// What the user should know about the events.
    pub notices: Vec<Notice>,
    pub events: Vec<SampledEvent>,
    pub is_wall_clock: bool,
    pub trial: Option<Trial>,
    pub stacks: Stacks,
    pub features: Features,
    pub origin: Origin,
}

impl Setup {
    /// The stacks, the features and the origin are the source's to decide, once it has seen the events.
    pub fn new(plan: &Plan, scope: Scope, cpus: usize) -> Self {
        let mut choices = plan.events.clone();
        let adapts = plan.adapt_count && plan.unwind.is_none() && plan.default_hz.is_none();
        plan.default_hz
            .inspect(|&hz| _ = budget::limit_default_rate(&mut choices, hz));
        let trial = adapts.then(|| trial::propose(&mut choices, &scope, cpus));
        // Nothing tells how many CPUs a command will use, and mostly it is one.
        let busy_cpus = if scope.is_per_cpu() { cpus } else { 1 };
        let notices = Vec::from_iter(budget::slow_down(&mut choices, plan.unwind, busy_cpus));
        let events = choices.into_iter().map(|choice| SampledEvent {
            period: match choice.is_timer() {
                true => period::out_of_step(choice.event.count),
                false => choice.event.count,
            },
            choice,
        });
        Self {
            scope,
            busy_cpus,
            notices,
            events: events.collect(),
            is_wall_clock: plan.wall_clock,
            trial: trial.flatten(),
            stacks: Stacks::None,
            features: Features::Basic,
            origin: Origin::default(),
        }
    }

    /// A stream's event is an index into [`events`](Self::events).
    pub fn streams(&self) -> Vec<Stream> {
        let streams = self.events.iter().enumerate().flat_map(|(event, sampled)| {
            sampled.choice.encodings.iter().map(move |encoding| Stream {
                encoding: encoding.clone(),
                period: sampled.period,
                event,
            })
        });
        streams.collect()
    }

    /// The samples of all events in a second on a busy CPU, where that can be told.
    pub fn nominal_hz(&self) -> Option<f64> {
        self.events.iter().map(|e| e.choice.nominal_hz()).sum()
    }

    pub fn event(&self, index: usize) -> &profile::Event {
        &self.events[index].choice.event
    }

    /// The indexes of the events that the profile starts with.
    pub fn first_events(&self) -> Vec<usize> {
        match self.trial {
            Some(_) => vec![trial::DENSE],
            None => (0..self.events.len()).collect(),
        }
    }

    pub fn has_monotonic_times(&self) -> bool {
        self.features >= Features::MonotonicClock
    }
}
