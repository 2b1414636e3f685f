//! The file's events, under OProfile's names.

use anyhow::Result;
use linux_perf_data::AttributeDescription;
use linux_perf_data::linux_perf_event_reader::{AttrFlags, EventRecord, SamplingPolicy};
use profile::{Cpu, Event};

use crate::file::PerfData;

/// An event that has samples, and its index in the file.
pub struct Sampled {
    pub index: usize,
    pub event: Event,
}

/// By default perf keeps a rate, and varies the events per sample to do so.
#[derive(Clone, Default)]
struct Periods {
    samples: u64,
    sum: u128,
    largest: u64,
}

/// Reads all of `data`, because an event's count is the mean of its samples' periods.
pub fn sampled(mut data: PerfData, notices: &mut Vec<String>) -> Result<Vec<Sampled>> {
    let attributes = data.header().event_attributes().to_vec();
    let mut periods = vec![Periods::default(); attributes.len()];
    data.for_each(|source, record| {
        if let EventRecord::Sample(sample) = record {
            let period =
                sample
                    .period
                    .unwrap_or(match attributes[source.event].attr.sampling_policy {
                        SamplingPolicy::Period(period) => period.get(),
                        _ => 0,
                    });
            let periods = &mut periods[source.event];
            periods.samples += 1;
            periods.sum += u128::from(period);
            periods.largest = periods.largest.max(period);
        }
    })?;
    let name = data.header().cpu_desc().ok().flatten();
    let cpu = Cpu {
        id: "unknown".into(),
        name: name.unwrap_or("unknown CPU type").into(),
        mhz: 0.0,
    };

    let mut sampled: Vec<Sampled> = Vec::new();
    for (index, periods) in periods.iter().enumerate().filter(|(_, p)| p.samples > 0) {
        let mut event = Event {
            count: (periods.sum / u128::from(periods.samples)) as u64,
            cpu: cpu.clone(),
            ..describe(&attributes[index])
        };
        // `cycles:u` and `cycles:k` must not be added up.
        if sampled.iter().any(|other| other.event.name == event.name) {
            event.name = format!("{}_{}", event.name, index + 1);
        }
        if periods.largest - event.count > event.count / 10 {
            notices.push(format!(
                "warning: perf varied the number of {} events per sample, up to {} around a mean \
                 of {}. Here each sample counts once, as in perf report's Samples column; for \
                 true shares, record with -c COUNT.",
                event.name, periods.largest, event.count
            ));
        }
        sampled.push(Sampled { index, event });
    }
    Ok(sampled)
}

fn describe(attributes: &AttributeDescription) -> Event {
    let perf_name = attributes.name().unwrap_or("event");
    let is_modifier = |letters: &str| letters.chars().all(|c| "ukhIGHpPSDWeb".contains(c));
    let plain = match perf_name.rsplit_once(':') {
        Some((plain, letters)) if is_modifier(letters) => plain,
        _ => perf_name,
    };
    // Terms may follow, as in `cpu-clock/period=1000/`.
    let stem = plain.split('/').next().unwrap_or(plain);
    let known = ::events::portable_event(stem).unwrap_or_else(|| Event {
        name: plain
            .trim_end_matches('/')
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_"),
        mask_description: "No unit mask".into(),
        ..Event::default()
    });
    let flags = attributes.attr.flags;
    Event {
        description: format!("perf's {perf_name}"),
        excludes_kernel: flags.contains(AttrFlags::EXCLUDE_KERNEL),
        excludes_user: flags.contains(AttrFlags::EXCLUDE_USER),
        ..known
    }
}
