//! The sampling events of one recording: a descriptor for each task, CPU and event.

mod attach;
mod cgroup;

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;

use perf_event_open_sys::bindings::perf_event_attr;

use crate::descriptor::Descriptor;
use crate::{Error, Extras, Features, Reading, Ring, RingHandle, Stacks, Stream};
use host::Cgroup;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A child that has yet to exec. It is sampled from then, or from [`Sampler::resume`].
    Child {
        pid: u32,
        from_exec: bool,
    },
    /// A running process.
    Process(u32),
    System,
}

/// The id that the samples of one descriptor carry, and the event that it belongs to.
#[derive(Clone, Copy, Debug)]
pub struct SampleSource {
    pub id: u64,
    pub event: usize,
}

#[derive(Debug)]
struct OpenEvent {
    descriptor: Descriptor,
    task: Option<u32>,
    cpu: u32,
    /// Whether its task already had events on other CPUs, whose enabled time includes its own.
    repeats_time: bool,
    /// `None` for an event that only tracks mappings and tasks.
    source: Option<SampleSource>,
    tracks: bool,
    /// What it takes to open the event again, if it is confined to a cgroup.
    confined: Option<Box<cgroup::Confined>>,
}

#[derive(Debug, Default)]
pub struct Sampler {
    opened: Vec<OpenEvent>,
    /// For each event, the last readings of the descriptors that have been closed.
    closed: HashMap<usize, Reading>,
    /// Each task that was opened, or `None` for all tasks, with the target that it belongs to.
    pub(crate) tasks: Vec<(Target, Option<u32>)>,
    /// The cgroup to which the kernel confines the samples of all tasks.
    cgroup: Option<Arc<File>>,
    /// Whether a thread may have inherited an event and also been opened, so that it is sampled
    /// by two sources at once.
    pub may_overlap: bool,
    /// What the events that are opened from now on are asked for.
    pub extras: Extras,
    /// Whether another sampler tracks mappings and tasks. This one's samples then have only the
    /// user's part of their stacks.
    pub only_samples: bool,
    is_twin: bool,
}

impl Sampler {
    /// Opens `streams` on `target`, writing to `rings`. Tracking starts at once; sampling waits
    /// for [`resume`](Self::resume), except for the first event of a running process.
    pub fn open(
        target: Target,
        streams: &[Stream],
        stacks: Stacks,
        features: Features,
        rings: &[Ring],
    ) -> Result<Self, Error> {
        let mut sampler = Self::default();
        sampler.add(target, streams, stacks, features, rings)?;
        Ok(sampler)
    }

    /// A sampler whose [`Target::System`] samples only `cgroup`, if the kernel can filter by it.
    /// All tasks are still tracked, since a process may join with mappings that it made outside.
    pub fn confined_to(cgroup: &Cgroup) -> Result<Self, Error> {
        Ok(Self {
            cgroup: cgroup.open_filter()?.map(Arc::new),
            ..Self::default()
        })
    }

    /// A sampler with these settings and no events, for [`take_over_cpu`](Self::take_over_cpu).
    /// It samples nothing until it is resumed, not even a running process.
    pub fn empty_twin(&self) -> Self {
        Self {
            cgroup: self.cgroup.clone(),
            extras: self.extras,
            only_samples: self.only_samples,
            is_twin: true,
            ..Self::default()
        }
    }

    /// Takes the events of `twin`, which are all on `cpu`, in place of those that were there before
    /// it went offline.
    pub fn take_over_cpu(&mut self, cpu: u32, twin: Self) {
        for old in self.opened.extract_if(.., |opened| opened.cpu == cpu) {
            old.add_to(&mut self.closed);
        }
        self.opened
            .extend(twin.opened.into_iter().map(|new| OpenEvent {
                repeats_time: new.task.is_some(),
                ..new
            }));
        self.may_overlap |= twin.may_overlap;
    }

