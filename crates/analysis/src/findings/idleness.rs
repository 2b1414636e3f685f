//! Tells a thread that waits for work from one that is held up in its work.
//!
//! Both may use the same system call. What differs is where the wait lies: a thread's loop waits for
//! work beside the calls that do the work, and a thread that is held up waits inside those calls.

use profile::{LabelKey, Labels, Language, WaitKind};

use super::Kind;
use super::ledger::{Activity, Ledger, Part, largest_first, sum_by, total};
use super::plumbing::{Primitive, Service};
use super::tree::{CallTree, NodeId};
use crate::{HashMap, HashSet};

/// A call does its caller's work from this share of it on,
const WORK_SHARE: f64 = 0.3;
/// as long as so many seconds were sampled.
const LEAST_WORK: f64 = 0.005;
/// Shorter waits at one place are not worth judging, and count as idle.
const LEAST_WAIT: f64 = 0.02;
/// How many of a program's own functions can lie between a wait and the one that takes a lock.
const LOCK_DEPTH: usize = 8;

/// A wait that may be for work or within work. A later one is more typical of waiting for work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Ambiguous {
    Sleep,
    /// On a connection that the process opened.
    Reply,
    /// On a pipe, or on any other connection.
    Input,
    /// On a condition variable or a semaphore.
    Signal,
    Poll,
    /// For a new connection, which is always work.
    Accept,
}

#[derive(Clone, Copy)]
enum Wait {
    Known(Activity),
    Ambiguous(Ambiguous),
}

/// Gives each blocked part whose wait has a kind its activity.
pub(super) fn classify_waits(ledger: &mut Ledger) {
    if !ledger.is_wall_clock() {
        return;
    }
    let tree = &ledger.tree;
    (ledger.parts).sort_unstable_by_key(|part| (part.actor, tree.range(part.node).start));
    let (kind_of, mut known) = (ledger.by_labels(kind_of_wait), HashMap::default());
    let waits = Vec::from_iter(ledger.parts.iter().map(|part| {
        match kind_of(part) {
            Some(kind) if part.activity == Activity::Blocked => *known
                .entry((part.node, kind))
                .or_insert_with(|| wait_at(tree, part.node, kind)),
            _ => Wait::Known(part.activity),
        }
    }));
    let program = Program::new(ledger, &waits);
    let mut activities = Vec::with_capacity(waits.len());
    for parts in ledger.parts.chunk_by(|a, b| a.actor == b.actor) {
        let waits = &waits[activities.len()..][..parts.len()];
        activities.extend(Threads::new(ledger, parts, waits).activities(&program));
    }
    for (part, activity) in ledger.parts.iter_mut().zip(activities) {
        part.activity = activity;
    }
}

/// The kind of a wait and, for one descriptor, what that is.
fn kind_of_wait(labels: &Labels) -> Option<(WaitKind, Option<Ambiguous>)> {
    let descriptor = labels.get(LabelKey::File).map(|file| {
        let is_connection = ["tcp ", "udp ", "unix "]
            .iter()
            .any(|k| file.starts_with(k));
        match file {
            _ if file.ends_with("(listening)") => Ambiguous::Accept,
            _ if is_connection && !file.ends_with("(accepted)") => Ambiguous::Reply,
            _ => Ambiguous::Input,
        }
    });
    Some((labels.wait()?, descriptor))
}

