//! The event `WALL_CLOCK`, which the recorder makes of the timer and the records of switches.

use clap::CommandFactory;
use events::{Choice, Host, Purpose};

use crate::cli::Failure;
use crate::launcher::usage_error;
use crate::machine::CANNOT_OPEN;

const NAME: &str = "WALL_CLOCK";
const DEFAULT_COUNT: u64 = 1_000_000;
/// Every thread's clock ticks all the time, so a smaller count only makes larger numbers.
const SMALLEST_COUNT: u64 = 100_000;

/// Whether the word `spec` of `--events` asks for this event.
pub fn is_named_by(spec: &str) -> bool {
    let name = spec.split(':').next().unwrap_or_default();
    name.eq_ignore_ascii_case(NAME)
}

/// The event for the words of `--events`, which may only give its count. `F` is the tool's flags.
pub fn event<F: CommandFactory>(specs: &[String]) -> Result<Choice, Failure> {
    let count = match specs {
        [] => Some(DEFAULT_COUNT),
        [spec] if is_named_by(spec) => match spec.split_once(':') {
            Some((_, count)) => count.parse().ok().filter(|&count| count >= SMALLEST_COUNT),
            None => Some(DEFAULT_COUNT),
        },
        _ => None,
    };
    let count = count.ok_or_else(|| {
        usage_error::<F>(format!(
            "A wall-clock profile has the one event {NAME}:COUNT, with a count of at least \
             {SMALLEST_COUNT} nanoseconds."
        ))
    })?;
    let (timer, purpose) = (
        format!("TIMER:{count}"),
        Purpose::Sample { callgraph: true },
    );
    let chosen = events::choose(&[timer], purpose, &Host::detect(), &perf::Probe);
    // Its notices are about time in the kernel, which the switch records count for any user.
    let chosen = chosen.map_err(|error| Failure::new(error).with_status(CANNOT_OPEN));
    let mut choice = chosen?.events.remove(0);
    choice.event.name = NAME.into();
    choice.event.unit = profile::Unit::WallTime;
    choice.event.description = "Nanoseconds of each thread's life, running or waiting".into();
    choice.event.excludes_kernel = false;
    choice.is_default = specs.is_empty();
    Ok(choice)
}
