//! Notices the processes that the kernel stops measuring, and keeps their time from `/proc`.
//!
//! When a process starts a program that is set-user-id or that it may not read, the kernel takes its
//! events away. The records show that as an exit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use decode::{Aggregator, Escaped};
use host::{Process, ProcessList};
use profile::{Notice, Unit};

use crate::setup::SampledEvent;

const MOST_NAMED: usize = 5;
/// After reading `/proc`, wait so many times as long as that took.
const REST: u32 = 50;
/// Less time than this, or than a 33rd of all, may be a difference between two clocks.
const NOTICEABLE: Duration = Duration::from_millis(20);

/// The CPU time of a process and its descendants.
#[derive(Clone, Copy, Default)]
struct FamilyTime {
    user: Duration,
    all: Duration,
}

struct Family {
    escaped: Escaped,
    process: Process,
    /// The time that has been accounted for.
    time: FamilyTime,
}

#[derive(Default)]
pub(crate) struct Escapes {
    /// The processes whose first thread seemed to exit, each with the time of the record.
    exits: Vec<(u32, u64)>,
    living: Vec<Family>,
    not_before: Option<Instant>,
    /// The first few programs, by name.
    seen: BTreeMap<Arc<str>, Escaped>,
    cpu_time: Duration,
}

impl Escapes {
    pub fn note_exit(&mut self, pid: u32, time: u64) {
        self.exits.push((pid, time));
    }

    pub fn follows_any(&self) -> bool {
        !self.living.is_empty()
    }

    /// Adds what the processes have used since the last call to the `[not sampled]` of `events`.
    /// `aggregator` has settled up to `horizon`, which is `u64::MAX` at the end.
    pub fn look(&mut self, horizon: u64, events: &[SampledEvent], aggregator: &mut Aggregator) {
        for (pid, time) in self.exits.extract_if(.., |&mut (_, time)| time <= horizon) {
            // Its id may have gone to a new process that is recorded.
            let is_recorded = || aggregator.processes().contains(&pid);
            // What a process used before it escaped has been sampled.
            let since = Duration::from_nanos(aggregator.latest().saturating_sub(time));
            self.living
                .extend(Family::find(pid, since).filter(|_| !is_recorded()));
        }
        let began = Instant::now();
        let may_rest = horizon < u64::MAX && !events.is_empty();
        if self.living.is_empty() || may_rest && self.not_before.is_some_and(|then| began < then) {
            return;
        }
        let processes = ProcessList::now();
        for mut family in std::mem::take(&mut self.living) {
            let Some(now) = family.time_in(processes.clone()) else {
                continue;
            };
            let then = std::mem::replace(&mut family.time, now);
            for event in events {
                let new = counts(now, event).saturating_sub(counts(then, event));
                aggregator.count_escaped(&family.escaped, event.id, new);
            }
            if !events.is_empty() {
                self.note(&family.escaped, now.all.saturating_sub(then.all));
            }
            self.living.push(family);
        }
        self.not_before = Some(began + began.elapsed() * REST);
    }

    /// Adds the processes that ended before they were seen. The command must have used `visible`
    /// time, of which the timer `event` has `counted` a part.
    pub fn add_overlooked(
        &mut self,
        visible: Duration,
        counted: Duration,
        event: &SampledEvent,
        aggregator: &mut Aggregator,
    ) {
        let time = visible.saturating_sub(counted + self.cpu_time);
        if time > NOTICEABLE.max(visible / 33) {
            let escaped = match Vec::from_iter(self.seen.values())[..] {
                [only] => only.clone(),
                _ => Escaped::unknown(),
            };
            let family = FamilyTime {
                user: time,
                all: time,
            };
            aggregator.count_escaped(&escaped, event.id, counts(family, event));
            self.note(&escaped, time);
        }
    }

    fn note(&mut self, escaped: &Escaped, time: Duration) {
        self.cpu_time += time;
        if self.seen.len() < MOST_NAMED {
            self.seen.insert(escaped.name.clone(), escaped.clone());
        }
    }

    pub fn notice(&self) -> Option<Notice> {
        self.seen.first_key_value()?;
        let evidence = format!(
            "the kernel stops measuring a process that starts a set-user-id or unreadable program. \
             These were not sampled, and used at least {:.2} s of CPU time: {}.\n",
            self.cpu_time.as_secs_f64(),
            Vec::from_iter(self.seen.keys().map(|name| &**name)).join(", ")
        );
        Some(Notice::warning(evidence).with_cure("Use --system-wide or --cgroup to sample them."))
    }
}

impl Family {
    /// The process `pid`, if it lives on. Its record of an exit was written a time `since` ago.
    fn find(pid: u32, since: Duration) -> Option<Self> {
        if !Process::exists(pid) || Process::is_exiting(pid) {
            return None;
        }
        let process = Process::find(pid).filter(|process| !process.has_ended())?;
        let directory = host::proc_dir(pid)?;
        let name = std::fs::read(directory.join("comm")).ok()?;
        let name = String::from_utf8_lossy(name.trim_ascii_end());
        // Only root may see which program such a process runs.
        let path = directory.join("exe").read_link().ok();
        let time = FamilyTime {
            user: process.user_time.saturating_sub(since),
            all: process.cpu_time().saturating_sub(since),
        };
        Some(Self {
            escaped: Escaped::new(pid, &name, path),
            process,
            time,
        })
    }

    /// `None` once the process has ended. A descendant that becomes an orphan takes nothing away.
    fn time_in(&self, processes: ProcessList) -> Option<FamilyTime> {
        let id = |process: &Process| (process.pid, process.started);
        let family = processes.descendants(|process| id(process) == id(&self.process));
        (!family.is_empty()).then(|| FamilyTime {
            user: self
                .time
                .user
                .max(family.iter().map(|member| member.user_time).sum()),
            all: self
                .time
                .all
                .max(family.iter().map(Process::cpu_time).sum()),
        })
    }
}

/// The counts that `time` is worth, if `sampled` measures CPU time or cycles.
fn counts(time: FamilyTime, sampled: &SampledEvent) -> u64 {
    let event = &sampled.choice.event;
    let time = match (event.excludes_kernel, event.excludes_user) {
        (true, _) => time.user,
        (_, true) => time.all.saturating_sub(time.user),
        _ => time.all,
    };
    let hz = sampled
        .choice
        .nominal_hz()
        .filter(|_| event.unit != Unit::WallTime);
    (time.as_secs_f64() * hz.unwrap_or(0.0)) as u64
}