    /// Opens a further target, in the same way as [`open`](Self::open).
    pub fn add(
        &mut self,
        target: Target,
        streams: &[Stream],
        stacks: Stacks,
        features: Features,
        rings: &[impl AsRef<RingHandle>],
    ) -> Result<(), Error> {
        let like = if self.is_twin { Target::System } else { target };
        let open = |sampler: &mut Self, task| {
            for ring in rings.iter().map(AsRef::as_ref) {
                let tracks = !sampler.only_samples;
                let events = events_on(ring.cpu, like, streams, stacks, features, tracks);
                for (i, (attr, event)) in events.into_iter().enumerate() {
                    sampler.open_event(attr, task, ring, event, tracks && i == 0)?;
                }
            }
            sampler.tasks.push((target, task));
            Ok(())
        };
        let earlier = self.opened.len();
        match target {
            Target::Child { pid, .. } => return open(self, Some(pid)),
            Target::System => open(self, None)?,
            Target::Process(pid) => self.attach(pid, open)?,
        }
        switch(&self.opened[earlier..], true, |opened| opened.tracks)
    }

    fn open_event(
        &mut self,
        mut attr: perf_event_attr,
        task: Option<u32>,
        ring: &RingHandle,
        event: Option<usize>,
        tracks: bool,
    ) -> Result<(), Error> {
        attr.set_inherit(task.is_some().into());
        self.extras.ask(&mut attr, tracks);
        if self.only_samples {
            attr.set_exclude_callchain_kernel(1);
        }
        let cgroup = self.cgroup.as_ref().filter(|_| task.is_none() && !tracks);
        let descriptor = match cgroup {
            Some(cgroup) => Descriptor::open_in_cgroup(attr, (cgroup, ring.cpu), None)?,
            None => Descriptor::open(attr, task, Some(ring.cpu))?,
        };
        descriptor.write_to(ring.owner.as_fd())?;
        let source = event.map(|event| descriptor.id().map(|id| SampleSource { id, event }));
        self.opened.push(OpenEvent {
            descriptor,
            task,
            cpu: ring.cpu,
            repeats_time: false,
            source: source.transpose()?,
            tracks,
            confined: cgroup.map(|_| cgroup::Confined::new(attr, ring.clone())),
        });
        Ok(())
    }

    pub fn sources(&self) -> impl Iterator<Item = SampleSource> {
        self.opened.iter().filter_map(|opened| opened.source)
    }

    pub fn resume(&self) -> Result<(), Error> {
        switch(&self.opened, true, |opened| !opened.tracks)
    }

    pub fn pause(&self) -> Result<(), Error> {
        switch(&self.opened, false, |opened| !opened.tracks)
    }

    /// Stops `event`, unless it is needed for tracking.
    pub fn retire(&self, event: usize) -> Result<(), Error> {
        switch(&self.opened, false, |opened| {
            !opened.tracks && opened.samples(event)
        })
    }

    /// Starts a [retired](Self::retire) event again.
    pub fn revive(&self, event: usize) -> Result<(), Error> {
        switch(&self.opened, true, |opened| opened.samples(event))
    }

    /// Stops sampling and tracking.
    pub fn stop(&self) -> Result<(), Error> {
        switch(&self.opened, false, |_| true)
    }

    /// The sum over all descriptors of `event`. A task's descriptor for one CPU is enabled while
    /// the task runs on any, so that time counts once for each task.
    pub fn read(&self, event: usize) -> Result<Reading, Error> {
        let opened = self.opened.iter().filter(|opened| opened.samples(event));
        let readings = opened.map(|opened| Ok((opened.task, opened.read()?)));
        let closed = self.closed.get(&event).map(|&reading| Ok((None, reading)));
        Ok(sum_by_task(
            readings.chain(closed).collect::<Result<_, Error>>()?,
        ))
    }
}

fn sum_by_task(mut readings: Vec<(Option<u32>, Reading)>) -> Reading {
    readings.sort_by_key(|&(task, _)| task);
    let by_task = readings.chunk_by(|a, b| a.0.is_some() && a.0 == b.0);
    let sums = by_task.map(|same| {
        let readings = || same.iter().map(|&(_, reading)| reading);
        Reading {
            enabled: readings().map(|r| r.enabled).max().unwrap_or(0),
            ..readings().sum()
        }
    });
    sums.sum()
}

