//! Recordings replayed without a kernel.

mod bytes;
mod calls;
mod interpreted;
mod labels;
mod layouts;
mod model;
mod periods;
mod scenes;
mod shortcuts;
mod stacks;
mod wall_clock;

use std::collections::BTreeMap;

use oprofile_decode::{
    Aggregator, Change, Config, Nameless, Role, Sample, SampledKernel, ThreadId,
};
use profile::{Event, EventId, Frame, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
use unwind::{Backing, Code, ImageBytes, Mapping};

const SOURCE: u64 = 1;
const EVENT: EventId = EventId(0);

#[derive(Clone, Debug)]
enum Step {
    Sample(Sample<'static>),
    Change(ThreadId, Change),
}

fn sample(pid: u32, ip: u64) -> Step {
    Step::Sample(at(pid, ip))
}

fn at(pid: u32, ip: u64) -> Sample<'static> {
    Sample {
        source: SOURCE,
        pid,
        tid: pid,
        ip: RuntimeAddr(ip),
        ..Sample::default()
    }
}

fn map(pid: u32, addresses: std::ops::Range<u64>, name: &str) -> Step {
    let kind = if name == Image::VDSO {
        ImageKind::Vdso
    } else {
        ImageKind::File
    };
    let image = Image::new(name, kind, Identity::Unrecorded);
    let code = Code::new(Backing::Image(image, ImageBytes::Unavailable), pid, None);
    let (start, end) = (RuntimeAddr(addresses.start), RuntimeAddr(addresses.end));
    let mapping = Mapping {
        start,
        end,
        offset: Offset(0),
        code,
    };
    change(pid, Change::Map(mapping))
}

/// A change of the process `pid`, or of its main thread.
fn change(pid: u32, change: Change) -> Step {
    Step::Change(ThreadId::main(pid), change)
}

fn exec(pid: u32) -> Step {
    change(pid, Change::Exec { name: None })
}

fn fork(parent: u32, pid: u32) -> Step {
    let parent = ThreadId::main(parent);
    change(pid, Change::Fork { parent })
}

fn exit(pid: u32, tid: u32) -> Step {
    Step::Change(ThreadId::new(pid, tid), Change::Exit)
}

fn config() -> Config {
    config_with_count(0)
}

fn config_with_count(count: u64) -> Config {
    let event = Event {
        count,
        ..Event::default()
    };
    Config {
        events: vec![event],
        ..Config::default()
    }
}

fn config_on(machine: &str, release: &str, chain_limit: usize) -> Config {
    let kernel = SampledKernel {
        machine: machine.into(),
        release: release.into(),
        chain_limit,
    };
    Config { kernel, ..config() }
}

fn feed(aggregator: &mut Aggregator, time: u64, step: Step) {
    match step {
        Step::Sample(sample) => aggregator.sample(&Sample { time, ..sample }),
        Step::Change(thread, change) => aggregator.change(time, thread, change),
    }
}

/// The profile of `steps`, which happen in this order.
fn replay(steps: impl IntoIterator<Item = Step>) -> Profile {
    replay_timed(config(), (1..).zip(steps))
}

fn replay_timed(config: Config, steps: impl IntoIterator<Item = (u64, Step)>) -> Profile {
    let (mut aggregator, mut profile) = (Aggregator::new(config), Profile::default());
    steps
        .into_iter()
        .for_each(|(time, step)| feed(&mut aggregator, time, step));
    aggregator.settle(u64::MAX);
    checkpoint(&mut aggregator, &mut profile);
    profile
}

fn checkpoint(aggregator: &mut Aggregator, profile: &mut Profile) {
    aggregator
        .take_batch()
        .add_to(profile, EVENT, &mut Nameless);
    let books = &profile.books;
    assert_eq!(
        books.received,
        profile.total() + books.unplaced_total(),
        "the books must balance"
    );
}

/// The samples for each `APPLICATION IMAGE+OFFSET`.
fn counts(profile: &Profile) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for sample in profile.samples() {
        let app = profile.image(sample.context.app).path.display();
        *counts
            .entry(format!("{app} {}", show(profile, sample.leaf)))
            .or_default() += sample.count;
    }
    counts
}

fn show(profile: &Profile, frame: Frame) -> String {
    format!(
        "{}+{:x}",
        profile.image(frame.image).path.display(),
        frame.offset.0
    )
}
