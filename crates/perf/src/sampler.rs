//! The sampling events of one recording: a descriptor for each task, CPU and event.

use std::collections::HashSet;
use std::fs::File;
use std::os::fd::AsFd;

use perf_event_open_sys::bindings::perf_event_attr;

use crate::descriptor::Descriptor;
use crate::{Cgroup, Error, Extras, Features, Process, Reading, Ring, Stacks, Stream};

/// A process that keeps starting threads never shows the same list twice. By this many passes,
/// the new ones descend from threads that were opened.
const ATTACH_PASSES: usize = 8;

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
    /// `None` for an event that only tracks mappings and tasks.
    source: Option<SampleSource>,
    tracks: bool,
}

#[derive(Debug, Default)]
pub struct Sampler {
    opened: Vec<OpenEvent>,
    /// Each task that was opened, or `None` for all tasks, with the target that it belongs to.
    pub(crate) tasks: Vec<(Target, Option<u32>)>,
    /// The cgroup to which the kernel confines the samples of all tasks.
    cgroup: Option<File>,
    /// Whether a thread may have inherited an event and also been opened, so that it is sampled
    /// by two sources at once.
    pub may_overlap: bool,
    /// What the events that are opened from now on are asked for.
    pub extras: Extras,
    /// Whether another sampler tracks mappings and tasks. This one's samples then have only the
    /// user's part of their stacks.
    pub only_samples: bool,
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
            cgroup: cgroup.open_filter()?,
            ..Self::default()
        })
    }

    /// Opens a further target, in the same way as [`open`](Self::open).
    pub fn add(
        &mut self,
        target: Target,
        streams: &[Stream],
        stacks: Stacks,
        features: Features,
        rings: &[Ring],
    ) -> Result<(), Error> {
        let open = |sampler: &mut Self, task| {
            for ring in rings {
                let tracks = !sampler.only_samples;
                let events = events_on(ring.cpu, target, streams, stacks, features, tracks);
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

    /// Opens running processes, and with `descendants` those that they have started too. One that
    /// has ended is left out, unless all have. Returns the descendants that may not be sampled.
    pub fn add_processes(
        &mut self,
        pids: &[u32],
        descendants: bool,
        add: impl Fn(&mut Self, Target) -> Result<(), Error>,
    ) -> Result<Vec<u32>, Error> {
        let family = || {
            let family = Process::descendants(|process| pids.contains(&process.pid));
            // The caller is itself a descendant if it attaches to its shell.
            let others = family.iter().filter(|p| p.pid != std::process::id());
            Vec::from_iter(others.map(|process| process.pid))
        };
        let mut seen = HashSet::new();
        let (mut forbidden, earlier) = (Vec::new(), self.opened.len());
        for pass in 0..ATTACH_PASSES {
            let mut new = if descendants { family() } else { pids.to_vec() };
            new.retain(|&pid| seen.insert(pid));
            if new.is_empty() {
                break;
            }
            // As with threads, nothing tells whether a latecomer has inherited the events.
            self.may_overlap |= pass > 0;
            for pid in new {
                match add(self, Target::Process(pid)) {
                    Err(Error::NoProcess(_)) => {}
                    Err(error) if error.is_forbidden() && !pids.contains(&pid) => {
                        forbidden.push(pid)
                    }
                    outcome => outcome?,
                }
            }
        }
        match pids.first() {
            Some(&pid) if self.opened.len() == earlier => Err(Error::NoProcess(pid)),
            _ => Ok(forbidden),
        }
    }

    /// Opens every thread, and then those that started meanwhile: nothing tells whether their
    /// parent had been opened by then.
    fn attach(
        &mut self,
        pid: u32,
        open: impl Fn(&mut Self, Option<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut seen, earlier) = (HashSet::new(), self.opened.len());
        for pass in 0..ATTACH_PASSES {
            let mut threads = Process::threads_of(pid);
            threads.retain(|&tid| seen.insert(tid));
            if threads.is_empty() {
                break;
            }
            self.may_overlap |= pass > 0;
            for tid in threads {
                match open(self, Some(tid)) {
                    Err(error) if error.is_task_gone() => {}
                    outcome => outcome?,
                }
            }
        }
        if self.opened.len() == earlier {
            Err(Error::NoProcess(pid))
        } else {
            Ok(())
        }
    }

    fn open_event(
        &mut self,
        mut attr: perf_event_attr,
        task: Option<u32>,
        ring: &Ring,
        event: Option<usize>,
        tracks: bool,
    ) -> Result<(), Error> {
        attr.set_inherit(task.is_some().into());
        self.extras.ask(&mut attr, tracks);
        if self.only_samples {
            attr.set_exclude_callchain_kernel(1);
        }
        let descriptor = match &self.cgroup {
            Some(cgroup) if task.is_none() && !tracks => {
                Descriptor::open_in_cgroup(attr, cgroup, ring.cpu)?
            }
            _ => Descriptor::open(attr, task, Some(ring.cpu))?,
        };
        descriptor.write_to(ring.as_fd())?;
        let source = event.map(|event| descriptor.id().map(|id| SampleSource { id, event }));
        self.opened.push(OpenEvent {
            descriptor,
            task,
            source: source.transpose()?,
            tracks,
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
        let readings = opened.map(|opened| Ok((opened.task, opened.descriptor.read()?)));
        Ok(sum_by_task(readings.collect::<Result<_, Error>>()?))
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
        .try_for_each(|opened| opened.descriptor.switch(on))
}

impl OpenEvent {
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
