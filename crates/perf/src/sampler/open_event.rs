//! One descriptor of a sampler.

use std::ffi::CStr;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Arc;

use perf_event_open_sys::bindings::perf_event_attr;

use crate::descriptor::{Descriptor, Reading};
use crate::error::Error;
use crate::ring::RingHandle;

/// The id that the samples of one descriptor carry, and the role of its stream.
#[derive(Clone, Copy, Debug)]
pub struct SampleSource<Role> {
    pub id: u64,
    pub role: Role,
    /// `None` will do if no other stream has the role.
    pub period: Option<u64>,
    /// Whether the source samples a whole CPU in place of the events of tasks, and so also tasks
    /// that the recording is not about.
    pub sees_strangers: bool,
}

/// An event that is about to be opened.
#[derive(Clone, Debug)]
pub(super) struct PlannedEvent<Role> {
    pub attr: perf_event_attr,
    pub filter: Option<Arc<CStr>>,
    /// `None` for an event that takes no samples.
    pub role: Option<Role>,
    /// Whether the event reports mappings and tasks.
    pub tracks: bool,
    pub rests: bool,
    pub is_on_at_exec: bool,
    /// Whether the event only measures for how long a task is meant to be sampled.
    pub is_clock: bool,
}

/// Which tasks an event sees.
#[derive(Clone, Copy, Debug)]
pub(super) enum Subject<'a> {
    /// One task, and all that it starts.
    Task(u32),
    All,
    /// The tasks in and below the cgroup with this directory.
    Cgroup(&'a File),
}

#[derive(Debug)]
pub(super) struct OpenEvent<Role> {
    descriptor: Descriptor,
    pub task: Option<u32>,
    pub cpu: u32,
    pub source: Option<SampleSource<Role>>,
    pub tracks: bool,
    /// Whether the event is on, or would be if it did not rest.
    pub is_on: bool,
    /// Whether it is another event's turn.
    pub rests: bool,
    pub is_clock: bool,
    /// What it takes to open the event again, if it is confined to a cgroup.
    confined: Option<Box<(PlannedEvent<Role>, RingHandle)>>,
}

impl<Role: Copy + Eq> OpenEvent<Role> {
    pub fn open(
        mut event: PlannedEvent<Role>,
        subject: Subject<'_>,
        ring: &RingHandle,
    ) -> Result<Self, Error> {
        let task = match subject {
            Subject::Task(task) => Some(task),
            Subject::All | Subject::Cgroup(_) => None,
        };
        event.attr.set_inherit(task.is_some().into());
        (event.attr).set_enable_on_exec((event.is_on_at_exec && !event.rests).into());
        let descriptor = match subject {
            Subject::Cgroup(group) => {
                Descriptor::open_in_cgroup(event.attr, (group, ring.cpu), None)?
            }
            Subject::Task(_) | Subject::All => Descriptor::open(event.attr, task, Some(ring.cpu))?,
        };
        if let Some(filter) = &event.filter {
            descriptor.set_filter(filter)?;
        }
        descriptor.write_to(ring.owner.as_fd())?;
        let source = |role| {
            descriptor.id().map(|id| SampleSource {
                id,
                role,
                period: Some(event.attr.sample_period),
                sees_strangers: false,
            })
        };
        Ok(Self {
            source: event.role.map(source).transpose()?,
            descriptor,
            task,
            cpu: ring.cpu,
            tracks: event.tracks,
            is_on: event.is_on_at_exec,
            rests: event.rests,
            is_clock: event.is_clock,
            confined: matches!(subject, Subject::Cgroup(_))
                .then(|| Box::new((event, ring.clone()))),
        })
    }

    /// The same event for the cgroup `group`, or `None` if this one is not confined to a cgroup.
    pub fn open_again_in(&self, group: &File) -> Result<Option<Self>, Error> {
        let open = |(event, ring): &(PlannedEvent<Role>, _)| {
            let event = PlannedEvent {
                rests: self.rests,
                ..event.clone()
            };
            Self::open(event, Subject::Cgroup(group), ring)
        };
        self.confined.as_deref().map(open).transpose()
    }

    pub fn switch(&mut self, on: bool) -> Result<(), Error> {
        self.is_on = on;
        self.descriptor.switch(on && !self.rests)
    }

    pub fn sees_strangers(&self) -> bool {
        self.source.is_some_and(|source| source.sees_strangers)
    }

    /// The count of an event that sees strangers is not the recording's, and is left out.
    pub fn read(&self) -> Result<Reading, Error> {
        let reading = self.descriptor.read()?;
        let (count, lost_among_strangers) = match self.sees_strangers() {
            true => (0, reading.lost),
            false => (reading.count, 0),
        };
        Ok(Reading {
            count,
            lost_among_strangers,
            // A task's event for one CPU is also enabled while the task runs on another, and many
            // kernels lose that time when the task exits. The task's clock has neither flaw.
            enabled: if self.task.is_some() {
                0
            } else {
                reading.enabled
            },
            ..reading
        })
    }

    /// The role and the last reading of an event that takes samples.
    pub fn close(self) -> Option<(Role, Reading)> {
        Some((self.source?.role, self.read().ok()?))
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.source.is_some_and(|source| source.role == role)
    }
}
