//! Recordings replayed without a kernel.

mod bytes;
mod labels;
mod model;
mod periods;
mod scenes;
mod shortcuts;
mod stacks;
mod wall_clock;

use std::collections::BTreeMap;

use oprofile_decode::{Change, CountingOptions, Nameless, Recorder, SampleRecord, ThreadChange};
use profile::{Event, Frame, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
use unwind::{Backing, Code, ImageBytes, Mapping};

const SOURCE: u64 = 1;

#[derive(Clone, Debug)]
enum Step {
    Sample(SampleRecord<'static>),
    Change(Change),
    /// It comes with the pid, which is also the tid.
    Thread(u32, ThreadChange),
}

fn sample(pid: u32, ip: u64) -> Step {
    Step::Sample(at(pid, ip))
}

fn at(pid: u32, ip: u64) -> SampleRecord<'static> {
    SampleRecord {
        source: SOURCE,
        pid,
        tid: pid,
        ip: RuntimeAddr(ip),
        ..SampleRecord::default()
    }
}

fn map(pid: u32, addresses: std::ops::Range<u64>, name: &str) -> Step {
    let kind = if name == Image::VDSO {
        ImageKind::Vdso
    } else {
        ImageKind::File
    };
    let image = Image::new(name, kind, Identity::Unrecorded);
    let code = Code::new(Backing::Image(image, ImageBytes::Unavailable), pid);
    let (start, end) = (RuntimeAddr(addresses.start), RuntimeAddr(addresses.end));
    Step::Change(Change::Map {
        pid,
        mapping: Mapping {
            start,
            end,
            offset: Offset(0),
            code,
        },
    })
}

fn exec(pid: u32) -> Step {
    Step::Change(Change::Exec { pid })
}

fn fork(parent: u32, pid: u32) -> Step {
    Step::Change(Change::Fork {
        pid,
        tid: pid,
        parent,
    })
}

fn exit(pid: u32, tid: u32) -> Step {
    Step::Change(Change::Exit { pid, tid })
}

fn recorder(options: CountingOptions) -> Recorder {
    Recorder::new(
        vec![Event::default()],
        [(SOURCE, 0), (SOURCE + 1, 0)],
        options,
    )
}

fn feed(recorder: &mut Recorder, time: u64, step: Step) {
    match step {
        Step::Sample(sample) => recorder.sample(&SampleRecord { time, ..sample }),
        Step::Change(change) => recorder.change(time, change),
        Step::Thread(pid, change) => recorder.thread_change(time, pid, pid, change),
    }
}

/// The profile of `steps`, which happen in this order.
fn replay(steps: impl IntoIterator<Item = Step>) -> Profile {
    replay_timed(CountingOptions::default(), (1..).zip(steps))
}

fn replay_timed(options: CountingOptions, steps: impl IntoIterator<Item = (u64, Step)>) -> Profile {
    let (mut recorder, mut profile) = (recorder(options), Profile::default());
    steps
        .into_iter()
        .for_each(|(time, step)| feed(&mut recorder, time, step));
    recorder.settle(u64::MAX);
    checkpoint(&mut recorder, &mut profile);
    profile
}

fn checkpoint(recorder: &mut Recorder, profile: &mut Profile) {
    recorder.take_batch().add_to(profile, 0, &mut Nameless);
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
