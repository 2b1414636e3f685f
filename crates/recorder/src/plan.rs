//! What to record.

use std::path::Path;
use std::sync::Arc;

use events::Choice;
use host::Cgroup;

use crate::{Filing, Rotation, Trace};

/// Which tasks are sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A child that has yet to exec, with all that it starts. It is sampled from its exec if
    /// `from_exec` is set, and else from [`Recording::resume`](crate::Recording::resume).
    Child {
        pid: u32,
        from_exec: bool,
    },
    /// Running processes, with all that they start from now on.
    Processes(Vec<u32>),
    /// Like `Processes`, and with the descendants that they already have.
    ProcessTrees(Vec<u32>),
    System,
    /// The tasks that are in a cgroup or below it when they are sampled.
    Cgroup(Cgroup),
}

impl Scope {
    pub(crate) fn cgroup(&self) -> Option<&Cgroup> {
        match self {
            Self::Cgroup(cgroup) => Some(cgroup),
            _ => None,
        }
    }

    /// Whether the events belong to CPUs, and not to tasks that pass them on to their children.
    pub fn is_per_cpu(&self) -> bool {
        matches!(self, Self::System | Self::Cgroup(_))
    }

    /// The running processes that have to be attached to, as they are now.
    pub(crate) fn attached(&self) -> Vec<u32> {
        match self {
            Self::Processes(pids) => pids.clone(),
            Self::ProcessTrees(pids) => {
                // The recorder is itself a descendant if it attaches to its shell.
                let family = host::ProcessList::now()
                    .without(|process| process.pid == std::process::id())
                    .descendants(|process| pids.contains(&process.pid));
                family.iter().map(|process| process.pid).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// How user stacks are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// Like `Dwarf` if the sampling rate allows it, else like `FramePointers`.
    Auto,
    /// The kernel follows frame pointers.
    FramePointers,
    /// Call-frame information is applied to a copy of the top of the stack.
    Dwarf,
}

/// Is told the pid and the path of each file whose code a sampled process has mapped, before or
/// during the recording. Counting waits for it.
#[derive(Clone)]
pub struct MappingListener(pub(crate) Arc<Listener>);

type Listener = dyn Fn(u32, &Path) + Send + Sync;

impl MappingListener {
    pub fn new(listener: impl Fn(u32, &Path) + Send + Sync + 'static) -> Self {
        Self(Arc::new(listener))
    }
}

impl std::fmt::Debug for MappingListener {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("MappingListener")
    }
}

#[derive(Debug)]
pub struct Plan {
    /// An event that measures [wall time](profile::Unit::WallTime) must be the timer, and alone.
    pub events: Vec<Choice>,
    /// It adds two events to those that are sampled, and needs `unwind`.
    pub trace: Option<Trace>,
    /// `None` records no callers.
    pub unwind: Option<Unwind>,
    /// Whether samples without callers should still tell which Java method is interpreted.
    pub expects_jvm: bool,
    pub separate_thread: bool,
    pub separate_cpu: bool,
    pub filing: Filing,
    pub mapping_listener: Option<MappingListener>,
    /// Whether the default timer's count may be chosen to suit the run.
    pub adapt_count: bool,
    /// The most samples that the default event takes in a second on a busy CPU.
    pub default_hz: Option<f64>,
    pub append: bool,
    /// Whether the session is closed from time to time. It cannot go with `append`.
    pub rotation: Option<Rotation>,
    /// Whether to write OProfile's sample tree too.
    pub classic: bool,
    /// The name of the log in `samples`.
    pub log: &'static str,
    /// What is being profiled, for people to read.
    pub subject: String,
    /// Names the processes that the user may expect in the profile, but are left out.
    pub not_profiled: Option<String>,
}

impl Plan {
    /// The events as a profile describes them.
    pub fn profile_events(&self) -> Vec<profile::Event> {
        let sampled = self.events.iter().map(|choice| choice.event.clone());
        sampled.chain(self.call_events()).collect()
    }

    /// The events of tracing, if there is any.
    pub(crate) fn call_events(&self) -> Vec<profile::Event> {
        let first = self.events.first().filter(|_| self.trace.is_some());
        first.map_or_else(Vec::new, |first| Trace::events(&first.event.cpu).into())
    }

    /// A flat profile of `events` at their own counts, in a new session.
    pub fn new(events: Vec<Choice>) -> Self {
        Self {
            events,
            trace: None,
            unwind: None,
            expects_jvm: false,
            separate_thread: false,
            separate_cpu: false,
            filing: Filing::default(),
            mapping_listener: None,
            adapt_count: false,
            default_hz: None,
            append: false,
            rotation: None,
            classic: true,
            log: "operf.log",
            subject: String::new(),
            not_profiled: None,
        }
    }
}
