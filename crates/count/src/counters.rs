//! The counters of a run mode, which follow CPUs that come online and a cgroup that is made again.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use host::Process;
use perf::{CountedEvent, CounterScope, Counters, CpuWatch, Reading};
use profile::Notice;

use crate::error::{Error, Result};
use crate::followed_cgroup::FollowedCgroup;
use crate::mode::RunMode;

/// Names a row of counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RowKey {
    /// The CPU or the thread, if those are kept apart.
    pub id: Option<u32>,
    /// The position of the event.
    pub event: usize,
}

pub(crate) type Readings = BTreeMap<RowKey, Reading>;

pub struct AllCounters {
    events: Vec<CountedEvent>,
    open: Vec<Counters>,
    /// The last readings of the counters that have been replaced, by CPU.
    closed: Readings,
    /// Tasks need no watch: their counters go with them to any CPU.
    cpus: Option<CpuWatch>,
    cgroup: Option<FollowedCgroup>,
}

impl AllCounters {
    /// `child` is the forked command. Tasks that do not exist are left out, and told of.
    pub fn open(
        mode: &RunMode,
        child: Option<u32>,
        events: Vec<CountedEvent>,
        tell: impl Fn(Notice),
    ) -> Result<Self> {
        let cpus = match mode {
            RunMode::System | RunMode::Cgroup(_) => {
                host::online_cpus().map_err(perf::Error::Host)?
            }
            RunMode::Cpus(cpus) => cpus.clone(),
            _ => Vec::new(),
        };
        let watch = (!cpus.is_empty()).then(|| CpuWatch::for_cpus(&cpus));
        let watch = watch.transpose().map_err(Error::Refused)?;
        let cgroup = match mode {
            RunMode::Cgroup(cgroup) => Some(FollowedCgroup::open(cgroup).map_err(Error::Refused)?),
            _ => None,
        };
        let on_cpus = || {
            cpus.iter()
                .map(|&cpu| on_cpu(cgroup.as_ref(), cpu, &events))
                .collect()
        };
        Ok(Self {
            open: open(mode, child, on_cpus, &events, tell)?,
            cpus: match mode {
                RunMode::Cpus(_) => watch.map(CpuWatch::without_new_cpus),
                _ => watch,
            },
            cgroup,
            events,
            closed: BTreeMap::new(),
        })
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = CounterScope> {
        self.open.iter().map(|counters| counters.scope)
    }

    /// Starts counters that do not wait for a command's exec.
    pub fn start(&self) -> Result<(), perf::Error> {
        self.open.iter().try_for_each(Counters::start)
    }

    /// Counts in a cgroup that has been made again and on the CPUs that have come online, and says
    /// how soon to look again.
    pub(crate) fn follow(&mut self) -> Result<Option<Duration>> {
        let (open, closed) = (&mut self.open, &mut self.closed);
        let mut replace = |new: Counters| {
            for old in open.extract_if(.., |old| old.scope == new.scope) {
                add(closed, readings_of(&old)?);
            }
            open.push(new);
            Ok(())
        };
        if let Some(cgroup) = &mut self.cgroup {
            cgroup
                .follow(&self.events)
                .into_iter()
                .try_for_each(&mut replace)?;
        }
        let Some(cpus) = &mut self.cpus else {
            return Ok(None);
        };
        cpus.follow(|cpu| {
            // A removed group takes no counters, and the next group gets them on every CPU.
            if self.cgroup.as_ref().is_some_and(FollowedCgroup::is_absent) {
                return Ok(());
            }
            let new = on_cpu(self.cgroup.as_ref(), cpu, &self.events)?;
            new.start()?;
            replace(new)
        });
        Ok(Some(CpuWatch::INTERVAL))
    }

    /// A descriptor that is readable when [`Results::watch`](crate::Results::watch) is due early.
    pub fn wake_up(&self) -> Option<BorrowedFd<'_>> {
        self.cgroup.as_ref()?.descriptor()
    }