/// Starts or stops the `chosen` events.
fn switch(
    events: &[OpenEvent],
    on: bool,
    chosen: impl Fn(&OpenEvent) -> bool,
) -> Result<(), Error> {
    // Twice, because a task that is being forked copies the state before it can be reached.
    let twice = events.iter().chain(events);
    twice
        .filter(|opened| chosen(opened))
        .try_for_each(|opened| opened.switch(on))
}

impl OpenEvent {
    fn switch(&self, on: bool) -> Result<(), Error> {
        self.confined.iter().for_each(|event| event.note_switch(on));
        self.descriptor.switch(on)
    }

    /// Adds the last reading of an event that is about to be closed to those of others.
    fn add_to(&self, closed: &mut HashMap<usize, Reading>) {
        if let (Some(source), Ok(reading)) = (self.source, self.descriptor.read()) {
            let sum = closed.entry(source.event).or_default();
            *sum = [*sum, reading].into_iter().sum();
        }
    }

    fn read(&self) -> Result<Reading, Error> {
        let reading = self.descriptor.read()?;
        let enabled = if self.repeats_time {
            0
        } else {
            reading.enabled
        };
        Ok(Reading { enabled, ..reading })
    }

    fn samples(&self, event: usize) -> bool {
        self.source.is_some_and(|source| source.event == event)
    }
}

/// What to open for each task on `cpu`, with the caller's number for each event that samples. The
/// first tracks mappings and tasks, if any is to.
fn events_on(
    cpu: u32,
    target: Target,
    streams: &[Stream],
    stacks: Stacks,
    features: Features,
    tracks: bool,
) -> Vec<(perf_event_attr, Option<usize>)> {
    let here = streams.iter().filter(|s| s.encoding.exists_on(cpu));
    let sampling = |s: &Stream| features.sampling(&s.encoding, s.period, stacks);
    let mut events: Vec<_> = here.map(|s| (sampling(s), Some(s.event))).collect();
    // Tracking has to go on while sampling is paused, and on cores that lack the events. A running
    // process is never paused, and may have thousands of threads: its first event tracks as well.
    if tracks && (events.is_empty() || !matches!(target, Target::Process(_))) {
        events.insert(0, (features.silent(), None));
    }
    if tracks {
        features.track(&mut events[0].0);
    }
    if let Target::Child { from_exec, .. } = target {
        for (attr, event) in &mut events {
            attr.set_enable_on_exec((from_exec || event.is_none()).into());
        }
    }
    events
}

#[cfg(test)]
mod tests {
    use events::Encoding;

    use super::*;

    #[test]
    fn a_tasks_time_counts_once_and_each_cpus_in_full() {
        let reading = |enabled, running| Reading {
            enabled,
            running,
            ..Reading::default()
        };
        let tasks = [(1, 100, 30), (2, 10, 0), (1, 100, 20), (2, 10, 10)];
        let tasks = tasks.map(|(task, enabled, running)| (Some(task), reading(enabled, running)));
        assert_eq!(sum_by_task(tasks.into()), reading(110, 60));
        assert_eq!(sum_by_task(vec![(None, reading(9, 4)); 2]), reading(18, 8));
    }

    #[test]
    fn mappings_are_tracked_on_cores_that_lack_the_event() {
        let streams = [Stream {
            encoding: Encoding {
                cpus: Some(vec![0]),
                ..Encoding::default()
            },
            period: 1000,
            event: 0,
        }];
        let on = |cpu| {
            let target = Target::Process(1);
            let events = events_on(cpu, target, &streams, Stacks::None, Features::Basic, true);
            Vec::from_iter(events.iter().map(|(attr, event)| (attr.mmap(), *event)))
        };
        assert_eq!(on(0), [(1, Some(0))]);
        assert_eq!(on(1), [(1, None)]);
    }
}
