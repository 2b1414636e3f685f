//! The sampling events of one recording: a descriptor for each task, CPU and event.

mod attach;
mod open_event;
mod probe_keeper;
mod turns;

use std::ffi::CStr;
use std::fs::File;
use std::sync::Arc;

use host::{Cgroup, Process};
use perf_event_open_sys::bindings::perf_event_attr;

pub use self::open_event::SampleSource;
use self::open_event::{OpenEvent, PlannedEvent, Subject};
pub use self::probe_keeper::ProbeKeeper;
pub use self::turns::Turn;
use crate::attributes::{Features, Stacks, Stream};
use crate::descriptor::Reading;
use crate::error::Error;
use crate::ring::RingHandle;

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

/// What a sampler opens for each task and CPU.
#[derive(Clone, Debug)]
pub struct SamplerConfig<Role> {
    pub streams: Vec<Stream<Role>>,
    pub stacks: Stacks,
    pub features: Features,
    /// Whether to report mappings and tasks. A sampler that leaves those to another one gives its
    /// samples only the user's part of their stacks.
    pub tracks: bool,
    /// Whether each task gets an event that measures its time, to tell the streams' share of a counter.
    pub has_clocks: bool,
    /// Which stream is on, of several that take turns.
    pub turn: Option<Turn<Role>>,
}

/// `Role` is the caller's type for what a stream's samples are for.
#[derive(Debug)]
pub struct Sampler<Role> {
    pub(crate) config: SamplerConfig<Role>,
    opened: Vec<OpenEvent<Role>>,
    /// The last readings of the descriptors that have been closed, summed for each role.
    closed: Vec<(Role, Reading)>,
    retired: Vec<Role>,
    /// Each task that was opened, or `None` for all tasks, with the target that it belongs to.
    pub(crate) tasks: Vec<(Target, Option<u32>)>,
    /// The cgroup to which the kernel confines the samples of all tasks.
    cgroup: Option<Arc<File>>,
    filter: Option<Arc<CStr>>,
    may_overlap: bool,
    /// Whether even a running process is sampled only from [`resume`](Self::resume) on.
    starts_paused: bool,
}

impl<Role: Copy + Eq> Sampler<Role> {
    /// With a `cgroup` that the kernel can filter by, [`Target::System`] samples only that group.
    /// All tasks are still tracked, since a process may join with mappings that it made outside.
    pub fn new(config: SamplerConfig<Role>, cgroup: Option<&Cgroup>) -> Result<Self, Error> {
        let filter = cgroup.map(Cgroup::open_filter).transpose()?.flatten();
        Ok(Self::empty(config, filter.map(Arc::new)))
    }

    /// Takes only those hits of the streams, which must all be tracepoints, that pass `filter`. It
    /// is in the language of tracefs.
    pub fn with_filter(self, filter: Option<Arc<CStr>>) -> Self {
        Self { filter, ..self }
    }

    fn empty(config: SamplerConfig<Role>, cgroup: Option<Arc<File>>) -> Self {
        Self {
            config,
            opened: Vec::new(),
            closed: Vec::new(),
            retired: Vec::new(),
            tasks: Vec::new(),
            cgroup,
            filter: None,
            may_overlap: false,
            starts_paused: false,
        }
    }

    /// An empty sampler of the streams that are not retired, for a CPU that has come online. It
    /// samples nothing until it is resumed, and then goes to [`take_over_cpu`](Self::take_over_cpu).
    pub fn for_late_cpu(&self) -> Self {
        let mut config = self.config.clone();
        (config.streams).retain(|stream| !self.retired.contains(&stream.role));
        Self {
            starts_paused: true,
            filter: self.filter.clone(),
            ..Self::empty(config, self.cgroup.clone())
        }
    }

    /// Takes the events of `late`, which are all on `cpu`, in place of those that were there before
    /// that CPU went offline.
    pub fn take_over_cpu(&mut self, cpu: u32, mut late: Self) {
        for old in Vec::from_iter(self.opened.extract_if(.., |opened| opened.cpu == cpu)) {
            self.close(old);
        }
        self.opened.append(&mut late.opened);
        self.may_overlap |= late.may_overlap;
    }

    /// Opens the events again if `cgroup` has been removed and made again, and returns whether it
    /// has. They then have new [sources](Self::sources). After an error, the next call tries again.
    pub fn follow_cgroup(&mut self, cgroup: &Cgroup) -> Result<bool, Error> {
        let Some(group) = (self.cgroup.as_ref()).and_then(|old| cgroup.replacement_for(old)) else {
            return Ok(false);
        };
        // A CPU that is offline takes no events, and gets new ones when it comes back.
        let online = host::online_cpus()?;
        let mut reopened = Vec::new();
        for (index, old) in self.opened.iter().enumerate() {
            if online.contains(&old.cpu) {
                reopened.extend(old.open_again_in(&group)?.map(|new| (index, new)));
            }
        }
        // Nothing is sampled under a new id unless all events could be opened.
        for (index, new) in reopened {
            let old = std::mem::replace(&mut self.opened[index], new);
            let _ = self.opened[index].switch(old.is_on);
            self.close(old);
        }
        self.cgroup = Some(Arc::new(group));
        Ok(true)
    }

