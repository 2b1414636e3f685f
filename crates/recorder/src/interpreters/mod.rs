//! Follows the interpreters among the recorded processes, and has their frames read.
//!
//! Nothing is opened or started until there is an interpreter, and only interpreters get the timers
//! that wake the readers.

mod blocked;
mod copier;
mod credit;
mod pace;
mod proof;
mod reader;
mod readers;
mod sources;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::{Arc, Mutex};

use decode::{Change, ReadScope, Reads, ThreadId};
use events::Encoding;
use perf::Features;
use profile::Notice;
use runtimes::{Frames, Instance, Placement, ProcessMemory, without_functions};

pub(crate) use self::blocked::BlockedReader;
use self::credit::Yield;
use self::pace::{Pace, READS_AT_ONE_PERIOD};
use self::proof::{Failure, Tick};
use self::readers::{Readers, Timers};
use self::sources::Sources;
use crate::Scope;
use crate::mutex::lock;
use crate::setup::Setup;

/// A read delays the program by some tens of microseconds.
const MOST_READS_A_SECOND: f64 = 1000.0;
/// The user is told if so few of at least so many reads have a language's frames.
const FEW_NAMED: f64 = 0.9;
const READS_TO_JUDGE: u64 = 100;
/// A process is remembered for so many nanoseconds after its end, for the samples that still wait.
const KEPT_AFTER_END: u64 = 2_000_000_000;

/// What a record says of a process.
enum News {
    Mapped(Program),
    Forked { parent: ThreadId },
    Exec,
    Exit,
    Renamed,
    Waited,
    Ticked(Tick),
}

#[derive(Clone, PartialEq, Eq)]
struct Program {
    language: &'static str,
    /// The error is why this build cannot be read.
    placement: Result<Arc<Placement>, String>,
}

#[derive(Default)]
struct ReadCounts {
    all: u64,
    /// The reads for which no proved one stands.
    unproved: u64,
}

struct Interpreter {
    program: Program,
    /// The time of the news that made it known. Older news is of the program before.
    since: u64,
    timers: Option<Arc<Timers>>,
    /// Whether opening timers has yet to be tried.
    is_waiting: bool,
}

/// How the recording wants its interpreters read.
struct Wishes {
    /// `None` if no event measures time.
    like: Option<Encoding>,
    features: Features,
    has_callers: bool,
    period: u64,
    /// On whole CPUs most processes are idle, or outside the cgroup, and need no timers.
    waits_for_samples: bool,
    scope: ReadScope,
}

pub(crate) struct Interpreters {
    wishes: Wishes,
    sources: Sources,
    news: Vec<(u64, ThreadId, News)>,
    processes: HashMap<u32, Interpreter>,
    /// The processes that are no interpreters any more, with the time since when.
    ended: HashMap<u32, u64>,
    /// The error is why there can be none.
    readers: Option<Result<Readers, String>>,
    is_sampling: bool,
    /// Each language and reason for which frames are missing, with the first process that it held for.
    failures: BTreeMap<(&'static str, String), u32>,
    /// By language.
    reads: BTreeMap<&'static str, ReadCounts>,
}

/// The counting thread does the work, and the recording's owner pauses it and asks for notices.
pub(crate) type SharedInterpreters = Arc<Mutex<Interpreters>>;

impl Interpreters {
    pub fn new(setup: &Setup) -> Self {
        // Time says nothing of where another event, such as a cache miss, has happened.
        let timed = || {
            setup
                .events
                .iter()
                .filter_map(|event| Some((event, event.choice.nominal_hz()?)))
        };
        let hz = timed().map(|(_, hz)| hz).fold(f64::MIN_POSITIVE, f64::max);
        let reads_a_second = hz.min(MOST_READS_A_SECOND);
        let like = timed().find_map(|(event, _)| event.choice.encodings.first().cloned());
        let modes = |encoding: &Encoding| (encoding.exclude_kernel, encoding.exclude_user);
        let alike = timed().filter(|(event, _)| {
            event.choice.encodings.first().map(modes) == like.as_ref().map(modes)
        });
        let scope = ReadScope {
            roles: alike.map(|(event, _)| event.role).collect(),
            cpus: Vec::new(),
            most_samples: (64.0 * hz / reads_a_second) as u32,
        };
        Self {
            wishes: Wishes {
                like,
                features: setup.features,
                has_callers: setup.stacks.has_callers(),
                period: (1e9 / reads_a_second).min(1e12) as u64,
                waits_for_samples: setup.scope.is_per_cpu(),
                scope,
            },
            sources: Sources::default(),
            news: Vec::new(),
            processes: HashMap::new(),
            ended: HashMap::new(),
            readers: None,
            is_sampling: matches!(setup.scope, Scope::Child { from_exec, .. } if from_exec),
            failures: BTreeMap::new(),
            reads: BTreeMap::new(),
        }
    }

