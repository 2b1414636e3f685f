//! Judges the waits that may be for work or within work, by where they lie.
//!
//! A thread's loop waits for work beside the calls that do the work, and a thread that is held up
//! waits inside those calls.

use profile::Waker;

use super::Kind;
use super::idleness::{Ambiguous, Wait};
use super::ledger::{Activity, Ledger, Part, largest_first, sum_by, total};
use super::plumbing::Service;
use super::tree::NodeId;
use crate::{HashSet, NameId};

/// A call does its caller's work from this share of it on,
const WORK_SHARE: f64 = 0.3;
/// as long as so many seconds were sampled.
const LEAST_WORK: f64 = 0.005;
/// Shorter waits at one place are not worth judging, and count as idle.
const LEAST_WAIT: f64 = 0.02;

/// What judging one actor's waits needs to know of the others.
pub(super) struct Program {
    /// The actors that do much of the selection's work. Those with one name count together.
    workers: HashSet<u32>,
    /// The program that has nearly all the time, if that is the time of one thread. Waits for a CPU
    /// and for children do not count.
    lone_app: Option<NameId>,
    /// The same, without the time in which other processes wait for a sleeping one's output.
    lone_sleeper: Option<NameId>,
}

impl Program {
    pub fn new(ledger: &Ledger, waits: &[Wait]) -> Self {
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

        let parts = || ledger.parts.iter().zip(waits);
        let sleeping = parts().filter(|(_, wait)| **wait == Wait::Ambiguous(Ambiguous::Sleep));
        let sleepers = sleeping.filter_map(|(part, _)| ledger.actor(part).pid);
        let sleepers = HashSet::from_iter(sleepers);
        let is_woken_by_sleeper = ledger.by_labels(|labels| {
            matches!(labels.waker(), Some(Waker::Thread { pid, .. }) if sleepers.contains(&*pid.to_string()))
        });
        let awaits_sleeper = |part: &Part, wait: Wait| {
            let is_input = wait == Wait::Ambiguous(Ambiguous::Input)
                || wait == Wait::Ambiguous(Ambiguous::Poll) && is_woken_by_sleeper(part);
            is_input && (ledger.actor(part).pid).is_some_and(|pid| !sleepers.contains(pid))
        };
        let lone = |is_left_out: &dyn Fn(&Part, Wait) -> bool| {
            let counted = parts().filter(|&(part, &wait)| {
                !matches!(wait, Wait::Known(Activity::Idle | Activity::Ready))
                    && !is_left_out(part, wait)
            });
            let apps = sum_by(counted.map(|(part, _)| part), |part| {
                Some(ledger.actor(part).app)
            });
            let (all, (app, time)) = (apps.iter().map(|app| app.1).sum::<f64>(), *apps.first()?);
            (time >= 0.75 * all && all < 1.25 * ledger.length).then_some(app)
        };
        Self {
            workers: actors.filter(|&a| roles.contains(&role(a))).collect(),
            lone_app: lone(&|_, _| false),
            lone_sleeper: lone(&awaits_sleeper),
        }
    }
}

/// A wait at `node`, which lies in a loop's `call`.
#[derive(Clone, Copy)]
struct Branch {
    call: NodeId,
    node: NodeId,
    wait: Ambiguous,
}

/// One actor's parts, in preorder.
pub(super) struct Threads<'l> {
    ledger: &'l Ledger<'l>,
    parts: &'l [Part],
    waits: &'l [Wait],
    /// The running sums of the time in the program's own work. System calls are left out, since
    /// waiting for work takes some too.
    work: Vec<f64>,
    /// The slices in which the threads ran.
    at_work: HashSet<u32>,
}

impl<'l> Threads<'l> {
    pub fn new(ledger: &'l Ledger<'l>, parts: &'l [Part], waits: &'l [Wait]) -> Self {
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
        let running = parts.iter().filter(|p| p.activity == Activity::Running);
        Self {
            at_work: running.filter_map(|part| part.slice).collect(),
            ledger,
            parts,
            waits,
            work,
        }
    }

