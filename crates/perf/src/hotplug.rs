//! Notices CPUs that come online during a run, as `cpuplugd` on s390x and DLPAR on POWER make them
//! do just when load begins.
//!
//! An event that writes to a ring is tied to one CPU, so a new CPU has none. A task's event outlasts
//! its CPU's time offline. A CPU's own event does not: it silently stays off for good.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use crate::descriptor::Descriptor;
use crate::{Error, Features, Reading};
use host::{ONLINE_CPUS_FILE, parse_cpu_list, possible_cpus};
use profile::Notice;

/// A CPU is listed as online a moment before it takes events, so a failure is not final at once.
const TRIES: u32 = 5;

#[derive(Debug)]
pub struct CpuWatch {
    /// The CPUs that have events, each with a sentinel if those are the CPU's own.
    watched: BTreeMap<u32, Option<Sentinel>>,
    events_are_the_cpus: bool,
    only: Option<Vec<u32>>,
    looked: Instant,
    /// When the look before the last one was, if the last one read the sentinels.
    in_doubt_since: Option<Instant>,
    online: KernelValue,
    /// The number of changes of devices since boot, and what it was at the last look.
    uevents: (KernelValue, Option<String>),
    /// Whether no CPU can come that lacks events.
    is_complete: bool,
    failed: BTreeMap<u32, Failed>,
    followed: BTreeSet<u32>,
    /// No CPU that was followed had been online for longer than this.
    longest_delay: Duration,
}

#[derive(Debug)]
struct Failed {
    since: Instant,
    tries: u32,
    cause: String,
}

impl CpuWatch {
    /// How often [`follow`](Self::follow) should be called.
    pub const INTERVAL: Duration = Duration::from_millis(100);

    /// For tasks that have events on `cpus`.
    pub fn for_tasks(cpus: &[u32]) -> Self {
        Self {
            watched: cpus.iter().map(|&cpu| (cpu, None)).collect(),
            events_are_the_cpus: false,
            only: None,
            looked: Instant::now(),
            in_doubt_since: None,
            online: KernelValue::new(ONLINE_CPUS_FILE),
            uevents: (KernelValue::new("/sys/kernel/uevent_seqnum"), None),
            is_complete: possible_cpus().is_some_and(|all| all.iter().all(|c| cpus.contains(c))),
            failed: BTreeMap::new(),
            followed: BTreeSet::new(),
            longest_delay: Duration::ZERO,
        }
    }

    /// For `cpus` that are about to get events of their own.
    pub fn for_cpus(cpus: &[u32]) -> Result<Self, Error> {
        let watched = cpus
            .iter()
            .map(|&cpu| Ok((cpu, Some(Sentinel::open(cpu)?))));
        let mut watch = Self::for_tasks(&[]);
        watch.have_devices_changed();
        watch.watched = watched.collect::<Result<_, Error>>()?;
        watch.events_are_the_cpus = true;
        Ok(watch)
    }

    /// Follows the first CPUs when they come back, and no others.
    pub fn without_new_cpus(mut self) -> Self {
        self.only = Some(self.watched.keys().copied().collect());
        self
    }

    /// Says that nothing has been missed so far, since nothing is being measured.
    pub fn rest(&mut self) {
        self.looked = Instant::now();
        self.in_doubt_since = self.in_doubt_since.and(Some(self.looked));
    }

    /// Calls `open` for each CPU that is online and lacks events.
    pub fn follow(&mut self, open: impl FnMut(u32) -> Result<(), Error>) {
        if !self.is_complete
            && self.looked.elapsed() >= Self::INTERVAL / 2
            && let Some(online) = self
                .online
                .read()
                .and_then(|list| parse_cpu_list(list.trim()))
        {
            self.follow_on(&online, open);
        }
    }

    fn follow_on(&mut self, online: &[u32], mut open: impl FnMut(u32) -> Result<(), Error>) {
        let mut unseen_since = std::mem::replace(&mut self.looked, Instant::now());
        if self.events_are_the_cpus {
            unseen_since = self.forget_stopped(online, unseen_since);
        }
        for &cpu in online {
            let failed = self.failed.get(&cpu);
            let (since, tries) = failed.map_or((unseen_since, 0), |f| (f.since, f.tries));
            let is_wanted = self.only.as_ref().is_none_or(|only| only.contains(&cpu));
            if self.watched.contains_key(&cpu) || !is_wanted || tries == TRIES {
                continue;
            }
            let sentinel = self
                .events_are_the_cpus
                .then(|| Sentinel::open(cpu))
                .transpose();
            match sentinel.and_then(|sentinel| open(cpu).map(|()| sentinel)) {
                Ok(sentinel) => {
                    self.watched.insert(cpu, sentinel);
                    self.failed.remove(&cpu);
                    self.followed.insert(cpu);
                    self.longest_delay = self.longest_delay.max(since.elapsed());
                }
                Err(error) => {
                    let (tries, cause) = (tries + 1, error.to_string());
                    self.failed.insert(
                        cpu,
                        Failed {
                            since,
                            tries,
                            cause,
                        },
                    );
                }
            }
        }
    }

    /// Forgets the CPUs whose events have stopped, and says since when they may have been online.
    fn forget_stopped(&mut self, online: &[u32], last_look: Instant) -> Instant {
        self.watched
            .retain(|cpu, _| online.binary_search(cpu).is_ok());
        // A CPU may have gone and come back between two looks. Reading its sentinel interrupts it,
        // so that is done only if some device has changed, and once more at the next look.
        let has_changed = self.have_devices_changed();
        let doubt = std::mem::replace(&mut self.in_doubt_since, has_changed.then_some(last_look));
        let before = self.watched.len();
        if has_changed || doubt.is_some() {
            self.watched
                .retain(|_, sentinel| sentinel.iter_mut().all(Sentinel::has_run));
        }
        doubt
            .filter(|_| self.watched.len() < before)
            .unwrap_or(last_look)
    }