    /// Notes that the process `pid` has mapped `runtime`.
    pub fn mapped(&mut self, time: u64, pid: u32, runtime: Instance) {
        if let Frames::OnHeap(placement) = runtime.frames {
            let language = runtime.language;
            let news = News::Mapped(Program {
                language,
                placement,
            });
            self.news.push((time, ThreadId::main(pid), news));
        }
    }

    /// Whether no recorded process has an interpreter.
    pub fn are_absent(&self) -> bool {
        self.processes.is_empty()
    }

    pub fn change(&mut self, time: u64, thread: ThreadId, change: &Change) {
        let news = match *change {
            Change::Fork { parent } => News::Forked { parent },
            Change::Exec { .. } => News::Exec,
            Change::Exit => News::Exit,
            Change::Name { .. } => News::Renamed,
            _ => return,
        };
        self.news.push((time, thread, news));
    }

    /// Acts on the changes so far, and adds the new reads to `reads`. This must come before the
    /// samples of the same time are counted.
    pub fn update(&mut self, now: u64, reads: &mut Reads) {
        self.tidy(now, reads);
        if let Some(Ok(readers)) = &mut self.readers {
            let (ticks, waits) = readers.collect();
            let ticked = |tick: Tick| (tick.time, tick.thread, News::Ticked(tick));
            self.news.extend(ticks.into_iter().map(ticked));
            let waited = |(time, thread)| (time, thread, News::Waited);
            self.news.extend(waits.into_iter().map(waited));
        }
        let mut news = std::mem::take(&mut self.news);
        let is_of_interpreter = |news: &News| matches!(news, News::Mapped(_) | News::Ticked(_));
        if self.processes.is_empty() && !news.iter().any(|(.., news)| is_of_interpreter(news)) {
            return;
        }
        news.sort_by_key(|&(time, ..)| time);
        for (time, thread, news) in news {
            // The readers' rings are drained later than those that tell of a thread's birth.
            if matches!(news, News::Ticked(_)) && time > now && !self.knows(thread) {
                self.news.push((time, thread, news));
            } else {
                self.apply(time, thread, news, reads);
            }
        }
        self.adjust_paces(reads);
        let is_due = |pid| !self.wishes.waits_for_samples || reads.has_been_sampled(pid);
        let waiting = self
            .processes
            .iter()
            .filter(|&(&pid, process)| process.is_waiting && is_due(pid));
        let waiting = waiting.map(|(&pid, process)| (pid, process.program.language));
        for (pid, language) in Vec::from_iter(waiting) {
            if let Err(reason) = self.attach(pid, 1, reads) {
                self.failures.entry((language, reason)).or_insert(pid);
            }
        }
    }

