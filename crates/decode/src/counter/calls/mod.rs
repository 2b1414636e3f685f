//! Counts and times traced calls, from samples that come in the order of their times.
//!
//! Each entry and each return gives a small sample. A stack is a further sample of the same
//! tracepoint, just before or after that of the entry. A call counts when it ends, and if its return
//! is not seen it has no time.

mod descriptors;
mod functions;
mod ledger;
mod system;
mod totals;

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use profile::{Context, EventId, StackId, Unit};

use self::descriptors::Descriptors;
pub(crate) use self::descriptors::Opening;
use self::functions::OpenFunctions;
use self::ledger::{Call, Callee, Caller, Ledger, SampledStack};
use self::system::OpenSystemCall;
use self::totals::ProbeHit;
pub use self::totals::ProbeTotals;
use super::attribution::{Attributor, app_id};
use super::ticks::from_user_space;
use crate::HashMap;
use crate::batch::Batch;
use crate::change::{Change, ThreadId};
use crate::config::Config;
use crate::frames::KERNEL;
use crate::labels::Circumstances;
use crate::origin::Origin;
use crate::probe_sites::{CallFrame, ProbeSites};
use crate::sample::{Role, Sample};
use crate::stack::StackWalker;
use crate::system_calls::{Number, SystemCall, SystemCalls};
use crate::tasks::{App, Process};
use crate::wall_clock::HeldStack;

/// The calls that a recording traces.
#[derive(Clone, Debug, Default)]
pub struct Tracing {
    pub system_calls: Option<SystemCalls>,
    pub sites: Arc<ProbeSites>,
    /// Whether each new task counts the calls between two stacks from the start.
    pub tasks_inherit: bool,
    /// The recorder's own process is left out, since each of its calls would cause more.
    pub recorder: Option<u32>,
}

/// The parts of the counter that tracing works with.
pub(super) struct Scene<'a> {
    pub attributor: &'a mut Attributor,
    pub walker: &'a mut StackWalker,
    pub batch: &'a mut Batch,
}

/// What is entered, and for a function its frame.
type Entry = (Callee, Option<CallFrame>);

impl Call {
    fn returned_at(self, time: u64) -> Self {
        Self {
            duration: Some(time.saturating_sub(self.entered)),
            ..self
        }
    }
}

/// All that a thread's [`Caller`] depends on, but for changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct CallerKey {
    context: Context,
    cgroup: Option<NonZeroU64>,
    batch: u32,
}

#[derive(Debug, Default)]
struct TracedThread {
    /// 0 for a thread from before the recording.
    forked: u64,
    /// The caller is `None` if the thread's cgroup is left out.
    caller: Option<(CallerKey, Option<Arc<Caller>>)>,
    system_call: Option<OpenSystemCall>,
    /// The entry of the thread's last sample, if that still lacks a stack.
    bare_entry: Option<Entry>,
    /// The stack of the thread's last sample, if that came before its entry.
    early_stack: Option<(Entry, SampledStack)>,
    last_hit: Option<ProbeHit>,
}

#[derive(Debug)]
pub(crate) struct Tracer {
    tracing: Arc<Tracing>,
    /// Only calls that begin during this time count.
    pub span: Range<u64>,
    /// Records may be missing up to this time.
    unsure_until: u64,
    /// When the present turn began, if only some calls get stacks in it.
    lottery_since: Option<u64>,
    threads: HashMap<u32, TracedThread>,
    functions: HashMap<u32, OpenFunctions>,
    descriptors: Descriptors,
    /// Calls that have ended, and wait for the names of their files.
    unnamed: Vec<(Call, Opening)>,
    /// By their ids among the stacks of `CALLS` in this batch.
    stacks: HashMap<StackId, Arc<[HeldStack; 2]>>,
    ledger: Ledger,
    pub totals: ProbeTotals,
}

impl Tracer {
    /// `None` unless calls are traced or descriptors followed.
    pub fn new(config: &mut Config) -> Option<Self> {
        let tracing = config.tracing.take()?;
        // A recording that only follows descriptors lacks these events, and counts nothing for them.
        let events = [Unit::Calls, Unit::CallTime].map(|unit| {
            let position = config.events.iter().position(|event| event.unit == unit);
            EventId(position.unwrap_or(0) as u32)
        });
        Some(Self {
            totals: ProbeTotals::new(tracing.sites.functions.len()),
            tracing: tracing.into(),
            span: 0..u64::MAX,
            unsure_until: 0,
            lottery_since: None,
            threads: HashMap::default(),
            functions: HashMap::default(),
            descriptors: Descriptors::default(),
            unnamed: Vec::new(),
            stacks: HashMap::default(),
            ledger: Ledger::new(events, config.origin),
        })
    }

    pub fn move_origin(&mut self, origin: Origin) {
        self.ledger.origin = Some(origin);
    }

