//! The first of two passes over a recording, for what must be known before a sample is counted.

use decode::Mode;

use crate::cgroups::RecordedCgroups;
use crate::clock::RecordingClock;
use crate::error::Result;
use crate::events::Periods;
use crate::format::{Decoded, PerfFile};
use crate::kernel::KernelMappings;
use crate::overwrites::Overwrites;

pub struct Survey {
    /// One for each of the file's events.
    pub periods: Vec<Periods>,
    pub clock: RecordingClock,
    pub kernel: KernelMappings,
    pub overwrites: Overwrites,
    pub cgroups: RecordedCgroups,
    /// Whether tasks outside perf's pid namespace were sampled. They have the idle task's id.
    pub has_outer_tasks: bool,
}

impl Survey {
    pub fn of(file: &PerfFile) -> Result<Self> {
        let mut periods = vec![Periods::default(); file.events().len()];
        let mut kernel = KernelMappings::default();
        let mut overwrites = Overwrites::new(&file.metadata);
        let mut cgroups = RecordedCgroups::default();
        let mut has_outer_tasks = false;
        let (mut first, mut last) = (u64::MAX, 0);
        file.for_each(|time, record| {
            if time != 0 {
                (first, last) = (first.min(time), last.max(time));
            }
            match record {
                Decoded::Sample(sample, details) => {
                    periods[sample.source as usize].add(details.period);
                    overwrites.note_sample(&sample);
                    has_outer_tasks |= (sample.tid, sample.mode) == (0, Mode::User);
                }
                Decoded::Map(mapped) => overwrites.note_mapping(time, &mapped),
                Decoded::KernelMap(mapped) => kernel.add(&mapped, &file.header),
                Decoded::Cgroup { id, path } => cgroups.add(id, path),
                _ => {}
            }
        })?;
        Ok(Self {
            periods,
            clock: RecordingClock::new(file, first.min(last)..=last),
            kernel,
            overwrites,
            cgroups,
            has_outer_tasks,
        })
    }
}