    fn apply(&mut self, time: u64, thread: ThreadId, news: News, reads: &mut Reads) {
        let known = self.processes.get(&thread.pid);
        let is_stale = known.is_some_and(|known| time < known.since);
        if let (News::Exec | News::Exit, Some(timers)) = (&news, self.timers_of(thread.pid)) {
            lock(&timers.credit).end(thread.tid);
            lock(&timers.pace).ends += u64::from(matches!(news, News::Exit));
        }
        if let News::Forked { parent } = news
            && let Some(timers) = self.timers_of(parent.pid)
        {
            lock(&timers.credit).begin(thread.tid);
        }
        let (program, timers) = match news {
            News::Ticked(tick) => return self.tick(tick, reads),
            News::Waited | News::Renamed => {
                let Some(timers) = self.timers_of(thread.pid) else {
                    return;
                };
                if matches!(news, News::Waited) {
                    return lock(&timers.credit).wait(thread.tid);
                }
                lock(&timers.credit).rename(thread.tid);
                return reads.end(time, thread.tid);
            }
            News::Exit if !thread.is_main() => return reads.end(time, thread.tid),
            _ if is_stale => return,
            News::Exec | News::Exit => return self.end(time, thread.pid, reads),
            News::Forked { parent } if parent.pid == thread.pid => return,
            News::Forked { parent } => match self.processes.get(&parent.pid) {
                Some(parent) => {
                    let inherited = parent.timers.clone().filter(|timers| timers.opened < time);
                    (parent.program.clone(), inherited)
                }
                None => return self.end(time, thread.pid, reads),
            },
            // The mappings of a process are told again after a loss.
            News::Mapped(program) if known.is_some_and(|known| known.program == program) => {
                return;
            }
            News::Mapped(program) => (program, None),
        };
        if let (Some(Ok(readers)), Ok(placement), Some(_)) =
            (&self.readers, &program.placement, &timers)
        {
            lock(&readers.directory)
                .by_pid
                .insert(thread.pid, placement.clone());
        }
        reads.add_interpreter(thread.pid, timers.is_some());
        let interpreter = Interpreter {
            program,
            since: time,
            is_waiting: timers.is_none(),
            timers,
        };
        self.processes.insert(thread.pid, interpreter);
        self.ended.remove(&thread.pid);
    }

    fn knows(&self, ThreadId { pid, tid }: ThreadId) -> bool {
        self.timers_of(pid).is_some_and(|timers| {
            lock(&timers.credit).reads_of(tid).is_some() || timers.were_opened_on(tid)
        })
    }

    fn timers_of(&self, pid: u32) -> Option<&Arc<Timers>> {
        self.processes.get(&pid)?.timers.as_ref()
    }

    /// Tells `reads` what stands for the thread from `tick` on.
    fn tick(&mut self, tick: Tick, reads: &mut Reads) {
        let ThreadId { pid, tid } = tick.thread;
        let (mut brought, mut own, mut outcome) = (Yield::Nothing, None, None);
        if let Some(mut attempt) = tick.attempt {
            (self.sources).identify(pid, &mut attempt.read.frames.calls);
            let (result, is_of_user_mode) = (attempt.outcome, attempt.is_of_user_mode);
            let read = Arc::new(attempt.read);
            (own, outcome) = (Some(read.clone()), Some(result));
            brought = match result {
                Err(Failure::Late) if is_of_user_mode => Yield::Late(read),
                _ => Yield::Read {
                    read,
                    is_of_user_mode,
                },
            };
        }
        let standing = match self.timers_of(pid) {
            Some(timers) => {
                let (mut pace, mut credit) = (lock(&timers.pace), lock(&timers.credit));
                pace.ticks += 1;
                pace.is_outgrown |= outcome.is_some()
                    && credit.reads_of(tid) == Some(READS_AT_ONE_PERIOD)
                    && !timers.were_opened_on(tid);
                if let Some(read) = credit.before_first_tick(tid) {
                    let since = tick.time.saturating_sub(pace.mean_period() / 2);
                    reads.add(since, tid, read, None);
                }
                credit.tick(tid, brought)
            }
            None => own,
        };
        let Some(standing) = standing else {
            return reads.end(tick.time, tid);
        };
        if let Some((outcome, process)) = outcome.zip(self.processes.get(&pid)) {
            let counts = self.reads.entry(process.program.language).or_default();
            counts.all += 1;
            counts.unproved += u64::from(outcome.is_err() && standing.frames.calls.is_empty());
        }
        reads.add(tick.time, tid, standing, outcome.and_then(Result::ok));
    }