fn wait_at(tree: &CallTree, node: NodeId, (kind, file): (WaitKind, Option<Ambiguous>)) -> Wait {
    let held_up = |kind| Wait::Known(Activity::HeldUp(kind));
    let primitives = Vec::from_iter(primitives(tree, node).map(|(_, primitive)| primitive));
    let has = |primitive| primitives.contains(&primitive);
    let is_in_own_code = tree[tree[node].place].is_own;
    let is_in_python = tree
        .path(node)
        .find_map(|node| tree.image(node)?.language());
    let is_in_python = is_in_python == Some(Language::Python);
    let is_called_by_python = is_in_python && {
        let is_plumbing = |&node: &NodeId| !tree[node].is_own && language(tree, node).is_none();
        let caller = tree.path(node).find(|node| !is_plumbing(node));
        caller.is_some_and(|caller| language(tree, caller).is_some())
    };
    match kind {
        WaitKind::Disk => held_up(Kind::Disk),
        WaitKind::Fault => held_up(Kind::PageFaults),
        WaitKind::Stopped => held_up(Kind::Stopped),
        _ if has(Primitive::AwaitsEnd) => Wait::Known(Activity::Idle),
        WaitKind::Other => Wait::Known(Activity::Blocked),
        WaitKind::Child => Wait::Known(Activity::Idle),
        _ if tree[node].service == Some(Service::Collector) => match is_in_own_code {
            true => held_up(Kind::GarbageCollection),
            false => Wait::Known(Activity::Idle),
        },
        // Only the interpreter's global lock is taken so, and its holder runs Python.
        WaitKind::Lock if is_called_by_python && has(Primitive::TimedCondition) => {
            held_up(Kind::Code)
        }
        _ if has(Primitive::TakesLock) => held_up(Kind::Lock),
        // Python's queues and events wait in its library, and its locks where they are taken.
        WaitKind::Lock if is_called_by_python && !is_in_library(tree, node) => held_up(Kind::Lock),
        WaitKind::Lock => Wait::Ambiguous(Ambiguous::Signal),
        WaitKind::Sleep => Wait::Ambiguous(Ambiguous::Sleep),
        WaitKind::Peer if has(Primitive::Accepts) => Wait::Ambiguous(Ambiguous::Accept),
        WaitKind::Peer => Wait::Ambiguous(file.unwrap_or(Ambiguous::Input)),
        WaitKind::Poll => Wait::Ambiguous(file.unwrap_or(Ambiguous::Poll)),
    }
}

fn language(tree: &CallTree, node: NodeId) -> Option<Language> {
    tree.image(node)?.language()
}

/// Whether the innermost interpreted function above `node` is of the language's library.
fn is_in_library(tree: &CallTree, node: NodeId) -> bool {
    let innermost = tree.path(node).find(|&n| language(tree, n).is_some());
    innermost.is_some_and(|node| !tree[node].is_own)
}

/// The functions close to the wait at `node` whose names tell its purpose, innermost first.
pub(super) fn primitives(
    tree: &CallTree,
    node: NodeId,
) -> impl Iterator<Item = (NodeId, Primitive)> {
    let mut own = 0;
    let close = tree.path(node).take_while(move |&node| {
        own += usize::from(tree[node].is_own);
        own <= LOCK_DEPTH
    });
    close.filter_map(|node| {
        let primitive = Primitive::of(tree.function(node)?.name())?;
        // A program's own `join` or `accept` may mean anything.
        (!tree[node].is_own || primitive == Primitive::TakesLock).then_some((node, primitive))
    })
}

/// What judging one actor's waits needs to know of the others.
struct Program {
    /// The actors that do much of the selection's work. Those with one name count together.
    workers: HashSet<u32>,
    /// The program that has nearly all the time, if that is the time of one thread. Waits for
    /// children do not count.
    lone_app: Option<crate::NameId>,
}

