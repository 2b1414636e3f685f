//! The rules for threads that were held up in their work: by a lock, a disk, a peer, a sleep or a
//! signal to stop.

use profile::{LabelKey, Waker};

use super::evidence::{Draft, duration, has_name, percent};
use super::idleness::primitives;
use super::ledger::{Activity, Ledger, Part, sum_by, total};
use super::overheads::kind_of;
use super::plumbing::Primitive;
use super::replies::slowest_server;
use super::stalls::{Stretch, longest_stall, stretches};
use super::tree::NodeId;
use super::{Finding, Kind, Layout, wakers};
use crate::{Dimension, HashMap, HashSet, IndexMap, NameId};

/// A stall that is small in the whole counts if its threads did this share of their program's work.
const LEAST_WORK_SHARE: f64 = 0.1;
/// A lock is held for the disk's sake in a slice of which its takers wait this much for the disk.
const DISK_FILL: f64 = 0.6;

pub(super) fn find(ledger: &Ledger) -> Vec<Finding> {
    let mut causes = IndexMap::<(NameId, Kind), Vec<Part>>::default();
    for part in &ledger.parts {
        use Kind::{Disk, Lock, Peer, Sleep, Stopped};
        let kind = match part.activity {
            Activity::HeldUp(kind @ (Disk | Lock | Peer | Sleep | Stopped)) => kind,
            _ if kind_of(ledger, part) == Some(Disk) => Disk,
            _ => continue,
        };
        let cause = causes.entry((ledger.actor(part).app, kind));
        cause.or_default().push(*part);
    }
    for (app, _) in Vec::from_iter(causes.keys().copied().filter(|key| key.1 == Kind::Disk)) {
        if let [Some(disk), Some(lock)] =
            causes.get_disjoint_mut([&(app, Kind::Disk), &(app, Kind::Lock)])
        {
            move_behind_disk(ledger, lock, disk);
        }
    }
    let running = ledger
        .parts
        .iter()
        .filter(|p| p.activity == Activity::Running);
    let work = HashMap::from_iter(sum_by(running, |part| Some(part.actor)));
    let finding = |((app, kind), mut parts): (_, Vec<Part>)| {
        let of_app = work
            .iter()
            .filter(|(a, _)| ledger.actors[**a as usize].app == app);
        let least = LEAST_WORK_SHARE * of_app.map(|(_, time)| time).sum::<f64>();
        let work_of = |actor: u32| work.get(&actor).copied().unwrap_or(0.0);
        if kind == Kind::Stopped {
            // An idle pool that is stopped too adds nothing to the harm.
            let most = parts.iter().map(|p| work_of(p.actor)).fold(0.0, f64::max);
            parts.retain(|part| work_of(part.actor) >= LEAST_WORK_SHARE * most);
            return stopped(ledger, &parts);
        }
        if !ledger.is_large(total(&parts)) {
            let stall = longest_stall(ledger, &parts)?;
            let actors = sum_by(&parts, |part| stall.contains(part).then_some(part.actor));
            (actors.iter().map(|&(a, _)| work_of(a)).sum::<f64>() >= least).then_some(())?;
        }
        Some(held_up(ledger, kind, &parts))
    };
    causes.into_iter().filter_map(finding).collect()
}

/// Threads that take turns at a lock, and wait for the disk while they hold it, are slow because of
/// the disk.
fn move_behind_disk(ledger: &Ledger, lock: &mut Vec<Part>, disk: &mut Vec<Part>) {
    let takers = HashSet::from_iter(lock.iter().map(|part| part.actor));
    let writers = Vec::from_iter(disk.iter().filter(|part| takers.contains(&part.actor)));
    let pids = HashSet::from_iter(writers.iter().map(|part| {
        let actor = ledger.actor(part);
        (actor.thread, actor.pid.and_then(|pid| pid.parse().ok()))
    }));
    let times = ledger.by_slice(writers);
    let is_held_by_writer = ledger.by_labels(|labels| match labels.waker() {
        Some(Waker::Thread { name, pid, .. }) => pids.contains(&(Some(name), Some(pid))),
        _ => true,
    });
    disk.extend(lock.extract_if(.., |part| {
        let is_filled = |s: u32| times[s as usize] >= DISK_FILL * ledger.width(s as usize);
        part.slice.is_some_and(is_filled) && is_held_by_writer(part)
    }));
}

