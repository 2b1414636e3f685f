//! The sampling events of one recording: a descriptor for each task, CPU and event.

use std::collections::HashSet;
use std::os::fd::AsFd;

use events::Encoding;
use perf_event_open_sys::bindings::perf_event_attr;

use crate::descriptor::Descriptor;
use crate::{Error, Features, Process, Reading, Ring, Stacks};

/// A process that keeps starting threads never shows the same list twice. By this many passes,
/// the new ones descend from threads that were opened.
const ATTACH_PASSES: usize = 8;

/// One event at one period on one PMU.
#[derive(Clone, Debug)]
pub struct Stream {
    pub encoding: Encoding,
    pub period: u64,
    /// The caller's number for the event. A hybrid CPU has two streams of one event.
    pub event: usize,
}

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

/// What the id in a record stands for.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub id: u64,
    pub event: usize,
}

#[derive(Debug)]
struct Opened {
    descriptor: Descriptor,
    /// `None` for an event that only tracks mappings and tasks.
    source: Option<Source>,
    tracks: bool,
}

#[derive(Debug, Default)]
pub struct Sampler {
    opened: Vec<Opened>,
    /// Whether a thread may have inherited an event and also been opened, so that it is sampled
    /// by two sources at once.
    pub may_overlap: bool,
}

impl Sampler {
    /// Opens `streams` on `target`, writing to `rings`. Tracking starts at once; sampling waits
    /// for [`resume`](Self::resume), but for the first event of a running process.
    pub fn open(
        target: Target,
        streams: &[Stream],
        stacks: Stacks,
        features: Features,
        rings: &[Ring],
    ) -> Result<Self, Error> {
        let mut sampler = Self::default();
        let open = |sampler: &mut Self, task| {
            rings.iter().try_for_each(|ring| {
                let here = |stream: &&Stream| {
                    stream
                        .encoding
                        .cpus
                        .as_ref()
                        .is_none_or(|cpus| cpus.contains(&ring.cpu))
                };
                let streams = streams.iter().filter(here);
                let sampling = streams.map(|s| {
                    (
                        features.sampling(&s.encoding, s.period, stacks),
                        Some(s.event),
                    )
                });
                // Tracking has to go on while sampling is paused. A running process is never
                // paused, and may have thousands of threads: its first event tracks as well.
                let pausable = !matches!(target, Target::Process(_));
                let tracker = pausable.then(|| (features.silent(), None));
                for (i, (mut attr, event)) in tracker.into_iter().chain(sampling).enumerate() {
                    let tracks = i == 0;
                    if tracks {
                        features.track(&mut attr);
                    }
                    if let Target::Child { from_exec, .. } = target {
                        attr.set_enable_on_exec((from_exec || tracks).into());
                    }
                    sampler.add(attr, task, ring, event, tracks)?;
                }
                Ok(())
            })
        };
        match target {
            Target::Child { pid, .. } => return open(&mut sampler, Some(pid)).map(|()| sampler),
            Target::System => open(&mut sampler, None)?,
            Target::Process(pid) => sampler.attach(pid, open)?,
        }
        sampler.switch(true, |opened| opened.tracks)?;
        Ok(sampler)
    }

    /// Opens every thread, and then those that started meanwhile: nothing tells whether their
    /// parent had been opened by then.
    fn attach(
        &mut self,
        pid: u32,
        open: impl Fn(&mut Self, Option<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut seen = HashSet::new();
        for pass in 0..ATTACH_PASSES {
            let mut threads = Process::threads_of(pid);
            threads.retain(|&tid| seen.insert(tid));
            if threads.is_empty() {
                break;
            }
            self.may_overlap = pass > 0;
            for tid in threads {
                match open(self, Some(tid)) {
                    Err(error) if error.is_task_gone() => {}
                    outcome => outcome?,
                }
            }
        }
        if self.opened.is_empty() {
            Err(Error::NoProcess(pid))
        } else {
            Ok(())
        }
    }

    fn add(
        &mut self,
        mut attr: perf_event_attr,
        task: Option<u32>,
        ring: &Ring,
        event: Option<usize>,
        tracks: bool,
    ) -> Result<(), Error> {
        attr.set_inherit(task.is_some().into());
        let descriptor = Descriptor::open(attr, task, Some(ring.cpu))?;
        descriptor.write_to(ring.as_fd())?;
        let source = event.map(|event| descriptor.id().map(|id| Source { id, event }));
        self.opened.push(Opened {
            descriptor,
            source: source.transpose()?,
            tracks,
        });
        Ok(())
    }

    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.opened.iter().filter_map(|opened| opened.source)
    }

    pub fn resume(&self) -> Result<(), Error> {
        self.switch(true, |opened| !opened.tracks)
    }

    pub fn pause(&self) -> Result<(), Error> {
        self.switch(false, |opened| !opened.tracks)
    }

    /// Stops `event`, unless it is needed for tracking.
    pub fn retire(&self, event: usize) -> Result<(), Error> {
        self.switch(false, |opened| !opened.tracks && opened.samples(event))
    }

    /// Stops sampling and tracking.
    pub fn stop(&self) -> Result<(), Error> {
        self.switch(false, |_| true)
    }

    fn switch(&self, on: bool, chosen: impl Fn(&Opened) -> bool) -> Result<(), Error> {
        // Twice, because a task that is being forked copies the state before it can be reached.
        let twice = self.opened.iter().chain(&self.opened);
        twice
            .filter(|opened| chosen(opened))
            .try_for_each(|opened| opened.descriptor.switch(on))
    }

    /// The sum over all descriptors of `event`.
    pub fn read(&self, event: usize) -> Result<Reading, Error> {
        let opened = self.opened.iter().filter(|opened| opened.samples(event));
        opened.map(|opened| opened.descriptor.read()).sum()
    }
}

impl Opened {
    fn samples(&self, event: usize) -> bool {
        self.source.is_some_and(|source| source.event == event)
    }
}