    pub fn activities(&self, program: &Program) -> Vec<Activity> {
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
        let actor = self.parts[0].actor;
        let (is_worker, mut has_other_wait) = (program.workers.contains(&actor), false);
        for call in calls() {
            let branch = Branch { call, node, wait };
            if let Some(other) = self.wait_beside(call) {
                // A thread that only hands work on may pace its loop by a sleep.
                let is_pace = wait == Ambiguous::Sleep && !tree[call].is_own && !is_worker;
                if !is_pace && self.is_work_beside(branch, other) {
                    return true;
                }
                has_other_wait = true;
            }
        }
        // With no other wait in its loop, a thread is held up only if the program depends on it.
        let app = Some(self.ledger.actors[actor as usize].app);
        let is_lone = program.lone_app == app;
        match wait {
            Ambiguous::Sleep if program.lone_sleeper == app => !has_other_wait,
            Ambiguous::Sleep => {
                // A function that a library's loop calls is a piece of work.
                let is_callback = tree[tree[node].place].is_own && !tree[tree[node].entry].is_own;
                is_worker && (is_callback || calls().any(|call| self.is_most_of_work(call)))
            }
            Ambiguous::Reply => is_lone || is_worker,
            Ambiguous::Input => is_lone && !has_other_wait,
            _ => false,
        }
    }

    /// Whether, of two waits in one loop, the `first` lies in the work and the `second` is for work.
    fn is_work_beside(&self, first: Branch, second: Branch) -> bool {
        if self.does_work(first.call) || self.does_work(second.call) {
            return self.work_in(first.call) > self.work_in(second.call);
        }
        let tree = &self.ledger.tree;
        let depth = |branch: Branch| {
            let path = tree
                .path(branch.node)
                .take_while(|&n| n != tree[branch.call].parent);
            path.filter(|&node| tree[node].is_own).count()
        };
        // A thread waits for work between any two pieces of it, and no deeper than it has to.
        let interrupts = |wait: Branch, usual: Branch| {
            (depth(wait), usual.wait) >= (depth(usual), wait.wait)
                && self.regularity(wait.node) < 0.25
                && self.regularity(usual.node) >= 0.5
        };
        let is_less_typical = first.wait <= Ambiguous::Input && second.wait > first.wait;
        interrupts(first, second) || is_less_typical && !interrupts(second, first)
    }

    /// The share of the slices with work in which the threads were also at `node`.
    fn regularity(&self, node: NodeId) -> f64 {
        let slices = self.parts[self.below(node)].iter().filter_map(|p| p.slice);
        let slices = HashSet::from_iter(slices.filter(|slice| self.at_work.contains(slice)));
        slices.len() as f64 / self.at_work.len().max(1) as f64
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
    fn wait_beside(&self, call: NodeId) -> Option<Branch> {
        let (tree, caller) = (&self.ledger.tree, self.ledger.tree[call].parent);
        let (inner, outer) = (self.below(call), self.below(caller));
        let beside = self.ambiguous((outer.start..inner.start).chain(inner.end..outer.end));
        let beside = Vec::from_iter(beside.filter(|&(_, wait)| wait > Ambiguous::Reply));
        beside.first()?;
        let slices = || self.parts[inner.clone()].iter().filter_map(|p| p.slice);
        let between = slices().min()? + 1..slices().max()?;
        let longest = |is_wanted: &dyn Fn(u32) -> bool| {
            let wanted = beside
                .iter()
                .filter(|(p, _)| p.slice.is_some_and(is_wanted));
            let sites = largest_first(wanted.map(|&(part, wait)| ((part.node, wait), part.time)));
            Some(sites.first()?.0)
        };
        let usual = || longest(&|_| true).filter(|&(node, _)| self.regularity(node) >= 0.5);
        let (node, wait) = longest(&|slice| between.contains(&slice)).or_else(usual)?;
        let other = tree.path(node).find(|&node| tree[node].parent == caller)?;
        let branch = Branch {
            call: other,
            node,
            wait,
        };
        (!self.is_other_threads(call, other)).then_some(branch)
    }

    /// Whether the two calls have threads of their own, which never leave them.
    fn is_other_threads(&self, call: NodeId, other_call: NodeId) -> bool {
        [call, other_call].into_iter().all(|call| {
            let times = self.ledger.by_slice(&self.parts[self.below(call)]);
            let used = || (0..times.len()).filter(|&slice| times[slice] > 0.0);
            let inner = used().next().unwrap_or(0) + 1..used().next_back().unwrap_or(0);
            let threads = Vec::from_iter(inner.map(|s| times[s] / self.ledger.width(s)));
            let mean = threads.iter().sum::<f64>() / threads.len() as f64;
            let usual = mean.round();
            let steady = threads
                .iter()
                .filter(|&&n| (n - usual).abs() < 0.12)
                .count();
            usual >= 1.0 && (mean - usual).abs() < 0.02 && steady * 10 >= threads.len() * 9
        })
    }
}