    pub(crate) fn read(&self, keeps_apart: bool) -> Result<Readings> {
        let mut all = Vec::from_iter(self.closed.clone());
        for counters in &self.open {
            all.extend(readings_of(counters)?);
        }
        if !keeps_apart {
            all.iter_mut().for_each(|(key, _)| key.id = None);
        }
        let mut sums = Readings::new();
        add(&mut sums, all);
        Ok(sums)
    }

    /// A warning, if the counters saw clearly less of a command than the CPU time that it `used`.
    pub fn warning_of_uncounted(&self, used: Duration) -> Option<Notice> {
        const NOTICEABLE: Duration = Duration::from_millis(20);
        let readings = self.read(false).ok()?;
        let seen = readings.values().map(|reading| reading.enabled).max()?;
        let missing = used.saturating_sub(Duration::from_nanos(seen));
        (missing > NOTICEABLE.max(used / 33)).then(|| {
            let evidence = format!(
                "at least {:.2} s of the command's CPU time are not in the counts. The kernel stops \
                 counting in a process that starts a set-user-id or unreadable program.\n",
                missing.as_secs_f64()
            );
            Notice::warning(evidence).with_cure("Use --system-wide or --cgroup to count it.")
        })
    }

    /// Whether the event at `position` could not join its group somewhere, and is counted alone.
    pub fn is_outside_group(&self, position: usize) -> bool {
        self.open
            .iter()
            .any(|counters| counters.is_outside_group(position))
    }

    /// Says which CPUs were missed, and whether a new cgroup was.
    pub fn warnings(&self) -> Vec<Notice> {
        let of_cpus = self.cpus.iter().flat_map(|cpus| cpus.warnings("counted"));
        of_cpus
            .chain(self.cgroup.as_ref().and_then(FollowedCgroup::warning))
            .collect()
    }
}

fn readings_of(counters: &Counters) -> Result<Vec<(RowKey, Reading)>, perf::Error> {
    let id = Some(counters.scope.id());
    let keys = (0..).map(|event| RowKey { id, event });
    Ok(keys.zip(counters.read()?).collect())
}

fn add(sums: &mut Readings, more: Vec<(RowKey, Reading)>) {
    for (key, reading) in more {
        let sum = sums.entry(key).or_default();
        *sum = [*sum, reading].into_iter().sum();
    }
}

fn on_cpu(
    cgroup: Option<&FollowedCgroup>,
    cpu: u32,
    events: &[CountedEvent],
) -> Result<Counters, perf::Error> {
    match cgroup {
        Some(cgroup) => cgroup.counters_on(cpu, events),
        None => Counters::open(CounterScope::Cpu(cpu), events),
    }
}

fn open(
    mode: &RunMode,
    child: Option<u32>,
    on_cpus: impl FnOnce() -> Result<Vec<Counters>, perf::Error>,
    events: &[CountedEvent],
    tell: impl Fn(Notice),
) -> Result<Vec<Counters>> {
    let each = |ids: &[u32], scope: fn(u32) -> CounterScope| {
        let open = |&id| Counters::open(scope(id), events).map(|counters| vec![counters]);
        Vec::from_iter(ids.iter().map(open))
    };
    let attempts = match mode {
        RunMode::Command(_) => each(child.as_slice(), CounterScope::Child),
        RunMode::Threads(tids) => each(tids, CounterScope::Thread),
        RunMode::System | RunMode::Cpus(_) | RunMode::Cgroup(_) => vec![on_cpus()],
        RunMode::Processes(ids) => {
            host::check_proc_shows_others().map_err(|error| Error::Refused(error.into()))?;
            // Two ids of one process must not count it twice.
            let owner = |&id| Process::owning(id).map_or(id, |process| process.pid);
            let pids = BTreeSet::from_iter(ids.iter().map(owner)).into_iter();
            pids.map(|pid| Counters::open_process(pid, events))
                .collect()
        }
    };
    let mut opened = Vec::new();
    for attempt in attempts {
        match attempt {
            Ok(counters) => opened.extend(counters),
            Err(perf::Error::Host(missing @ host::Error::NoProcess(_))) => {
                tell(Notice::advice(missing.to_string()))
            }
            Err(error) => return Err(Error::Refused(error)),
        }
    }
    if opened.is_empty() {
        return Err(Error::NoTasks);
    }
    Ok(opened)
}
