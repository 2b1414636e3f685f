//! The first of two passes over a recording, for what must be known before a sample is counted.

use decode::{Mode, Record, Role};
use profile::EventId;

use crate::cgroups::RecordedCgroups;
use crate::clock::RecordingClock;
use crate::deferred::DeferredChains;
use crate::error::Result;
use crate::events::Periods;
use crate::format::PerfFile;
use crate::kernel::KernelMappings;
use crate::overwrites::Overwrites;

pub struct Survey {
    /// One for each of the file's events.
    pub periods: Vec<Periods>,
    pub clock: RecordingClock,
    pub kernel: KernelMappings,
    pub overwrites: Overwrites,
    pub cgroups: RecordedCgroups,
    pub deferred: DeferredChains,
    /// Whether tasks outside perf's pid namespace were sampled. They have the idle task's id.
    pub has_outer_tasks: bool,
}

impl Survey {
    pub fn of(file: &PerfFile) -> Result<Self> {
        let mut periods = vec![Periods::default(); file.events().len()];
        let mut kernel = KernelMappings::default();
        let mut overwrites = Overwrites::new(&file.metadata);
        let mut cgroups = RecordedCgroups::default();
        let mut deferred = DeferredChains::default();
        let mut has_outer_tasks = false;
        let (mut first, mut last) = (u64::MAX, 0);
        let roles = Vec::from_iter((0..periods.len() as u32).map(|i| Role::Count(EventId(i))));
        file.for_each(&roles, |time, record| {
            if time != 0 {
                (first, last) = (first.min(time), last.max(time));
            }
            match record {
                Record::Sample(sample) => {
                    if let Role::Count(event) = sample.role {
                        periods[event.0 as usize].add(sample.period);
                    }
                    overwrites.note_sample(&sample);
                    has_outer_tasks |= (sample.tid, sample.mode) == (0, Mode::User);
                }
                Record::Mapped { mapped, .. } => overwrites.note_mapping(time, &mapped),
                Record::KernelMapped(mapped) => kernel.add(&mapped, &file.header),
                Record::Cgroup { id, path } => cgroups.add(id, path),
                Record::KernelSymbol(symbol) if !symbol.removed => kernel.programs.add(symbol),
                Record::DeferredChain { cookie, entries } => deferred.add(cookie, entries),
                _ => {}
            }
        })?;
        Ok(Self {
            periods,
            clock: RecordingClock::new(file, first.min(last)..=last),
            kernel,
            overwrites,
            cgroups,
            deferred,
            has_outer_tasks,
        })
    }
}
