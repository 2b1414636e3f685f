//! The whole recorder, with its threads, on scripted records and real files.

mod checkpoints;
mod files;
mod jit;
mod large_hosts;
mod ordering;
mod rotation;
mod sharing;
mod trial;

use std::collections::BTreeMap;

use oprofile_recorder::replay::{Replay, RingScript, timer};
use oprofile_recorder::{Finished, OpenRecorder, Plan, RecentSamples, Recording, Scope};
use profile::Profile;
use symbols::RunningKernel;
use test_support::Scratch;

/// No process has such an id, so nothing is found for it in `/proc`.
const PID: u32 = 1 << 23;
const CODE: std::ops::Range<u64> = 0x10_0000..0x20_0000;
const MILLISECOND: u64 = 1_000_000;

struct Scene {
    kernel: Replay,
    sink: RecentSamples,
    recording: Recording,
}

impl Scene {
    /// A recording of the whole system, at one sample a millisecond.
    fn new(cpus: usize) -> Self {
        Self::of(Plan::new(vec![timer(MILLISECOND)]), Scope::System, cpus)
    }

    fn of(plan: Plan, scope: Scope, cpus: usize) -> Self {
        let (kernel, sink) = (Replay::new(cpus), RecentSamples::default());
        let opened = OpenRecorder::with_source(plan, scope, kernel.clone()).unwrap();
        let recording = opened.begin_with(sink.clone(), RunningKernel::without_names);
        Self {
            kernel,
            sink,
            recording: recording.unwrap(),
        }
    }

    /// The profile once all that was written has been through a checkpoint.
    fn checkpoint(&self) -> Profile {
        self.kernel.wait_until_read();
        self.recording.dump().unwrap();
        self.sink.profile()
    }

    fn finish(self) -> (Profile, Finished) {
        let finished = self.recording.finish(None).unwrap();
        (self.sink.profile(), finished)
    }
}

/// The counts of each function, or of each image where there is none.
fn counts(profile: &Profile) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for sample in profile.samples() {
        let image = profile.image(sample.leaf.image);
        let name = match image.functions.at(sample.leaf.offset) {
            Some(function) => function.name.clone(),
            None => image.path.display().to_string(),
        };
        *counts.entry(name).or_default() += sample.count;
    }
    counts
}

fn named<const N: usize>(counts: [(&str, u64); N]) -> BTreeMap<String, u64> {
    counts.map(|(name, count)| (name.to_owned(), count)).into()
}

/// The time of the kernel's records.
fn now() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    std::time::Duration::try_from(time).unwrap().as_nanos() as u64
}
