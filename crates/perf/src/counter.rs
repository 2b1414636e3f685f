//! Counting events without sampling them.

mod groups;

use std::fs::File;

use events::Encoding;
use host::{Process, online_cpus};
use perf_event_open_sys::bindings::perf_event_attr;

pub use self::groups::CountedEvent;
use self::groups::{OpenEvent, open_events};
use crate::Features;
use crate::descriptor::{Descriptor, Reading};
use crate::error::Error;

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
    pub scope: CounterScope,
    events: Vec<EventCounter>,
}

#[derive(Debug)]
struct EventCounter {
    opened: OpenEvent,
    /// If only some CPUs have the event, a silent event on each of those CPUs. The kernel calls a
    /// task's event enabled on the other CPUs too, which looks like the wait for a shared counter.
    /// The silent events never wait, so they run for just the time that could have been counted.
    clocks: Vec<Descriptor>,
}

impl Counters {
    /// Opens `events` in `scope`. They count from [`start`](Self::start), or from a child's exec.
    pub fn open(scope: CounterScope, events: &[CountedEvent]) -> Result<Self, Error> {
        if let CounterScope::Cpu(cpu) = scope {
            return Self::on_cpu(cpu, events, |attr, leader| {
                Descriptor::open_in_group(attr, (None, Some(cpu)), leader)
            });
        }
        let open = |mut attr: perf_event_attr, cpu, leader: Option<&Descriptor>| {
            attr.set_inherit((!matches!(scope, CounterScope::Thread(_))).into());
            attr.set_enable_on_exec(matches!(scope, CounterScope::Child(_)).into());
            Descriptor::open_in_group(attr, (Some(scope.id()), cpu), leader).map_err(|error| {
                match error.is_task_gone() {
                    true => host::Error::NoProcess(scope.id()).into(),
                    false => error,
                }
            })
        };
        let opened = open_events(events, |_| true, |attr, leader| open(attr, None, leader))?;
        let counters = opened.into_iter().zip(events).map(|(opened, event)| {
            let clock = |cpu| open(Features::default().silent(), Some(cpu), None);
            let clocks = only_cpus_of(&event.encodings)?.into_iter().map(clock);
            let clocks = clocks.collect::<Result<_, _>>()?;
            Ok(EventCounter { opened, clocks })
        });
        Ok(Self {
            scope,
            events: counters.collect::<Result<_, Error>>()?,
        })
    }

    /// Opens `events` on one CPU, for the tasks of the cgroup with this
    /// [`filter`](host::Cgroup::open_filter).
    pub fn open_in_cgroup(filter: &File, cpu: u32, events: &[CountedEvent]) -> Result<Self, Error> {
        Self::on_cpu(cpu, events, |attr, leader| {
            Descriptor::open_in_cgroup(attr, (filter, cpu), leader)
        })
    }

    fn on_cpu(
        cpu: u32,
        events: &[CountedEvent],
        open: impl Fn(perf_event_attr, Option<&Descriptor>) -> Result<Descriptor, Error>,
    ) -> Result<Self, Error> {
        let opened = open_events(events, |pmu| pmu.exists_on(cpu), open)?.into_iter();
        let counter = |opened| EventCounter {
            opened,
            clocks: Vec::new(),
        };
        Ok(Self {
            scope: CounterScope::Cpu(cpu),
            events: opened.map(counter).collect(),
        })
    }