    fn close(&mut self, event: OpenEvent<Role>) {
        let Some((role, reading)) = event.close() else {
            return;
        };
        match self.closed.iter_mut().find(|(known, _)| *known == role) {
            Some((_, sum)) => *sum = [*sum, reading].into_iter().sum(),
            None => self.closed.push((role, reading)),
        }
    }

    /// Opens the streams on `target`, writing to `rings`. Tracking starts at once; sampling waits
    /// for [`resume`](Self::resume), except for the first event of a running process.
    pub fn add(&mut self, target: Target, rings: &[RingHandle]) -> Result<(), Error> {
        let earlier = self.opened.len();
        match target {
            Target::Child { pid, .. } => return self.open_task(target, Some(pid), rings),
            Target::System => self.open_task(target, None, rings)?,
            Target::Process(pid) => {
                let open = |tid| match self.open_task(target, Some(tid), rings) {
                    Err(error) if error.is_task_gone() => Ok(()),
                    outcome => outcome,
                };
                let has_latecomers = attach::open_each(|| Process::threads_of(pid), open)?;
                self.may_overlap |= has_latecomers;
                if self.opened.len() == earlier {
                    return Err(host::Error::NoProcess(pid).into());
                }
            }
        }
        switch(&mut self.opened[earlier..], true, |opened| opened.tracks)
    }

    /// Opens the running processes that `list` gives, and then those that it gives anew. One that
    /// has ended is left out. It is an error if all have, or if one of the `named` ones may not be
    /// sampled, unless none is named. Returns the others that may not be sampled.
    pub fn add_processes(
        &mut self,
        named: &[u32],
        list: impl Fn() -> Vec<u32>,
        rings: &[RingHandle],
    ) -> Result<Vec<u32>, Error> {
        let (mut forbidden, earlier) = (Vec::new(), self.opened.len());
        let has_latecomers = attach::open_each(list, |pid| {
            match self.add(Target::Process(pid), rings) {
                Err(Error::Host(host::Error::NoProcess(_))) => {}
                Err(error) if error.is_forbidden() && !named.contains(&pid) => forbidden.push(pid),
                outcome => outcome?,
            }
            Ok(())
        })?;
        self.may_overlap |= has_latecomers;
        match named.first() {
            Some(&pid) if self.opened.len() == earlier => Err(host::Error::NoProcess(pid).into()),
            _ => Ok(forbidden),
        }
    }

    fn open_task(
        &mut self,
        target: Target,
        task: Option<u32>,
        rings: &[RingHandle],
    ) -> Result<(), Error> {
        for ring in rings {
            for event in self.events_on(ring.cpu, target) {
                let subject = match (task, &self.cgroup) {
                    (Some(task), _) => Subject::Task(task),
                    (None, Some(group)) if !event.tracks => Subject::Cgroup(group),
                    (None, _) => Subject::All,
                };
                self.opened.push(OpenEvent::open(event, subject, ring)?);
            }
        }
        self.tasks.push((target, task));
        Ok(())
    }

    /// What to open on `cpu` for each task of `target`.
    fn events_on(&self, cpu: u32, target: Target) -> Vec<PlannedEvent<Role>> {
        let SamplerConfig {
            stacks,
            features,
            tracks,
            ..
        } = self.config;
        let turn = self.config.turn;
        let planned = |attr: perf_event_attr, role: Option<Role>| PlannedEvent {
            attr,
            filter: role.and(self.filter.clone()),
            role,
            tracks: false,
            rests: turn.is_some_and(|t| role == Some(t.role) && attr.sample_period != t.period),
            is_on_at_exec: matches!(
                target,
                Target::Child {
                    from_exec: true,
                    ..
                }
            ),
            is_clock: false,
        };
        let here = (self.config.streams.iter()).filter(|stream| stream.encoding.exists_on(cpu));
        let sampling = |s: &Stream<Role>| features.sampling(&s.encoding, s.period, stacks);
        let mut events = Vec::from_iter(here.map(|s| planned(sampling(s), Some(s.role))));
        if self.config.has_clocks && target != Target::System {
            events.push(PlannedEvent {
                is_clock: true,
                ..planned(features.silent(), None)
            });
        }
        if tracks {
            // Tracking has to go on while sampling is paused, and on cores that lack the events. A
            // running process is never paused, and may have thousands of threads, so there the
            // first event that samples tracks as well, unless it may be off for a turn or lack a counter.
            let is_never_paused = matches!(target, Target::Process(_))
                && !self.starts_paused
                && turn.is_none()
                && !self.config.has_clocks;
            if events.is_empty() || !is_never_paused {
                events.insert(0, planned(features.silent(), None));
            }
            features.track(&mut events[0].attr);
            events[0].tracks = true;
            events[0].is_on_at_exec = matches!(target, Target::Child { .. });
        }
        // The kernel's frames tell what a switch is for, and nothing new about a tracepoint.
        for PlannedEvent { attr, .. } in events.iter_mut().filter(|_| !tracks) {
            if attr.type_ == perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT {
                attr.set_exclude_callchain_kernel(1);
            }
        }
        events
    }

