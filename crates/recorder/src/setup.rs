//! How a plan is carried out: the events that are opened, and what their records hold.

use std::time::Duration;

use decode::{Origin, Role};
use events::Choice;
use fastrand::Rng;
use perf::{Features, Stacks, Stream};
use perf_event_open_sys::bindings as sys;
use profile::{EventId, Notice, Unit};

use crate::period::RANGES;
use crate::trial::{self, Trial};
use crate::turns::Periods;
use crate::wall_clock::WaitStreams;
use crate::{Plan, Scope, Trace, budget, period};

/// The kinds of event that the kernel counts without the hardware.
pub(crate) const KERNELS_OWN: [u32; 2] = [sys::PERF_TYPE_SOFTWARE, sys::PERF_TYPE_TRACEPOINT];

/// An event that is opened. The profile may leave it out, if it loses the rate trial.
#[derive(Clone, Debug)]
pub(crate) struct SampledEvent {
    pub id: EventId,
    pub choice: Choice,
    pub role: Role,
    /// The number of events between two samples, unless the event has several [`Periods`].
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
    pub trace: Option<Trace>,
    /// The events of the `trace`. Their ids follow those of the sampled `events`.
    pub call_events: Vec<profile::Event>,
    /// The periods of the one event that takes turns, if there is one.
    pub periods: Option<Periods>,
    pub trial: Option<Trial>,
    /// `None` unless an event is counted by the threads' clocks.
    pub waits: Option<WaitStreams>,
    pub ready_counts_as_blocked: bool,
    pub expects_jvm: bool,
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
        let mut notices = Vec::from_iter(budget::slow_down(&mut choices, plan.unwind, busy_cpus));
        notices.extend(coarse_timer(&choices, host::timer_resolution()));
        let has_clocks = choices.iter().any(|c| c.event.unit == Unit::WallTime);
        let mut dice = Rng::new();
        let events = (0..)
            .map(EventId)
            .zip(choices)
            .map(|(id, choice)| SampledEvent {
                id,
                role: match choice.event.unit {
                    Unit::WallTime => Role::Running,
                    _ => Role::Count(id),
                },
                period: match choice.is_timer() {
                    true => period::draw(choice.event.count, &mut dice),
                    false => choice.event.count,
                },
                choice,
            });
        let events = Vec::from_iter(events);
        let periods = periods(&events, plan, &scope, cpus, &mut dice);
        Self {
            periods,
            scope,
            busy_cpus,
            notices,
            events,
            trace: plan.trace.clone(),
            call_events: plan.call_events(),
            trial: trial.flatten(),
            waits: has_clocks.then(WaitStreams::find),
            ready_counts_as_blocked: false,
            expects_jvm: plan.expects_jvm,
            stacks: Stacks::None,
            features: Features::default(),
            origin: Origin::default(),
        }
    }

    /// The same without drawn periods, for events that were opened before it was made.
    pub fn at_exact_counts(mut self) -> Self {
        (self.events.iter_mut()).for_each(|sampled| sampled.period = sampled.choice.event.count);
        self.periods = None;
        self
    }

    /// Whether an event needs a hardware counter, which it may have to share.
    pub fn needs_counters(&self) -> bool {
        let mut encodings = self.events.iter().flat_map(|event| &event.choice.encodings);
        encodings.any(|encoding| !KERNELS_OWN.contains(&encoding.pmu))
    }

    /// The streams that write to the main rings.
    pub fn streams(&self) -> Vec<Stream<Role>> {
        let periods_of = |sampled: &SampledEvent| match &self.periods {
            Some(all) if all.event == sampled.id => [&all.usual[..], all.dense.as_slice()].concat(),
            _ => vec![sampled.period],
        };
        let streams = self.events.iter().flat_map(|sampled| {
            periods_of(sampled).into_iter().flat_map(move |period| {
                sampled.choice.encodings.iter().map(move |encoding| Stream {
                    encoding: encoding.clone(),
                    period,
                    role: sampled.role,
                })
            })
        });
        streams.collect()
    }

    /// Whether an event uses s390x's sampling facility. That delivers a block of samples at once, and
    /// the kernel gives all of them the id of the cgroup that runs just then.
    pub fn samples_in_blocks(&self) -> bool {
        cfg!(target_arch = "s390x") && self.needs_counters()
    }

    /// Whether an event is counted by the threads' clocks, which follow each thread's switches.
    pub fn follows_switches(&self) -> bool {
        self.waits.is_some()
    }

    /// The samples of all events in a second on a busy CPU, where that can be told.
    pub fn nominal_hz(&self) -> Option<f64> {
        self.events.iter().map(|e| e.choice.nominal_hz()).sum()
    }

    /// The most samples of all events in a second on a CPU, if their stacks can be unwound at that
    /// rate. Otherwise the reason why not.
    pub fn unwinding_hz(&self) -> Result<f64, &'static str> {
        budget::unwinding_hz(
            self.events.iter().map(|event| &event.choice),
            self.busy_cpus,
        )
    }

    pub fn sampled(&self, id: EventId) -> &SampledEvent {
        &self.events[id.0 as usize]
    }

    pub fn event(&self, id: EventId) -> &profile::Event {
        match (id.0 as usize).checked_sub(self.events.len()) {
            Some(position) => &self.call_events[position],
            None => &self.sampled(id).choice.event,
        }
    }

    pub fn call_event_ids(&self) -> impl Iterator<Item = EventId> {
        let ids = (self.events.len() as u32..).map(EventId);
        ids.take(self.call_events.len())
    }

    /// The sampled events that the profile starts with.
    pub fn first_events(&self) -> Vec<EventId> {
        match &self.trial {
            Some(trial) => vec![trial.dense],
            None => self.events.iter().map(|event| event.id).collect(),
        }
    }
}