    /// Gives new timers to the processes whose threads have become much shorter or longer, or have
    /// outgrown the timers that they inherited. One that cannot have them keeps its old ones.
    fn adjust_paces(&mut self, reads: &mut Reads) {
        let (mut judged, mut changes) = (HashMap::new(), Vec::new());
        for (&pid, process) in &self.processes {
            if let Some(timers) = &process.timers {
                let wanted = judged.entry(Arc::as_ptr(timers));
                let wanted = wanted.or_insert_with(|| timers.judge_pace());
                changes.extend(wanted.map(|ticks_per_read| (pid, ticks_per_read)));
            }
        }
        for (pid, ticks_per_read) in changes {
            let _ = self.attach(pid, ticks_per_read, reads);
        }
    }

    /// The process's timers are closed once the children that have inherited them have ended too.
    fn end(&mut self, time: u64, pid: u32, reads: &mut Reads) {
        if self.processes.remove(&pid).is_some() {
            reads.end(time, pid);
            self.ended.insert(pid, time);
            if let Some(Ok(readers)) = &self.readers {
                lock(&readers.directory).by_pid.remove(&pid);
            }
        }
    }

    /// The error is the reason for the user.
    fn attach(&mut self, pid: u32, ticks_per_read: u32, reads: &mut Reads) -> Result<(), String> {
        let Some(process) = self.processes.get_mut(&pid) else {
            return Ok(());
        };
        process.is_waiting = false;
        let placement = process.program.placement.clone()?;
        let wishes = &self.wishes;
        let like = wishes
            .like
            .as_ref()
            .ok_or("that needs the timer or cycles as an event")?;
        let memory = ProcessMemory { tid: pid };
        match memory.gather([(placement.evaluator.start, 1)], &mut [0]) {
            Ok(_) => {}
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err("reading its memory needs the right to trace it, as root has".into());
            }
            // It has ended, or has gone on to another program.
            Err(_) => return Ok(()),
        }
        if memory.thread_record().is_none() && uses_musl(pid) {
            return Err("it runs on musl, whose threads cannot be told apart".into());
        }
        let start = || Readers::start(like, wishes.features, wishes.has_callers);
        let readers = self.readers.get_or_insert_with(start).as_ref()?;
        reads.scope = ReadScope {
            cpus: readers.cpus.clone(),
            ..wishes.scope.clone()
        };
        let timers = readers.attach(pid, &placement, Pace::new(wishes.period, ticks_per_read))?;
        lock(&readers.directory).by_pid.insert(pid, placement);
        (process.timers.insert(Arc::new(timers))).switch(self.is_sampling);
        reads.add_interpreter(pid, true);
        Ok(())
    }

    /// Lets go of what is not needed for the samples after `time`.
    fn tidy(&mut self, time: u64, reads: &mut Reads) {
        let is_old = |_: &u32, ended: &mut u64| ended.saturating_add(KEPT_AFTER_END) < time;
        for (pid, _) in self.ended.extract_if(is_old) {
            reads.remove_interpreter(pid);
        }
    }

    pub fn set_sampling(&mut self, on: bool) {
        self.is_sampling = on;
        let all = self
            .processes
            .values()
            .filter_map(|process| process.timers.as_ref());
        let mut seen = HashSet::new();
        let distinct = all.filter(|timers| seen.insert(Arc::as_ptr(timers)));
        distinct.for_each(|timers| timers.switch(on));
    }

    pub fn notices(&self) -> Vec<Notice> {
        let failures = (self.failures.iter()).map(|((language, reason), &pid)| {
            Notice::note(without_functions(language, pid, reason))
        });
        let late = self.reads.iter().filter_map(|(language, reads)| {
            let share = reads.unproved as f64 / reads.all as f64;
            (reads.all >= READS_TO_JUDGE && share > 1.0 - FEW_NAMED).then(|| {
                let notice = Notice::note(format!(
                    "{:.0}% of {language}'s time is shown without its functions, which could not be read in time.",
                    100.0 * share
                ));
                match rustix::process::geteuid().is_root() {
                    true => notice,
                    false => notice.with_cure("Record as root, or raise ulimit -r to 1."),
                }
            })
        });
        failures.chain(late).collect()
    }
}

fn uses_musl(pid: u32) -> bool {
    let maps = host::proc_dir(pid).and_then(|dir| std::fs::read(dir.join("maps")).ok());
    maps.is_some_and(|maps| String::from_utf8_lossy(&maps).contains("/ld-musl-"))
}
