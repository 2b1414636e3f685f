//! From what the user typed to events that the kernel has accepted.

mod naming;
mod opening;

use crate::generic::{self, PERF_TYPE_SOFTWARE};
use crate::{Encoding, Error, Host, Opener, Resolved, Spec};
use opening::Session;

const MOST_EVENTS: usize = 24;
const TIMER_COUNT: u64 = 100_000;
/// Samples a second that leave time to unwind each one's stack.
const CALLGRAPH_HZ: f64 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Sample { callgraph: bool },
    Count,
}

/// An event that can be opened on this machine.
#[derive(Clone, Debug)]
pub struct Choice {
    pub event: profile::Event,
    /// One for each kind of core that has the event.
    pub encodings: Vec<Encoding>,
    /// The event's name in ocount's output.
    pub label: String,
    /// The room that ocount leaves for the label.
    pub label_width: usize,
    /// Whether no event was asked for.
    pub is_default: bool,
    /// How often the event happens in a second on a busy CPU, if that is known.
    per_second: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Choices {
    pub events: Vec<Choice>,
    /// What was changed to make them work, for stderr.
    pub notices: Vec<String>,
}

impl Choice {
    pub fn is_timer(&self) -> bool {
        let timer = (PERF_TYPE_SOFTWARE, generic::TIMER.config);
        let mut encodings = self.encodings.iter();
        encodings.all(|encoding| (encoding.pmu, encoding.config) == timer)
    }

    /// Samples a second on a busy CPU, where that can be told.
    pub fn nominal_hz(&self) -> Option<f64> {
        let count = self.event.count;
        Some(self.per_second.filter(|_| count > 0)? / count as f64)
    }
}

/// Checks `specs` and tries them on the kernel. With none, the default event is chosen.
pub fn choose(
    specs: &[String],
    purpose: Purpose,
    host: &Host,
    opener: &dyn Opener,
) -> Result<Choices, Error> {
    let mut specs: Vec<&str> = specs.iter().map(String::as_str).collect();
    specs.sort_unstable();
    specs.dedup();
    if specs.len() > MOST_EVENTS {
        let count = specs.len();
        return Err(Error::bad(format!(
            "Too many events: {count} were given, and the most is {MOST_EVENTS}."
        )));
    }
    let checked = specs.iter().map(|text| check(text, purpose, host));
    let checked: Vec<_> = checked.collect::<Result<_, _>>()?;

    let mut session = Session::new(purpose, host, opener);
    let mut events = Vec::new();
    if checked.is_empty() {
        events.push(default_event(&mut session)?);
    }
    for (spec, resolved) in &checked {
        let choice = session.open_or_stand_in(spec, resolved)?;
        naming::add_distinct(&mut events, choice)?;
    }
    Ok(Choices {
        events,
        notices: session.into_notices(),
    })
}

/// The default event as operf takes it: the one that works, if there is an `opener` to ask.
pub fn default_specification(host: &Host, opener: Option<&dyn Opener>) -> Option<String> {
    let purpose = Purpose::Sample { callgraph: false };
    let chosen = opener.map(|opener| default_event(&mut Session::new(purpose, host, opener)));
    let is_timer = match chosen {
        Some(Ok(choice)) => choice.is_timer(),
        Some(Err(_)) => host.core_pmus().next().is_none(),
        None => false,
    };
    if is_timer {
        return Some(format!("TIMER:{TIMER_COUNT}:0:1:1"));
    }
    let event = host.cpu_type().default_event?;
    Some(format!("{}:{}:{}:1:1", event.name, event.count, event.mask))
}

fn check<'a>(text: &str, purpose: Purpose, host: &'a Host) -> Result<(Spec, Resolved<'a>), Error> {
    let refuse = |error: Error| error.and(format!("Error retrieving info for event {text}"));
    let spec = Spec::parse(text, purpose != Purpose::Count).map_err(refuse)?;
    if spec.excludes_kernel() && spec.excludes_user() {
        let text = "With both the kernel and the user field 0, nothing would be counted.";
        return Err(refuse(Error::bad(text)));
    }
    let resolved = Resolved::find(&spec, host).map_err(refuse)?;
    let callgraph = purpose == Purpose::Sample { callgraph: true };
    if let Some(Err(error)) = spec
        .count
        .map(|count| resolved.check_count(count, callgraph))
    {
        let note = "Note: When doing callgraph profiling, the sample count must be\n\
                    15 times the minimum count value for the event.";
        let applies = callgraph && !resolved.is_software();
        return Err(refuse(error).and(if applies { note } else { "" }));
    }
    Ok((spec, resolved))
}

/// The CPU's cycles where they work, else the timer.
fn default_event(session: &mut Session) -> Result<Choice, Error> {
    let (host, purpose) = (session.host, session.purpose);
    let spec = |name, flat_count, per_second: f64| Spec {
        count: match purpose {
            Purpose::Sample { callgraph: false } => Some(flat_count),
            Purpose::Sample { callgraph: true } => Some(round_count(per_second / CALLGRAPH_HZ)),
            Purpose::Count => None,
        },
        ..Spec::named(name)
    };
    let timer = spec("TIMER", TIMER_COUNT, 1e9);
    let mut cycles = None;
    if let Some(default) = host.cpu_type().default_event {
        let spec = spec(default.name, default.count, host.cycles_per_second());
        cycles = session.open(&spec, &Resolved::find(&spec, host)?).ok();
    }
    let mut choice = match cycles {
        Some(choice) => choice,
        None => session.open_or_stand_in(&timer, &Resolved::generic(&generic::TIMER))?,
    };
    choice.is_default = true;
    Ok(choice)
}

/// Two significant digits, so that a clock speed that wavers still gives the same count.
fn round_count(count: f64) -> u64 {
    let unit = 10_u64.pow((count as u64).max(10).ilog10() - 1);
    ((count / unit as f64).round() as u64).saturating_mul(unit)
}