impl Program {
    fn new(ledger: &Ledger, waits: &[Wait]) -> Self {
        let role = |actor: u32| {
            let actor = &ledger.actors[actor as usize];
            let name = actor.thread.unwrap_or_default();
            (
                actor.app,
                name.trim_end_matches(|c: char| !c.is_alphabetic()),
            )
        };
        let running = || (ledger.parts.iter()).filter(|part| part.activity == Activity::Running);
        let (by_actor, all) = (sum_by(running(), |p| Some(p.actor)), total(running()));
        let roles = largest_first(by_actor.iter().map(|&(a, time)| (role(a), time)));
        let roles = roles
            .iter()
            .take_while(|(_, time)| *time >= WORK_SHARE * all);
        let roles = Vec::from_iter(roles.map(|&(role, _)| role));
        let actors = by_actor.iter().map(|&(actor, _)| actor);

        let own = ledger.parts.iter().zip(waits);
        let own = own.filter(|(_, wait)| !matches!(wait, Wait::Known(Activity::Idle)));
        let apps = sum_by(own.map(|(part, _)| part), |p| Some(ledger.actor(p).app));
        let all: f64 = apps.iter().map(|(_, time)| time).sum();
        // One thread at a time gives about the recording's length.
        let is_lone = |&&(_, time): &&(_, f64)| time >= 0.75 * all && all < 1.25 * ledger.length;
        Self {
            workers: actors.filter(|&a| roles.contains(&role(a))).collect(),
            lone_app: apps.first().filter(is_lone).map(|&(app, _)| app),
        }
    }
}

/// One actor's parts, in preorder.
struct Threads<'l> {
    ledger: &'l Ledger<'l>,
    parts: &'l [Part],
    waits: &'l [Wait],
    /// The running sums of the time in the program's own work. System calls are left out, since
    /// waiting for work takes some too.
    work: Vec<f64>,
}

impl<'l> Threads<'l> {
    fn new(ledger: &'l Ledger<'l>, parts: &'l [Part], waits: &'l [Wait]) -> Self {
        let mut work = vec![0.0];
        for part in parts {
            let service = ledger.tree[part.node].service;
            let is_work = part.activity == Activity::Running
                && !matches!(
                    service,
                    Some(Service::SystemCall | Service::Network | Service::Sync)
                );
            work.push(work[work.len() - 1] + if is_work { part.time } else { 0.0 });
        }
        Self {
            ledger,
            parts,
            waits,
            work,
        }
    }

    fn activities(&self, program: &Program) -> Vec<Activity> {
        let sites = (self.ambiguous(0..self.parts.len())).map(|(p, wait)| ((p.node, wait), p.time));
        let sites = largest_first(sites);
        // No more than a few hundred places can have a noticeable part of the time.
        let sites = sites
            .iter()
            .take(256)
            .filter(|(_, time)| *time >= LEAST_WAIT);
        let sites = sites.map(|&(site, _)| site);
        let held_up = sites.filter(|&(node, wait)| self.is_within_work(node, wait, program));
        let held_up = HashSet::from_iter(held_up);
        let activity = |(part, &wait): (&Part, &Wait)| match wait {
            Wait::Known(activity) => activity,
            Wait::Ambiguous(wait) if !held_up.contains(&(part.node, wait)) => Activity::Idle,
            Wait::Ambiguous(Ambiguous::Sleep) => Activity::HeldUp(Kind::Sleep),
            Wait::Ambiguous(Ambiguous::Signal) => Activity::HeldUp(Kind::Lock),
            Wait::Ambiguous(_) => Activity::HeldUp(Kind::Peer),
        };
        self.parts.iter().zip(self.waits).map(activity).collect()
    }

    fn is_within_work(&self, node: NodeId, wait: Ambiguous, program: &Program) -> bool {
        if wait == Ambiguous::Accept {
            return false;
        }
        let tree = &self.ledger.tree;
        let calls = || (tree.path(node)).take_while(|&call| !tree[tree[call].parent].is_start);
        let mut has_other_wait = false;
        for call in calls() {
            let Some((other_call, other)) = self.wait_beside(call) else {
                continue;
            };
            let [does_work, other_does_work] = [call, other_call].map(|call| self.does_work(call));
            let is_less_typical = wait <= Ambiguous::Input && other > wait;
            if does_work && self.work_in(call) > self.work_in(other_call)
                || is_less_typical && !other_does_work
            {
                return true;
            }
            has_other_wait = true;
        }
        // With no other wait in its loop, a thread is held up only if the program depends on it.
        let actor = self.parts[0].actor;
        let is_lone = program.lone_app == Some(self.ledger.actors[actor as usize].app);
        let is_worker = program.workers.contains(&actor);
        match wait {
            Ambiguous::Sleep if is_lone => !has_other_wait,
            Ambiguous::Sleep => is_worker && calls().any(|call| self.is_most_of_work(call)),
            Ambiguous::Reply => is_lone || is_worker,
            Ambiguous::Input => is_lone && !has_other_wait,
            _ => false,
        }
    }

