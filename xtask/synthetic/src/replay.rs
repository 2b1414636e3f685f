//! The rings of a large host, through the decoder and the aggregator on one core.
//!
//! 256 CPUs sample at 10 kHz. Each runs one of 10,000 processes for 4 ms at a time, and in each
//! pass of 100 ms a hundred processes are replaced. The processes run 20 programs with 8 mappings
//! each, and a program has 500 hot addresses, or as many stacks. Each sample gets its slice of time
//! and the name of its program's thread.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use decode::{Aggregator, Change, Config, Layout, Nameless, Origin, ThreadId, raw_records};
use perf_event_open_sys::bindings::PERF_SAMPLE_CALLCHAIN;
use profile::{Event, EventId, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
use unwind::{Backing, Code, ImageBytes, Mapping};

use crate::{Dice, STARTED, decoder};

const CPUS: u32 = 256;
const PROCESSES: u64 = 10_000;
const PROGRAMS: u64 = 20;
const MAPPINGS: u64 = 8;
const MAPPING_SIZE: u64 = 1 << 20;
const HOT_ADDRESSES: u64 = 500;
const PERIOD: u64 = 100_000;
const SAMPLES_A_TURN: u64 = 40;
const SAMPLES_A_PASS: u64 = 1000;
const PASSES: u64 = 24;
const PASSES_A_CHECKPOINT: u64 = 8;

/// Replays the host, with `depth` frames in each sample.
pub fn samples_a_second(depth: u64) -> Result<f64> {
    let mut aggregator = Aggregator::new(Config {
        events: vec![Event::default()],
        origin: Some(Origin {
            started: STARTED,
            time: 0,
        }),
        ..Config::default()
    });
    let mut decoder = decoder(Layout::usual(if depth > 1 {
        PERF_SAMPLE_CALLCHAIN
    } else {
        0
    }));
    let code = (0..PROGRAMS * MAPPINGS).map(|i| {
        let image = Image::new(format!("/lib{i}"), ImageKind::File, Identity::Unrecorded);
        Code::new(Backing::Image(image, ImageBytes::Unavailable), 0, None)
    });
    let code: Vec<_> = code.collect();
    let start = |aggregator: &mut Aggregator, time, pid: u64| {
        let process = ThreadId::main(pid as u32);
        let name = Some(format!("program{}", pid % PROGRAMS).into());
        aggregator.change(time, process, Change::Exec { name });
        for i in 0..MAPPINGS {
            let start = base(pid) + i * MAPPING_SIZE;
            let (start, end) = (RuntimeAddr(start), RuntimeAddr(start + MAPPING_SIZE));
            let code = code[(pid % PROGRAMS * MAPPINGS + i) as usize].clone();
            let mapping = Mapping {
                start,
                end,
                offset: Offset(0),
                code,
            };
            aggregator.change(time, process, Change::Map(mapping));
        }
    };
    (1..=PROCESSES).for_each(|pid| start(&mut aggregator, 0, pid));

    let (mut dice, mut profile, mut spent) = (Dice(1), Profile::default(), Duration::ZERO);
    for pass in 0..PASSES {
        let from = 1 + pass * SAMPLES_A_PASS * PERIOD;
        let rings: Vec<_> = (0..CPUS).map(|_| ring(from, depth, &mut dice)).collect();
        let began = Instant::now();
        for _ in 0..100 {
            start(
                &mut aggregator,
                from + dice.below(SAMPLES_A_PASS * PERIOD),
                1 + dice.below(PROCESSES),
            );
        }
        let records = rings.iter().flat_map(|ring| raw_records(ring));
        let newest = records.map(|raw| decoder.time_of(raw)).max();
        // Draining threads are not in step, so half of the samples have to wait for the next pass.
        let horizon = from.midpoint(newest.unwrap_or(from));
        aggregator.has_all_changes(horizon);
        for (cpu, ring) in (0..).zip(&rings) {
            aggregator.samples_in(ring, cpu, &mut decoder);
        }
        aggregator.settle(if pass + 1 == PASSES {
            u64::MAX
        } else {
            horizon
        });
        if (pass + 1) % PASSES_A_CHECKPOINT == 0 {
            aggregator
                .take_batch()
                .add_to(&mut profile, EventId(0), &mut Nameless);
        }
        spent += began.elapsed();
    }
    let samples = PASSES * SAMPLES_A_PASS * u64::from(CPUS);
    ensure!(
        profile.total() == samples,
        "{} of {samples} samples were counted",
        profile.total()
    );
    ensure!(
        !profile.lacks_times() && profile.all_labels().len() as u64 == PROGRAMS,
        "samples lack their times or their threads' names"
    );
    let depths = profile
        .samples()
        .map(|sample| profile.stacks.frames(sample.stack).count());
    ensure!(
        depths.into_iter().all(|found| found as u64 == depth),
        "a stack has another depth"
    );
    Ok(samples as f64 / spent.as_secs_f64())
}

fn base(pid: u64) -> u64 {
    pid << 32
}

fn ring(from: u64, depth: u64, dice: &mut Dice) -> Vec<u8> {
    const CONTEXT_USER: u64 = -512_i64 as u64;
    let (mut bytes, mut pid, phase) = (Vec::new(), 0, dice.below(PERIOD));
    for i in 0..SAMPLES_A_PASS {
        if i % SAMPLES_A_TURN == 0 {
            pid = 1 + dice.below(PROCESSES);
        }
        // Two stacks share more of their frames the further out these are.
        let hot = dice.below(HOT_ADDRESSES);
        let frame = |outward: u64| {
            base(pid) + 1 + ((hot >> outward) * 16 + outward) * 7919 % (MAPPINGS * MAPPING_SIZE - 1)
        };
        let mut words = vec![frame(0), pid << 32 | pid, from + phase + i * PERIOD, 1];
        if depth > 1 {
            words.extend(
                [depth + 1, CONTEXT_USER]
                    .into_iter()
                    .chain((0..depth).map(frame)),
            );
        }
        let (kind, user_mode, size) = (9_u32, 2_u16, 8 + 8 * words.len() as u16);
        bytes.extend(
            [
                &kind.to_ne_bytes()[..],
                &user_mode.to_ne_bytes(),
                &size.to_ne_bytes(),
            ]
            .concat(),
        );
        bytes.extend(words.into_iter().flat_map(u64::to_ne_bytes));
    }
    bytes
}
