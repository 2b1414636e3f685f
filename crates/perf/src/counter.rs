//! Counting events without sampling them.

mod cpu_time;
mod split;

use events::Encoding;

pub use self::split::{AccountedTimes, RowAccounts, WATCH_INTERVAL};
use crate::descriptor::Descriptor;
use crate::{Error, Process, Reading, attributes};

const ATTACH_TRIES: usize = 10;

/// The tasks or the CPU whose events a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CounterScope {
    /// A child process from its exec on, with the threads and processes that it starts.
    Child(u32),
    /// A running thread, with the threads and processes that it starts from now on.
    Family(u32),
    /// One thread alone.
    Thread(u32),
    /// Whatever runs on one CPU.
    Cpu(u32),
}

// Programs that were written against earlier releases use this name.
#[doc(hidden)]
pub use CounterScope as Subject;

impl CounterScope {
    /// The number of the task or the CPU.
    pub fn id(self) -> u32 {
        let (Self::Child(id) | Self::Family(id) | Self::Thread(id) | Self::Cpu(id)) = self;
        id
    }
}

/// The counters of several events in one scope.
#[derive(Debug)]
pub struct Counters {
    pub subject: CounterScope,
    /// For each event, a descriptor for each PMU that has it.
    events: Vec<Vec<Descriptor>>,
}

impl Counters {
    /// Opens `events` on `subject`. They count from [`start`](Self::start), or from a child's exec.
    pub fn open(subject: CounterScope, events: &[Vec<Encoding>]) -> Result<Self, Error> {
        let (task, cpu) = match subject {
            CounterScope::Child(id) | CounterScope::Family(id) | CounterScope::Thread(id) => {
                (Some(id), None)
            }
            CounterScope::Cpu(cpu) => (None, Some(cpu)),
        };
        let applies = |encoding: &&Encoding| cpu.is_none_or(|cpu| encoding.exists_on(cpu));
        let open = |encoding| {
            let mut attr = attributes::counting(encoding);
            attr.set_inherit(
                matches!(subject, CounterScope::Child(_) | CounterScope::Family(_)).into(),
            );
            attr.set_enable_on_exec(matches!(subject, CounterScope::Child(_)).into());
            Descriptor::open(attr, task, cpu).map_err(|error| match task {
                Some(id) if error.is_task_gone() => Error::NoProcess(id),
                _ => error,
            })
        };
        let events = events
            .iter()
            .map(|event| event.iter().filter(applies).map(open).collect());
        Ok(Self {
            subject,
            events: events.collect::<Result<_, _>>()?,
        })
    }

    /// Opens every thread of a process. A thread born meanwhile may or may not have inherited
    /// the counters, so the whole is tried again; it is never opened as well, and counted twice.
    pub fn open_process(pid: u32, events: &[Vec<Encoding>]) -> Result<Vec<Self>, Error> {
        let mut opened = Vec::new();
        for _ in 0..ATTACH_TRIES {
            opened.clear();
            let threads = Process::threads_of(pid);
            for &tid in &threads {
                match Self::open(CounterScope::Family(tid), events) {
                    Err(Error::NoProcess(_)) => {}
                    counters => opened.push(counters?),
                }
            }
            if Process::threads_of(pid)
                .iter()
                .all(|tid| threads.binary_search(tid).is_ok())
            {
                break;
            }
        }
        if opened.is_empty() {
            Err(Error::NoProcess(pid))
        } else {
            Ok(opened)
        }
    }

    pub fn start(&self) -> Result<(), Error> {
        self.events
            .iter()
            .flatten()
            .try_for_each(|descriptor| descriptor.switch(true))
    }

    /// Reads the counters, and gives one reading for each event.
    pub fn read(&self) -> Result<Vec<Reading>, Error> {
        let read = |pmus: &Vec<Descriptor>| {
            let parts = pmus
                .iter()
                .map(Descriptor::read)
                .collect::<Result<Vec<_>, _>>()?;
            // On a hybrid CPU each core type is enabled all the time, and runs part of it.
            let enabled = parts.iter().map(|part| part.enabled).max().unwrap_or(0);
            let sum: Reading = parts.into_iter().sum();
            Ok(Reading {
                enabled,
                running: sum.running.min(enabled),
                ..sum
            })
        };
        self.events.iter().map(read).collect()
    }
}