    /// Opens every thread of a process. A thread born meanwhile may or may not have inherited
    /// the counters, and opening it too could count it twice. So all threads are opened anew.
    pub fn open_process(pid: u32, events: &[CountedEvent]) -> Result<Vec<Self>, Error> {
        let mut opened = Vec::new();
        for _ in 0..ATTACH_TRIES {
            opened.clear();
            let threads = Process::threads_of(pid);
            for &tid in &threads {
                match Self::open(CounterScope::Family(tid), events) {
                    Err(Error::Host(host::Error::NoProcess(_))) => {}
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
            Err(host::Error::NoProcess(pid).into())
        } else {
            Ok(opened)
        }
    }

    pub fn start(&self) -> Result<(), Error> {
        let mut all = self
            .events
            .iter()
            .flat_map(|e| e.opened.pmus.iter().chain(&e.clocks));
        all.try_for_each(|descriptor| descriptor.switch(true))
    }

    /// Whether the event at `position` could not join its group, and is counted alone.
    pub fn is_outside_group(&self, position: usize) -> bool {
        self.events[position].opened.is_outside_group
    }

    /// Reads the counters, and gives one reading for each event.
    pub fn read(&self) -> Result<Vec<Reading>, Error> {
        let read = |all: &[Descriptor]| -> Result<Vec<_>, _> {
            all.iter().map(Descriptor::read).collect()
        };
        // The clocks are started last and read first, so that they show no wait where none was.
        let event =
            |event: &EventCounter| Ok(combine(&read(&event.clocks)?, &read(&event.opened.pmus)?));
        self.events.iter().map(event).collect()
    }
}

/// The CPUs that have an event, if there are others that lack it.
fn only_cpus_of(pmus: &[Encoding]) -> Result<Vec<u32>, Error> {
    if pmus.iter().any(|pmu| pmu.cpus.is_none()) {
        return Ok(Vec::new());
    }
    let has_event = |&cpu: &u32| pmus.iter().any(|pmu| pmu.exists_on(cpu));
    let (with, without): (Vec<_>, Vec<_>) = online_cpus()?.into_iter().partition(has_event);
    Ok(if without.is_empty() { Vec::new() } else { with })
}

/// One event's reading, from the readings of its descriptors.
fn combine(clocks: &[Reading], pmus: &[Reading]) -> Reading {
    let enabled = match clocks {
        // On a hybrid CPU each core type is enabled all the time, and runs part of it.
        [] => pmus.iter().map(|pmu| pmu.enabled).max().unwrap_or(0),
        _ => clocks.iter().map(|clock| clock.running).sum(),
    };
    let sum: Reading = pmus.iter().copied().sum();
    Reading {
        enabled,
        running: sum.running.min(enabled),
        ..sum
    }
}

#[cfg(test)]
mod tests {
    use rustix::thread::{CpuSet, gettid, sched_getaffinity, sched_setaffinity};
    use test_support::{need, need_perf_events};

    use super::*;

    #[test]
    fn only_the_wait_for_a_counter_is_time_that_was_not_counted() {
        let ran = |running| Reading {
            enabled: 1000,
            running,
            ..Reading::default()
        };
        let times = |sum: Reading| (sum.running, sum.enabled);
        assert_eq!(times(combine(&[], &[ran(50), ran(950)])), (1000, 1000));
        assert_eq!(times(combine(&[ran(20), ran(30)], &[ran(50)])), (50, 50));
        assert_eq!(times(combine(&[ran(20), ran(30)], &[ran(25)])), (25, 50));
    }

    #[test]
    fn an_event_is_not_enabled_while_its_task_is_on_a_core_that_lacks_it() {
        let allowed = sched_getaffinity(None).unwrap();
        let mut cpus = online_cpus().unwrap();
        cpus.retain(|&cpu| allowed.is_set(cpu as usize));
        if !need_perf_events() || !need("two CPUs", cpus.len() >= 2) {
            return;
        }
        let clock = |cpus| CountedEvent {
            joins_previous: false,
            encodings: vec![Encoding {
                pmu: perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE,
                exclude_kernel: true,
                cpus,
                ..Encoding::default()
            }],
        };
        let this = CounterScope::Thread(gettid().as_raw_pid().cast_unsigned());
        let counters = Counters::open(this, &[clock(None), clock(Some(vec![cpus[0]]))]).unwrap();
        counters.start().unwrap();
        for (cpu, until) in [(cpus[0], 20_000_000), (cpus[1], 100_000_000)] {
            let mut only = CpuSet::new();
            only.set(cpu as usize);
            sched_setaffinity(None, &only).unwrap();
            while counters.read().unwrap()[0].enabled < until {}
        }
        let enabled = counters.read().unwrap()[1].enabled;
        assert!((10_000_000..60_000_000).contains(&enabled), "{enabled}");
    }
}
