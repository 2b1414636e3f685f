//! A long recording of a loop in a few seconds: samples with made-up times go through the aggregator
//! and the session writer, with a checkpoint as often as operf makes one.

use std::path::Path;

use anyhow::{Result, ensure};
use decode::{Aggregator, Change, Config, Nameless, Origin, Sample, ThreadId};
use profile::{
    EventId, Function, Identity, Image, ImageKind, LabelKey, LinkAddr, Offset, Profile, Run,
    RuntimeAddr,
};
use unwind::{Backing, Code, ImageBytes, Mapping};

use crate::{Dice, SECOND, STARTED, timer};

const CHECKPOINT_INTERVAL: u64 = 800_000_000;
const PID: u32 = 7;
const BASE: u64 = 0x40_0000;
/// Each function with its tenths of the time.
const FUNCTIONS: [(&str, usize); 3] = [("half", 5), ("third", 3), ("fifth", 2)];
const FUNCTION_SIZE: u64 = 64;
const HOT_ADDRESSES_A_FUNCTION: u64 = 8;

/// Records one thread that is sampled `hertz` times in each of `seconds`.
pub fn record(dir: &Path, seconds: u64, hertz: u64) -> Result<()> {
    let period = SECOND / hertz;
    let mut aggregator = Aggregator::new(Config {
        events: vec![timer(period)],
        origin: Some(Origin {
            started: STARTED,
            time: 0,
        }),
        ..Config::default()
    });
    let starts = start_program(&mut aggregator);
    let checkpoint = |aggregator: &mut Aggregator, elapsed: u64| {
        aggregator.settle(elapsed);
        let mut new = Profile::default();
        aggregator
            .take_batch()
            .add_to(&mut new, EventId(0), &mut Nameless);
        new.runs.push(Run {
            started: STARTED,
            ended: STARTED + elapsed,
            finished: elapsed == seconds * SECOND,
            ..Run::default()
        });
        new
    };
    let first = checkpoint(&mut aggregator, 0);
    let mut writer =
        sampledb::Claim::new(Some(dir))?.begin(sampledb::SessionOptions::default(), &first)?;

    let (mut dice, mut time) = (Dice(1), 0);
    while time < seconds * SECOND {
        let due = (time + CHECKPOINT_INTERVAL).min(seconds * SECOND);
        aggregator.has_all_changes(due);
        for time in (time.next_multiple_of(period)..due).step_by(period as usize) {
            let function = starts[dice.below(starts.len() as u64) as usize];
            aggregator.sample(&Sample {
                time,
                pid: PID,
                tid: PID,
                ip: RuntimeAddr(function + 4 * dice.below(HOT_ADDRESSES_A_FUNCTION)),
                ..Sample::default()
            });
        }
        writer.checkpoint(&checkpoint(&mut aggregator, due))?;
        time = due;
    }
    let profile = writer.profile();
    ensure!(
        !profile.lacks_times() && !profile.lacks_label(LabelKey::Thread),
        "samples lack their times or their threads"
    );
    writer.complete("operf.log")?;
    Ok(())
}

/// Returns the address of each function, once for each of its tenths.
fn start_program(aggregator: &mut Aggregator) -> Vec<u64> {
    let mut image = Image::new("/absent/loop", ImageKind::File, Identity::BuildId(vec![1]));
    let mut starts = Vec::new();
    for (start, (name, tenths)) in (0..).step_by(FUNCTION_SIZE as usize).zip(FUNCTIONS) {
        image.functions.insert(Function {
            start: Offset(start),
            size: FUNCTION_SIZE,
            address: LinkAddr(start),
            name: name.into(),
        });
        starts.extend(std::iter::repeat_n(BASE + start, tenths));
    }
    let mapping = Mapping {
        start: RuntimeAddr(BASE),
        end: RuntimeAddr(2 * BASE),
        offset: Offset(0),
        code: Code::new(Backing::Image(image, ImageBytes::Unavailable), PID, None),
    };
    let (process, name) = (ThreadId::main(PID), Some("loop".into()));
    aggregator.change(0, process, Change::Exec { name });
    aggregator.change(0, process, Change::Map(mapping));
    starts
}
