//! The file's events, under OProfile's names.

use std::collections::HashSet;
use std::num::NonZeroU64;

use decode::Role;
use profile::{Cpu, Event, EventId};

use crate::format::{Attributes, PerfFile};

/// The periods of one event's samples. By default perf varies them, to keep a rate.
#[derive(Clone, Default)]
pub struct Periods {
    samples: u64,
    sum: u128,
}

impl Periods {
    pub fn add(&mut self, period: Option<NonZeroU64>) {
        self.samples += 1;
        self.sum += u128::from(period.map_or(0, NonZeroU64::get));
    }

    /// The mean is `None` without samples, and 0 if perf recorded no periods.
    fn mean(&self) -> Option<u64> {
        let samples = u128::from(self.samples);
        Some((self.sum + samples / 2).checked_div(samples)? as u64)
    }
}

/// The events of the profile, and the role of each of the file's events.
#[derive(Default)]
pub struct SampledEvents {
    /// The file's events that have samples. The count of each is its mean period.
    pub events: Vec<Event>,
    pub roles: Vec<Role>,
}

pub fn sampled(file: &PerfFile, periods: &[Periods]) -> SampledEvents {
    let name = file.header.cpu_name.as_deref();
    let cpu = Cpu {
        id: "unknown".into(),
        name: name.unwrap_or("unknown CPU type").into(),
        mhz: 0.0,
    };
    let (mut sampled, mut names) = (SampledEvents::default(), HashSet::new());
    for (index, (attributes, periods)) in (0_usize..).zip(file.events().iter().zip(periods)) {
        let Some(count) = periods.mean() else {
            sampled.roles.push(Role::Track);
            continue;
        };
        let mut event = Event {
            count,
            cpu: cpu.clone(),
            ..describe(attributes)
        };
        // `cycles:u` and `cycles:k` must not be added up.
        while !names.insert(event.name.clone()) {
            event.name = format!("{}_{}", event.name, index + 1);
        }
        sampled
            .roles
            .push(Role::Count(EventId(sampled.events.len() as u32)));
        sampled.events.push(event);
    }
    sampled
}

fn describe(attributes: &Attributes) -> Event {
    let perf_name = attributes.name.as_deref().unwrap_or("event");
    let is_modifier = |letters: &str| letters.chars().all(|c| "ukhIGHpPSDWeb".contains(c));
    let plain = match perf_name.rsplit_once(':') {
        Some((plain, letters)) if is_modifier(letters) => plain,
        _ => perf_name,
    };
    // Terms may follow, as in `cpu-clock/period=1000/`.
    let stem = plain.split('/').next().unwrap_or(plain);
    let known = ::events::portable_event(stem).unwrap_or_else(|| Event {
        name: match attributes.is_tracepoint {
            // As operf names it, so that the two profiles can be compared.
            true => stem.replace('.', "_"),
            false => {
                (plain.trim_end_matches('/')).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            }
        },
        mask_description: "No unit mask".into(),
        ..Event::default()
    });
    Event {
        description: format!("perf's {perf_name}"),
        excludes_kernel: attributes.excludes_kernel,
        excludes_user: attributes.excludes_user,
        ..known
    }
}