    /// Takes a sample with one of the roles of tracing.
    pub(super) fn take(&mut self, sample: &Sample<'_>, scene: &mut Scene<'_>) {
        // A task outside our pid namespace has the id 0, like all others there.
        if sample.pid == 0
            || Some(sample.pid) == self.tracing.recorder
            || scene.attributor.is_repeat(sample)
        {
            return;
        }
        if sample.role == Role::CallStacks {
            return self.take_stack(sample, scene);
        }
        let tracing = self.tracing.clone();
        let exit = (tracing.system_calls.as_ref()).and_then(|all| all.exit.read(sample.raw_data));
        if let Some(thread) = self.threads.get_mut(&sample.tid) {
            thread.bare_entry = None;
        }
        if let Some((number, [result])) = exit {
            self.leave_system_call(number, result, sample);
        } else if let Some((call, arguments)) = self.system_call_in(sample, scene) {
            self.enter_system_call(call, arguments, sample, scene);
        } else if (tracing.system_calls.iter()).any(|all| all.is_ring_request(sample.raw_data)) {
            self.descriptors.lose_track(sample.pid);
        } else if let Some((site, frame)) = tracing.sites.read(sample.raw_data) {
            self.hit_probe(site, frame, sample, scene);
        }
    }

    /// The system call whose entry `sample` is of, with its first arguments.
    fn system_call_in(
        &self,
        sample: &Sample<'_>,
        scene: &Scene<'_>,
    ) -> Option<((Number, SystemCall), [i64; 4])> {
        let all = self.tracing.system_calls.as_ref()?;
        let (value, arguments) = all.entry.read(sample.raw_data)?;
        let is_32_bit =
            (scene.attributor.tasks.process(sample.pid)).is_some_and(Process::is_32_bit);
        let number = Number { value, is_32_bit };
        Some(((number, all.get(number)), arguments))
    }

    /// The call that begins with `sample`, unless it is left out.
    fn begin(&mut self, entry: Entry, sample: &Sample<'_>, scene: &mut Scene<'_>) -> Option<Call> {
        if !self.span.contains(&sample.time) {
            return None;
        }
        let thread = self.threads.entry(sample.tid).or_default();
        let stack = thread.early_stack.take().filter(|(of, _)| *of == entry);
        let key = CallerKey {
            context: (scene.attributor).context(KERNEL, sample.thread(), sample.cpu),
            cgroup: sample.cgroup,
            batch: scene.batch.kinds.serial,
        };
        thread.caller.take_if(|(known, _)| *known != key);
        let (_, caller) =
            (thread.caller).get_or_insert_with(|| (key, caller(key.context, sample, scene)));
        thread.bare_entry = stack.is_none().then_some(entry);
        // In the turn in which a task is born, the same calls of its life always get the stacks.
        let has_random_phase = |turn| thread.forked < turn || !self.tracing.tasks_inherit;
        Some(Call {
            caller: caller.clone()?,
            callee: entry.0,
            stack: stack.map(|(_, stack)| stack),
            is_in_lottery: self.lottery_since.is_some_and(has_random_phase),
            entered: sample.time,
            duration: None,
            error: None,
        })
    }

    fn take_stack(&mut self, sample: &Sample<'_>, scene: &mut Scene<'_>) {
        let entry = match self.system_call_in(sample, scene) {
            Some(((number, call), _)) => call.is_traced.then_some((Callee::System(number), None)),
            None => (self.tracing.sites.read(sample.raw_data))
                .and_then(|(site, frame)| Some((Callee::Function(site.enters?), Some(frame)))),
        };
        let Some((entry, stack)) = entry.and_then(|e| Some((e, self.unwind(sample, scene)?)))
        else {
            return;
        };
        let thread = self.threads.entry(sample.tid).or_default();
        let call = match thread.bare_entry.take().filter(|bare| *bare == entry) {
            Some((Callee::Function(function), Some(frame))) => {
                (self.functions.get_mut(&sample.pid))
                    .and_then(|open| Some(&mut open.get_mut(&(function, frame))?.call))
            }
            Some(_) => thread
                .system_call
                .as_mut()
                .and_then(|open| open.call.as_mut()),
            None => None,
        };
        match call {
            Some(call) => call.stack = Some(stack),
            None => thread.early_stack = Some((entry, stack)),
        }
    }

    /// The user's part of the stack of `sample`. The kernel's part is the same in all calls.
    fn unwind(&mut self, sample: &Sample<'_>, scene: &mut Scene<'_>) -> Option<SampledStack> {
        let (events, batch) = (self.ledger.events, &mut *scene.batch);
        let space = &scene.attributor.tasks.process(sample.pid)?.space;
        let base = scene.walker.walk(sample, Some(space), batch);
        let frames = from_user_space(&scene.walker.frames, batch);
        if frames.first()?.image == KERNEL {
            return None;
        }
        let id = batch.counts(events[0]).stack(base, frames);
        let hold = || Arc::new(events.map(|event| HeldStack::new(base, frames, event, batch)));
        Some(SampledStack {
            held: self.stacks.entry(id).or_insert_with(hold).clone(),
            period: sample.period.map_or(1, u64::from),
        })
    }

