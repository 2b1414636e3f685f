//! Says who kept threads waiting for a lock or a reply, and what that thread did meanwhile.

use profile::{LabelKey, Labels, WaitKind, Waker};

use super::evidence::{Draft, name_of, percent};
use super::ledger::{Activity, Ledger, Part, sum_by, total};
use super::{Kind, Layout};
use crate::{Dimension, HashMap, HashSet};

/// A waker is named from this share of the waits whose wakers are known.
const LEAST_SHARE: f64 = 0.3;

/// Adds to the finding about `waits`.
pub(super) fn tell(ledger: &Ledger, draft: &mut Draft, waits: &[Part]) {
    let waker = name_waker(ledger, draft, waits);
    let waiting = HashSet::from_iter(waits.iter().map(|part| part.actor));
    let is_waker = |actor: u32| {
        let actor = &ledger.actors[actor as usize];
        waker.is_some_and(|(name, pid)| {
            actor.thread == Some(name) && actor.pid.and_then(|pid| pid.parse().ok()) == Some(pid)
        })
    };
    let actors = Vec::from_iter((0..ledger.actors.len() as u32).filter(|&a| is_waker(a)));
    if !actors.is_empty() {
        let is_apart = actors.iter().all(|actor| !waiting.contains(actor));
        tell_what_was_done(
            ledger,
            draft,
            waits,
            &|actor| actors.contains(&actor),
            is_apart,
        );
    } else if waker.is_none() && draft.finding.kind == Kind::Lock {
        let app = waits.first().map(|part| ledger.actor(part).app);
        let is_of_app = |actor: u32| Some(ledger.actors[actor as usize].app) == app;
        tell_what_was_done(ledger, draft, waits, &is_of_app, false);
    }
}

/// Returns the name and the pid of the thread that it has named.
fn name_waker<'l>(ledger: &'l Ledger, draft: &mut Draft, waits: &[Part]) -> Option<(&'l str, u32)> {
    let waker = ledger.by_labels(Labels::waker);
    let thread = |part: &Part| match waker(part)? {
        Waker::Thread {
            name,
            pid,
            function,
        } => Some(((name, pid), function)),
        Waker::Interrupt(_) => None,
    };
    let ((name, pid), time) = *sum_by(waits, |part| Some(thread(part)?.0)).first()?;
    let is_lock = draft.finding.kind == Kind::Lock;
    if is_lock || draft.finding.view.by.is_none() {
        draft.group_by(Dimension::Label(LabelKey::Waker), Layout::Stacks);
    }
    let share = time / total(waits.iter().filter(|part| waker(part).is_some()));
    if share < LEAST_SHARE || time < 0.1 * total(waits) {
        return None;
    }
    let functions = sum_by(waits, |part| thread(part).filter(|t| t.0 == (name, pid))?.1);
    let function = functions.first().map_or(String::new(), |&(function, _)| {
        let function = symbols::demangle(function, symbols::Demangling::Normal);
        draft.note_function(&function);
        format!(", in {function}")
    });
    let verb = if is_lock { "held it" } else { "answered" };
    let part = match share {
        0.8.. => String::new(),
        _ => format!(" for {} of that time", percent(share)),
    };
    let who = match name {
        Labels::UNKNOWN => format!("The process {pid}"),
        _ => format!("\"{name}\" (pid {pid})"),
    };
    draft.say(format!("{who} {verb}{part}{function}."));
    Some((name, pid))
}

/// Says what filled the time of a thread of the `suspects` during `waits`. Unless the suspect
/// `is_known` to be the waker, that must be something which it seldom did at other times.
fn tell_what_was_done(
    ledger: &Ledger,
    draft: &mut Draft,
    waits: &[Part],
    suspects: &dyn Fn(u32) -> bool,
    is_known: bool,
) {
    let times = ledger.by_slice(waits);
    let is_stalled = |slice: usize| times[slice] >= 0.9 * ledger.width(slice);
    let stalled = (0..times.len()).filter(|&slice| is_stalled(slice));
    let stalled: f64 = stalled.map(|slice| ledger.width(slice)).sum();
    let wait = ledger.by_labels(Labels::wait);
    let own_waits = HashSet::from_iter(waits.iter().map(|part| part.activity));
    let deed = |part: &Part| {
        let verb = match (part.activity, wait(part)) {
            (activity, _) if !is_known && own_waits.contains(&activity) => return None,
            (Activity::Running | Activity::Ready, _) => "was busy",
            (_, Some(WaitKind::Sleep)) => "slept",
            (_, Some(WaitKind::Disk)) => "waited for the disk",
            (_, Some(WaitKind::Peer | WaitKind::Poll)) => "waited for input",
            (_, Some(WaitKind::Stopped)) => "was stopped",
            _ => "waited",
        };
        let place = ledger.tree[part.node].place;
        Some((part.actor, verb, (!is_known).then_some(place)))
    };
    let (during, otherwise): (Vec<Part>, Vec<Part>) = (ledger.parts.iter())
        .filter(|part| suspects(part.actor))
        .partition(|part| part.slice.is_some_and(|slice| is_stalled(slice as usize)));
    let otherwise = HashMap::from_iter(sum_by(&otherwise, deed));
    let rest = ledger.length - stalled;
    let is_seldom = |deed| otherwise.get(deed).copied().unwrap_or(0.0) < 0.5 * rest;
    let deeds = sum_by(&during, deed);
    let mut deeds = deeds.iter().take_while(|(_, time)| *time >= 0.7 * stalled);
    let Some(&(found, _)) =
        deeds.find(|(deed, _)| is_known || rest > 0.2 * stalled && is_seldom(deed))
    else {
        return;
    };
    let parts = Vec::from_iter(during.iter().copied().filter(|p| deed(p) == Some(found)));
    let place = draft.place(&parts, |part| ledger.tree[part.node].place);
    let (actor, verb, _) = found;
    draft.say(match is_known {
        true => format!("Meanwhile it {verb}{place}."),
        false => format!(
            "Meanwhile a \"{}\" thread {verb}{place}.",
            name_of(ledger, actor)
        ),
    });
}
