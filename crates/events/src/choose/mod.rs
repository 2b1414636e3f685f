//! From what the user typed to events that the kernel has accepted.

mod choice;
mod failure;
mod naming;
mod opening;
mod s390;

use crate::{Error, Host, Opener, Resolved, Spec, generic, spec};
pub use choice::{Choice, Choices, Purpose};
use opening::{Chooser, round_count};

const MOST_EVENTS: usize = 24;
const TIMER_COUNT: u64 = 100_000;
/// The default rate with call graphs, which is low enough to unwind every sample.
const CALLGRAPH_HZ: f64 = 1000.0;

/// Checks `specs`, each a specification or a comma-separated list of them, and tries them on the
/// kernel. With none, the default event is chosen.
pub fn choose(
    specs: &[String],
    purpose: Purpose,
    host: &Host,
    opener: &dyn Opener,
) -> Result<Choices, Error> {
    let specs = spec::items(specs)?;
    if specs.len() > MOST_EVENTS {
        let count = specs.len();
        return Err(Error::bad(format!(
            "Too many events: {count} were given, and the most is {MOST_EVENTS}."
        )));
    }
    let checked = specs.iter().map(|text| check(text, purpose, host));
    let checked: Vec<_> = checked.collect::<Result<_, _>>()?;

    let mut chooser = Chooser::new(purpose, host, opener);
    let mut events = Vec::new();
    if checked.is_empty() {
        events.push(default_event(&mut chooser)?);
    }
    for (spec, resolved) in &checked {
        let choice = chooser.open_or_stand_in(spec, resolved)?;
        naming::add_distinct(&mut events, choice)?;
    }
    Ok(Choices {
        events,
        notices: chooser.into_notices(),
    })
}

/// Like [`choose`], for events that sample whole CPUs and not tasks.
///
/// s390's sampling facility hands over a CPU's samples a block at a time, and can name only the
/// processes that still live by then. So there the default is the timer.
pub fn choose_for_cpus(
    specs: &[String],
    purpose: Purpose,
    host: &Host,
    opener: &dyn Opener,
) -> Result<Choices, Error> {
    let mut chosen = choose(specs, purpose, host, opener)?;
    let Some(late) = chosen.events.iter().find(|choice| choice.is_from_facility) else {
        return Ok(chosen);
    };
    let cause = "The sampling facility hands over samples about 100 ms late, when short processes \
                 can no longer be named.";
    let cure = if late.is_default {
        chosen = choose(&[format!("TIMER:{TIMER_COUNT}")], purpose, host, opener)?;
        chosen.events[0].is_default = true;
        "Sampling TIMER instead; --events=CPU_CYCLES:COUNT overrides that."
    } else {
        "TIMER has no such delay."
    };
    chosen
        .notices
        .push(profile::Notice::advice(format!("{cause}\n")).with_cure(cure));
    Ok(chosen)
}

/// The specification of the default event: with an `opener`, the event that works on this machine,
/// and without one, the CPU type's default.
pub fn default_specification(host: &Host, opener: Option<&dyn Opener>) -> Option<String> {
    let purpose = Purpose::Sample { callgraph: false };
    let chosen = opener.map(|opener| default_event(&mut Chooser::new(purpose, host, opener)));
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
    let mut spec = Spec::parse(text, purpose != Purpose::Count).map_err(refuse)?;
    if spec.excludes_kernel() && spec.excludes_user() {
        let text = "With both the kernel and the user field 0, nothing would be counted.";
        return Err(refuse(Error::bad(text)));
    }
    let resolved = Resolved::find(&spec, host).map_err(refuse)?;
    if resolved.is_tracepoint() && purpose == Purpose::Count {
        // The field after the name is operf's count, which changes nothing in counting.
        spec = Spec::named(&resolved.event.name);
    } else if resolved.is_tracepoint() && (spec.excludes_kernel() || spec.excludes_user()) {
        let text = "A tracepoint takes no kernel or user field. The form is group:name[:count]";
        return Err(refuse(Error::bad(text)));
    }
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

/// Chooses the CPU's cycles where they work, and else the timer.
fn default_event(chooser: &mut Chooser) -> Result<Choice, Error> {
    let (host, purpose) = (chooser.host, chooser.purpose);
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
        cycles = chooser.open(&spec, &Resolved::find(&spec, host)?).ok();
    }
    let mut choice = match cycles {
        Some(choice) => choice,
        None => chooser.open_or_stand_in(&timer, &Resolved::generic(&generic::TIMER))?,
    };
    choice.is_default = true;
    Ok(choice)
}