    /// The indexes of the parts in `node` and all that it calls.
    fn below(&self, node: NodeId) -> std::ops::Range<usize> {
        let (tree, range) = (&self.ledger.tree, self.ledger.tree.range(node));
        let index =
            |position| (self.parts).partition_point(|p| tree.range(p.node).start < position);
        index(range.start)..index(range.end)
    }

    fn work_in(&self, node: NodeId) -> f64 {
        let parts = self.below(node);
        self.work[parts.end] - self.work[parts.start]
    }

    fn does_work(&self, call: NodeId) -> bool {
        let whole = self.work_in(self.ledger.tree[call].parent);
        self.work_in(call) >= LEAST_WORK.max(WORK_SHARE * whole)
    }

    fn is_most_of_work(&self, call: NodeId) -> bool {
        self.work_in(call) >= LEAST_WORK.max(WORK_SHARE * self.work[self.parts.len()])
    }

    fn ambiguous(
        &self,
        indexes: impl Iterator<Item = usize>,
    ) -> impl Iterator<Item = (&Part, Ambiguous)> {
        indexes.filter_map(|index| match self.waits[index] {
            Wait::Ambiguous(wait) => Some((&self.parts[index], wait)),
            Wait::Known(_) => None,
        })
    }

    /// Another call of the same caller in which the same threads wait for input, by turns with `call`.
    /// Waits at a thread's start or end do not count.
    fn wait_beside(&self, call: NodeId) -> Option<(NodeId, Ambiguous)> {
        let (tree, caller) = (&self.ledger.tree, self.ledger.tree[call].parent);
        let (inner, outer) = (self.below(call), self.below(caller));
        let beside = self.ambiguous((outer.start..inner.start).chain(inner.end..outer.end));
        let mut beside = beside
            .filter(|&(_, wait)| wait > Ambiguous::Reply)
            .peekable();
        beside.peek()?;
        let slices = || self.parts[inner.clone()].iter().filter_map(|p| p.slice);
        let between = slices().min()? + 1..slices().max()?;
        let beside = beside.filter(|(part, _)| part.slice.is_some_and(|s| between.contains(&s)));
        let longest = largest_first(beside.map(|(p, wait)| ((p.node, wait), p.time)));
        let &((node, wait), _) = longest.first()?;
        let other_call = tree.path(node).find(|&node| tree[node].parent == caller)?;
        (!self.is_other_threads(call, other_call)).then_some((other_call, wait))
    }

    /// Whether the two calls have threads of their own, which never leave them.
    fn is_other_threads(&self, call: NodeId, other_call: NodeId) -> bool {
        [call, other_call].into_iter().all(|call| {
            let times = self.ledger.by_slice(&self.parts[self.below(call)]);
            let used = || (0..times.len()).filter(|&slice| times[slice] > 0.0);
            let inner = used().next().unwrap_or(0) + 1..used().next_back().unwrap_or(0);
            let threads = Vec::from_iter(inner.map(|s| times[s] / self.ledger.width(s)));
            let usual = (threads.iter().sum::<f64>() / threads.len() as f64).round();
            let steady = threads.iter().filter(|&&n| (n - usual).abs() < 0.2).count();
            usual >= 1.0 && steady * 10 >= threads.len() * 9
        })
    }
}
