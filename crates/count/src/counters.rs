//! The counters of a run mode, which follow CPUs that come online.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use host::Process;
use perf::{CounterScope, Counters, CpuWatch, EventSet, Reading};
use profile::Notice;

use crate::{Error, Result, RunMode};

/// Readings by CPU or thread if those are kept apart, and then by event.
pub type Readings = BTreeMap<(Option<u32>, usize), Reading>;

pub struct AllCounters {
    mode: RunMode,
    events: EventSet,
    open: Vec<Counters>,
    /// What each CPU had counted before it last came back online, by event.
    closed: BTreeMap<(u32, usize), Reading>,
    /// There is none for tasks, whose counters go with them to any CPU.
    cpus: Option<CpuWatch>,
}

impl AllCounters {
    /// `child` is the forked command. Tasks that do not exist are left out, and told of.
    pub fn open(
        mode: &RunMode,
        child: Option<u32>,
        events: EventSet,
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
        Ok(Self {
            open: open(mode, child, &cpus, &events, tell)?,
            cpus: match mode {
                RunMode::Cpus(_) => watch.map(CpuWatch::without_new_cpus),
                _ => watch,
            },
            mode: mode.clone(),
            events,
            closed: BTreeMap::new(),
        })
    }

    pub(crate) fn scopes(&self) -> impl Iterator<Item = CounterScope> {
        self.open.iter().map(|counters| counters.subject)
    }

    /// Starts counters that do not wait for a command's exec.
    pub fn start(&self) -> Result<(), perf::Error> {
        self.open.iter().try_for_each(Counters::start)
    }

    /// Counts on the CPUs that have come online, and says how soon to look again.
    pub(crate) fn follow_cpus(&mut self) -> Option<Duration> {
        self.cpus.as_mut()?.follow(|cpu| {
            let new = on_cpu(&self.mode, cpu, &self.events)?;
            new.start()?;
            for old in self.open.extract_if(.., |old| old.subject == new.subject) {
                for (event, reading) in old.read()?.into_iter().enumerate() {
                    add(self.closed.entry((cpu, event)).or_default(), reading);
                }
            }
            self.open.push(new);
            Ok(())
        });
        Some(CpuWatch::INTERVAL)
    }

    pub(crate) fn read(&self, keeps_apart: bool) -> Result<Readings> {
        let mut sums = Readings::new();
        let mut enter = |id, event, reading| {
            add(
                sums.entry((keeps_apart.then_some(id), event)).or_default(),
                reading,
            );
        };
        for (&(cpu, event), &reading) in &self.closed {
            enter(cpu, event, reading);
        }
        for counters in &self.open {
            for (event, reading) in counters.read()?.into_iter().enumerate() {
                enter(counters.subject.id(), event, reading);
            }
        }
        Ok(sums)
    }

    /// Says which CPUs were missed.
    pub fn warnings(&self) -> Vec<Notice> {
        Vec::from_iter(self.cpus.iter().flat_map(|cpus| cpus.warnings("counted")))
    }
}

fn add(sum: &mut Reading, more: Reading) {
    *sum = [*sum, more].into_iter().sum();
}

fn on_cpu(mode: &RunMode, cpu: u32, events: &EventSet) -> Result<Counters, perf::Error> {
    match mode {
        RunMode::Cgroup(cgroup) => Counters::open_in_cgroup(cgroup, cpu, events),
        _ => Counters::open_set(CounterScope::Cpu(cpu), events),
    }
}

fn open(
    mode: &RunMode,
    child: Option<u32>,
    cpus: &[u32],
    events: &EventSet,
    tell: impl Fn(Notice),
) -> Result<Vec<Counters>> {
    let each = |ids: &[u32], scope: fn(u32) -> CounterScope| {
        let open = |&id| Counters::open_set(scope(id), events).map(|counters| vec![counters]);
        Vec::from_iter(ids.iter().map(open))
    };
    let attempts = match mode {
        RunMode::Command(_) => each(child.as_slice(), CounterScope::Child),
        RunMode::Threads(tids) => each(tids, CounterScope::Thread),
        RunMode::System | RunMode::Cpus(_) | RunMode::Cgroup(_) => {
            vec![cpus.iter().map(|&cpu| on_cpu(mode, cpu, events)).collect()]
        }
        RunMode::Processes(ids) => {
            host::check_proc_shows_others().map_err(|error| Error::Refused(error.into()))?;
            // Two ids of one process must not count it twice.
            let owner = |&id| Process::owning(id).map_or(id, |process| process.pid);
            let pids = BTreeSet::from_iter(ids.iter().map(owner)).into_iter();
            pids.map(|pid| Counters::open_set_in_process(pid, events))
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