    /// Takes any change. The threads that end with it go to [`exit`](Self::exit) first.
    pub fn apply(&mut self, time: u64, thread: ThreadId, change: &Change) {
        match change {
            Change::Fork { parent } => {
                self.exit(thread);
                self.threads.entry(thread.tid).or_default().forked = time;
                if parent.pid != thread.pid {
                    self.renew_process(time, thread.pid);
                }
            }
            Change::Exec { .. } | Change::Name { .. } => {
                let is_exec = matches!(change, Change::Exec { .. });
                if is_exec {
                    self.renew_process(time, thread.pid);
                }
                if let Some(known) = self.threads.get_mut(&thread.tid) {
                    known.caller = None;
                    if let Some(open) = known.system_call.as_mut().filter(|_| is_exec) {
                        open.number = None;
                    }
                }
            }
            // A look proves nothing unless all closes around it are known.
            Change::SeenDescriptor(seen)
                if seen.since >= self.span.start.max(self.unsure_until) && time < self.span.end =>
            {
                self.descriptors.seen(thread.pid, seen);
            }
            // The process was read again after a loss, which may have hidden an exec.
            Change::Running { .. } => self.descriptors.close_range(time, thread.pid, 0..=u32::MAX),
            &Change::StackTurn { is_lottery } => self.lottery_since = is_lottery.then_some(time),
            &Change::CallsLost { until } => {
                self.unsure_until = self.unsure_until.max(until);
                self.abandon_all();
            }
            _ => {}
        }
    }

    pub fn exit(&mut self, thread: ThreadId) {
        self.abandon_system_call(thread.tid);
        self.threads.remove(&thread.tid);
        self.abandon_functions(thread.pid, |_, open| open.tid == thread.tid);
    }

    /// For a process that is new, or has begun another program.
    fn renew_process(&mut self, time: u64, pid: u32) {
        self.descriptors.close_range(time, pid, 0..=u32::MAX);
        self.abandon_functions(pid, |_, _| true);
    }

    pub fn forget_process(&mut self, pid: u32) {
        self.descriptors.forget_process(pid);
        self.abandon_functions(pid, |_, _| true);
    }

    /// For the end of the recording or a gap in it, which no call is to blame for.
    fn abandon_all(&mut self) {
        self.descriptors.forget_all();
        for tid in Vec::from_iter(self.threads.keys().copied()) {
            self.abandon_system_call(tid);
        }
        for open in self
            .functions
            .drain()
            .flat_map(|(_, open)| open.into_values())
        {
            self.ledger.add(open.call, None);
        }
    }

    /// Says that all records up to `horizon` have been taken. None follows `u64::MAX`.
    pub fn settle(&mut self, horizon: u64) {
        if horizon == u64::MAX {
            self.abandon_all();
        }
        let is_named = |(_, opening): &mut (Call, Opening)| opening.name().is_some();
        for (call, opening) in self.unnamed.extract_if(.., is_named) {
            self.ledger.add(call, opening.name().cloned());
        }
    }

    /// The file behind `descriptor` when `sample` was taken.
    pub fn opening_of(&mut self, descriptor: u32, sample: &Sample<'_>) -> Option<Opening> {
        let sees_closes = (self.tracing.system_calls.as_ref()).is_some_and(|all| all.names_files);
        (sees_closes && sample.time >= self.unsure_until)
            .then(|| self.descriptors.opening(sample.thread(), descriptor))
    }

    pub fn take_unread_descriptors(&mut self) -> Option<Vec<(ThreadId, u32)>> {
        self.descriptors.take_unread()
    }

    /// Adds the calls that have ended to `batch`, which is about to be taken.
    pub fn close(&mut self, batch: &mut Batch) {
        let sites = self.tracing.sites.clone();
        for pid in Vec::from_iter(self.functions.keys().copied()) {
            self.abandon_functions(pid, |function, _| {
                !sites.functions[function as usize].has_times
            });
        }
        self.ledger.close(&sites, batch);
        self.stacks.clear();
    }
}

/// `None` if the thread's cgroup is left out.
fn caller(context: Context, sample: &Sample<'_>, scene: &mut Scene<'_>) -> Option<Arc<Caller>> {
    let labels = (scene.attributor.labeler).labels(Circumstances::of_sample(sample))?;
    let process = scene.attributor.tasks.process(sample.pid);
    let app = app_id(process.map_or(&App::Kernel, |p| &p.app), scene.batch);
    Some(Arc::new(Caller {
        context,
        app: scene.batch.kinds.get(app).clone(),
        labels,
    }))
}