    fn have_devices_changed(&mut self) -> bool {
        let (counter, last) = &mut self.uevents;
        std::mem::replace(last, counter.read()) != *last
    }

    /// What the user should know at the end about CPUs that were not `measured` all along.
    pub fn warnings(&self, measured: &str) -> Vec<Notice> {
        let followed = self.followed.first().map(|_| {
            Notice::note(format!(
                "CPUs came online during the run, and were {measured} from at most {:.1} s \
                 later: {}.",
                (self.longest_delay.as_secs_f64() * 10.0).ceil() / 10.0,
                list(&self.followed)
            ))
        });
        let failed = self.failed.values().next().map(|Failed { cause, .. }| {
            Notice::warning(format!(
                "CPUs came online during the run, and were not {measured}: {}.\n{cause}",
                list(self.failed.keys())
            ))
        });
        followed.into_iter().chain(failed).collect()
    }
}

fn list<'a>(cpus: impl IntoIterator<Item = &'a u32>) -> String {
    Vec::from_iter(cpus.into_iter().map(u32::to_string)).join(",")
}

/// A file in `/sys` that is read often. Opening it costs several times as much as reading it.
#[derive(Debug)]
struct KernelValue {
    path: &'static str,
    file: Option<File>,
}

impl KernelValue {
    fn new(path: &'static str) -> Self {
        Self { path, file: None }
    }

    fn read(&mut self) -> Option<String> {
        self.file = self.file.take().or_else(|| File::open(self.path).ok());
        let mut page = vec![0; rustix::param::page_size()];
        let size = self.file.as_ref()?.read_at(&mut page, 0).ok()?;
        Some(String::from_utf8_lossy(&page[..size]).into_owned())
    }
}

/// A silent event of a CPU, whose clock stops when the CPU's events are turned off.
#[derive(Debug)]
struct Sentinel {
    event: Descriptor,
    last: Option<Reading>,
}

impl Sentinel {
    fn open(cpu: u32) -> Result<Self, Error> {
        let event = Descriptor::open(Features::default().silent(), None, Some(cpu))?;
        event.switch(true)?;
        Ok(Self { event, last: None })
    }

    /// Whether its clock has moved since the last call.
    fn has_run(&mut self) -> bool {
        std::mem::replace(&mut self.last, self.event.read().ok()) != self.last
    }
}

#[cfg(test)]
mod tests {
    use test_support::{is_root, need, need_perf_events};

    use super::*;
    use host::online_cpus;

    fn opened(watch: &mut CpuWatch, online: &[u32]) -> Vec<u32> {
        let mut opened = Vec::new();
        watch.follow_on(online, |cpu| {
            opened.push(cpu);
            Ok(())
        });
        opened
    }

    #[test]
    fn tasks_get_events_on_each_new_cpu_once() {
        let mut watch = CpuWatch::for_tasks(&[0, 1]);
        assert_eq!(opened(&mut watch, &[0]), []);
        assert!(watch.warnings("sampled").is_empty());
        assert_eq!(opened(&mut watch, &[0, 1, 4, 5]), [4, 5]);
        assert_eq!(opened(&mut watch, &[0, 1, 4, 5]), []);
        assert!(
            watch.warnings("sampled")[0]
                .to_string()
                .ends_with("later: 4,5.")
        );
        assert_eq!(
            opened(&mut CpuWatch::for_tasks(&[0]).without_new_cpus(), &[0, 1]),
            []
        );
    }

    #[test]
    fn a_cpu_is_tried_a_few_times_and_then_told_of() {
        let (mut watch, mut tries) = (CpuWatch::for_tasks(&[0]), [0; 3]);
        for _ in 0..2 * TRIES {
            watch.follow_on(&[0, 1, 2], |cpu| {
                tries[cpu as usize] += 1;
                (cpu == 1 && tries[1] > 1)
                    .then_some(())
                    .ok_or(host::Error::NoProcess(7).into())
            });
        }
        assert_eq!(tries, [0, 2, TRIES]);
        let warnings = watch.warnings("sampled");
        assert!(
            warnings[0].to_string().ends_with("later: 1.")
                && warnings[1].to_string().contains("not sampled: 2.\nUnable")
        );
    }

    #[test]
    fn a_cpus_own_events_are_opened_again_once_they_have_been_turned_off() {
        if !need_perf_events() || !need("root", is_root()) {
            return;
        }
        let cpus = &online_cpus().unwrap()[..1];
        let mut watch = CpuWatch::for_cpus(cpus).unwrap();
        let after_a_uevent = |watch: &mut CpuWatch| {
            watch.uevents.1 = Some(String::new());
            let at_once = opened(watch, cpus);
            std::thread::sleep(CpuWatch::INTERVAL);
            [at_once, opened(watch, cpus)].concat()
        };
        assert_eq!(after_a_uevent(&mut watch), []);
        watch.watched[&cpus[0]]
            .as_ref()
            .unwrap()
            .event
            .switch(false)
            .unwrap();
        assert_eq!(after_a_uevent(&mut watch), cpus);
        assert_eq!(opened(&mut watch, &[]), []);
        assert_eq!(opened(&mut watch, cpus), cpus);
    }
}