    /// Whether the events belong to CPUs, and not to tasks.
    pub fn is_per_cpu(&self) -> bool {
        self.tasks.iter().any(|(_, task)| task.is_none())
    }

    /// Whether one of the streams exists on `cpu`.
    pub fn can_sample(&self, cpu: u32) -> bool {
        (self.config.streams.iter()).any(|stream| stream.encoding.exists_on(cpu))
    }

    pub fn sources(&self) -> impl Iterator<Item = SampleSource<Role>> {
        self.opened.iter().filter_map(|opened| opened.source)
    }

    /// Whether a thread may have inherited an event and also been opened, so that it is sampled by
    /// two sources at once.
    pub fn may_overlap(&self) -> bool {
        self.may_overlap
    }

    pub fn resume(&mut self) -> Result<(), Error> {
        switch(&mut self.opened, true, |opened| !opened.tracks)
    }

    pub fn pause(&mut self) -> Result<(), Error> {
        switch(&mut self.opened, false, |opened| !opened.tracks)
    }

    /// Stops the events with `role`, unless they are needed for tracking.
    pub fn retire(&mut self, role: Role) -> Result<(), Error> {
        self.retired.push(role);
        switch(&mut self.opened, false, |opened| {
            !opened.tracks && opened.has_role(role)
        })
    }

    /// Starts the events of a [retired](Self::retire) role again.
    pub fn revive(&mut self, role: Role) -> Result<(), Error> {
        self.retired.retain(|&retired| retired != role);
        switch(&mut self.opened, true, |opened| opened.has_role(role))
    }

    /// Stops sampling and tracking.
    pub fn stop(&mut self) -> Result<(), Error> {
        switch(&mut self.opened, false, |_| true)
    }

    /// The sum over all descriptors with `role`. For tasks, the time for which they were enabled is
    /// known only with [clocks](SamplerConfig::has_clocks).
    pub fn read(&self, role: Role) -> Result<Reading, Error> {
        let opened = self.opened.iter().filter(|opened| opened.has_role(role));
        let closed = self.closed.iter().filter(|(known, _)| *known == role);
        let clocks = self.opened.iter().filter(|opened| opened.is_clock);
        let clocks = clocks.map(|clock| {
            Ok(Reading {
                enabled: clock.read()?.running,
                ..Reading::default()
            })
        });
        (opened.map(OpenEvent::read).chain(clocks))
            .chain(closed.map(|&(_, reading)| Ok(reading)))
            .sum()
    }
}

/// Starts or stops the `chosen` events.
fn switch<Role: Copy + Eq>(
    events: &mut [OpenEvent<Role>],
    on: bool,
    chosen: impl Fn(&OpenEvent<Role>) -> bool,
) -> Result<(), Error> {
    // Twice, because a task that is being forked copies the state before it can be reached.
    for _ in 0..2 {
        let mut events = events.iter_mut().filter(|opened| chosen(opened));
        events.try_for_each(|opened| opened.switch(on))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use events::Encoding;

    use super::*;

    #[test]
    fn mappings_are_tracked_on_cores_that_lack_the_event() {
        let stream = Stream {
            encoding: Encoding {
                cpus: Some(vec![0]),
                ..Encoding::default()
            },
            period: 1000,
            role: "cycles",
        };
        let config = SamplerConfig {
            streams: vec![stream],
            stacks: Stacks::None,
            features: Features::default(),
            tracks: true,
            has_clocks: false,
            turn: None,
        };
        let sampler = Sampler::new(config, None).unwrap();
        let on = |sampler: &Sampler<_>, cpu| {
            let events = sampler.events_on(cpu, Target::Process(1));
            Vec::from_iter(events.iter().map(|event| (event.attr.mmap(), event.role)))
        };
        assert_eq!(on(&sampler, 0), [(1, Some("cycles"))]);
        assert_eq!(on(&sampler, 1), [(1, None)]);
        assert_eq!(
            on(&sampler.for_late_cpu(), 0),
            [(1, None), (0, Some("cycles"))]
        );
    }
}
