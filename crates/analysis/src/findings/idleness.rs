//! Tells a thread that waits for work from one that is held up in its work.
//!
//! The kind of a wait often settles that. Where both use the same system call, [`Threads`] decides.

use profile::{LabelKey, Labels, Language, WaitKind};

use super::Kind;
use super::ledger::{Activity, Ledger};
use super::loops::{Program, Threads};
use super::plumbing::{Primitive, Service};
use super::tree::{CallTree, NodeId};
use crate::HashMap;

/// How many of a program's own functions can lie between a wait and the one that takes a lock.
const LOCK_DEPTH: usize = 8;

/// A wait that may be for work or within work. A later one is more typical of waiting for work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Ambiguous {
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wait {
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