fn held_up(ledger: &Ledger, kind: Kind, parts: &[Part]) -> Finding {
    let mut draft = Draft::new(ledger, kind, parts);
    let is_behind =
        |part: &&Part| kind == Kind::Disk && part.activity == Activity::HeldUp(Kind::Lock);
    let (behind, direct): (Vec<Part>, Vec<Part>) = parts.iter().partition(is_behind);
    let mut places = HashMap::default();
    for part in &direct {
        (places.entry(part.node)).or_insert_with(|| place_of(ledger, kind, part.node));
    }
    let place = draft.place(&direct, |part| places[&part.node]);
    let (who, cost) = (draft.who.clone(), draft.cost());
    draft.say(match kind {
        Kind::Lock => format!("{who} waited {cost} for a lock{place}."),
        Kind::Disk => format!("{who} waited {cost} for the disk{place}."),
        Kind::Peer => format!("{who} waited {cost} for a peer{place}."),
        _ => format!("{who} slept {cost}{place}."),
    });
    if !behind.is_empty() {
        let time = duration(total(&behind));
        draft.say(format!(
            "That includes {time} of waits for locks behind those for the disk."
        ));
    }
    let syncing = total(
        direct
            .iter()
            .filter(|part| part.activity == Activity::Running),
    );
    if syncing >= 0.05 * total(parts) {
        draft.say(format!(
            "For {} of that the kernel was running, to sync files.",
            duration(syncing)
        ));
    }
    draft.choose(LabelKey::Wait);
    let function = draft.finding.view.function;
    let main = direct
        .iter()
        .filter(|p| ledger.tree[places[&p.node]].function == function);
    let main = Vec::from_iter(main.copied());
    name_file(ledger, &mut draft, &main);
    if matches!(kind, Kind::Lock | Kind::Peer) {
        wakers::tell(ledger, &mut draft, &main);
    }
    // Many short sleeps in a row look like one long one.
    let is_one_sleep = |stall: &Stretch| stall.seconds >= 0.2 * total(parts);
    let stall = longest_stall(ledger, &direct);
    let may_be_many = kind == Kind::Sleep && ledger.is_large(total(parts));
    if let Some(stall) = stall.filter(|stall| !may_be_many || is_one_sleep(stall)) {
        let when = draft.when(&stall);
        draft.say(format!("The longest stall was {when}."));
        // The view is of all the waits, unless this stall is most of them or all that stands out.
        let within = total(parts.iter().filter(|part| stall.contains(part)));
        if ledger.is_large(total(parts)) && within < 0.5 * total(parts) {
            draft.finding.view.time = None;
        }
    }
    draft.finding
}

/// A program that has its own locks waits deep inside them. The outermost function that takes one
/// says most.
fn place_of(ledger: &Ledger, kind: Kind, node: NodeId) -> NodeId {
    let tree = &ledger.tree;
    let takers = primitives(tree, node).filter(|&(node, primitive)| {
        kind == Kind::Lock && primitive == Primitive::TakesLock && tree[node].is_own
    });
    let is_named = |&node: &NodeId| tree[node].is_own && tree.function(node).is_some_and(has_name);
    let place = takers.last().map(|(node, _)| node);
    (place.or_else(|| tree.path(node).find(is_named))).unwrap_or(tree[node].place)
}

fn name_file(ledger: &Ledger, draft: &mut Draft, parts: &[Part]) {
    // A socket that was closed too soon has only its protocol for a name.
    let file = |part| ledger.labels(part).get(LabelKey::File);
    let files = sum_by(parts, |part| {
        file(part).filter(|name| name.contains(['/', ':']))
    });
    let Some((file, time)) = files.first() else {
        if draft.finding.kind == Kind::Peer
            && let Some(server) = slowest_server(ledger, parts)
        {
            draft.say(format!("Requests to {server} were awaiting their replies."));
        }
        return;
    };
    // A short wait is over before its descriptor can be looked up.
    let known: f64 = files.iter().map(|(_, time)| time).sum();
    if known < 0.5 * total(parts) {
        return draft.say(format!("Some of the waits were on {file}."));
    }
    draft.say(match time / known {
        0.9.. => format!("The waits were on {file}."),
        share => format!("{} of those waits were on {file}.", percent(share)),
    });
    draft.group_by(Dimension::Label(LabelKey::File), Layout::Stacks);
}

fn stopped(ledger: &Ledger, parts: &[Part]) -> Option<Finding> {
    let all = stretches(ledger, &ledger.by_slice(parts), 0.9);
    if all.is_empty() && !ledger.is_large(total(parts)) {
        return None;
    }
    let mut draft = Draft::new(ledger, Kind::Stopped, parts);
    draft.say(format!(
        "{} stood still for {}, stopped by a signal, a debugger or a cgroup's freezer.",
        draft.who,
        draft.cost()
    ));
    if let Some(longest) = all.first() {
        let when = draft.when(longest);
        draft.say(match all.len() {
            1 => format!("The stop lasted {when}."),
            count => format!("The longest of {count} stops was {when}."),
        });
    }
    draft.choose(LabelKey::Wait);
    draft.group_by(Dimension::Time, Layout::Groups);
    Some(draft.finding)
}