/// Warns of a kernel whose timer can fire only at its ticks, which are `resolution` apart.
fn coarse_timer(choices: &[Choice], resolution: Duration) -> Option<Notice> {
    let tick = resolution.as_nanos() as u64;
    // Each period is rounded up to whole ticks, which matters little from this many on.
    let least_count = 20 * tick;
    let is_too_dense = |choice: &Choice| choice.is_timer() && choice.event.count < least_count;
    choices.iter().any(is_too_dense).then(|| {
        let evidence = format!(
            "this kernel has no high-resolution timers, so TIMER fires only at its ticks of \
             {resolution:?}, and gives too few samples for the time.\n"
        );
        let cure =
            format!("Boot without highres=off and nmi_watchdog=1, or use TIMER:{least_count}.");
        Notice::warning(evidence).with_cure(cure)
    })
}

/// The periods of the timer, or of cycles if they are the default. A count that the user has given
/// for another event is its period.
fn periods(
    events: &[SampledEvent],
    plan: &Plan,
    scope: &Scope,
    cpus: usize,
    dice: &mut Rng,
) -> Option<Periods> {
    let takes_turns = |event: &&SampledEvent| {
        event.choice.is_timer() || event.choice.is_default && event.choice.counts_between_samples()
    };
    let sampled = events.iter().find(takes_turns)?;
    let (count, hz) = (sampled.choice.event.count, sampled.choice.nominal_hz()?);
    // One descriptor tracks, one may be a clock, and each further period takes one.
    let has_room = |further| budget::has_room(scope, cpus, events.len() + 2 + further);
    let has_all = has_room(RANGES.len()) && budget::turns_are_cheap(scope, cpus);
    let usual = match has_all {
        true => period::draw_all(count, dice),
        false => vec![sampled.period],
    };
    let denser = budget::densest_hz(plan.unwind, hz) / hz;
    let has_dense = has_all && denser >= 2.0 && !scope.is_per_cpu();
    has_room(0).then(|| Periods {
        event: sampled.id,
        role: sampled.role,
        usual,
        dense: has_dense.then(|| period::draw((count as f64 / denser) as u64, dice)),
        count,
        interval: Duration::from_secs_f64(hz.recip().min(3600.0)),
        fits_whole_cpus: hz * cpus as f64 <= budget::most_hz(plan.unwind),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Unwind;
    use crate::replay::timer;

    #[test]
    fn a_timer_that_fires_only_at_ticks_is_told_of() {
        let warning = |count, resolution| coarse_timer(&[timer(count)], resolution);
        let tick = Duration::from_millis(1);
        let told = warning(100_000, tick).unwrap().to_string();
        assert!(told.contains("TIMER:20000000"), "{told}");
        assert!(warning(20_000_000, tick).is_none());
        assert!(warning(10_000, Duration::from_nanos(1)).is_none());
    }

    #[test]
    fn stacks_are_unwound_by_the_rate_of_all_cpus_together() {
        let unwinds = |is_default, scope, cpus| {
            let mut plan = Plan::new(vec![timer(1_000_000)]);
            (plan.events[0].is_default, plan.unwind) = (is_default, Some(Unwind::Auto));
            Setup::new(&plan, scope, cpus).unwinding_hz().ok()
        };
        assert_eq!(unwinds(false, Scope::System, 64), Some(1000.0));
        assert_eq!(unwinds(false, Scope::System, 128), None);
        assert_eq!(unwinds(true, Scope::System, 64), Some(200.0));
        let (pid, from_exec) = (1, true);
        assert_eq!(
            unwinds(true, Scope::Child { pid, from_exec }, 64),
            Some(1000.0)
        );
    }
}
