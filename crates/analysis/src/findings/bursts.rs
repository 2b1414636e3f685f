//! The rule for work that is rare, and keeps a thread from its usual work while it lasts.

use super::evidence::Draft;
use super::hot_code::common_caller;
use super::ledger::{Activity, Ledger, Part, largest_first, sum_by, total};
use super::plumbing::Service;
use super::stalls::{Stretch, stretches};
use super::tree::NodeId;
use super::{Finding, Kind};
use crate::HashSet;

const LEAST_BURST: f64 = 0.05;
/// A call that runs for more than this share of the recording is usual work.
const MOST_SHARE_OF_LENGTH: f64 = 0.4;
/// A call comes in bursts if they have this much of its time.
const LEAST_CONCENTRATION: f64 = 0.6;
/// A function is rare if it is seen in no more than this share of the slices with usual work.
const MOST_USUAL_SHARE: f64 = 0.25;
/// The calls with the most time are looked at, outer ones first.
const MOST_CANDIDATES: usize = 64;

pub(super) fn find(ledger: &Ledger) -> Vec<Finding> {
    let tree = &ledger.tree;
    if !ledger.is_time || ledger.slices.is_empty() {
        return Vec::new();
    }
    // A thread that is preempted is still kept from its usual work.
    let is_busy = |part: &Part| {
        matches!(part.activity, Activity::Running | Activity::Ready)
            && tree[part.node].service != Some(Service::Collector)
    };
    let times = ledger.by_call(ledger.parts.iter().filter(|part| is_running(part)));
    let candidates = candidates(ledger, &times);
    // Each candidate's time in each slice. One pass gives every part to its innermost candidate.
    let mut innermost = vec![None; times.len()];
    for (index, &node) in candidates.iter().enumerate() {
        innermost[node as usize] = Some(index);
    }
    for node in 1..times.len() {
        innermost[node] = innermost[node].or(innermost[tree.nodes[node].parent as usize]);
    }
    let mut by_slice = vec![vec![0.0; ledger.slices.len()]; candidates.len()];
    for part in ledger.parts.iter().filter(|part| is_busy(part)) {
        if let Some((index, slice)) = innermost[part.node as usize].zip(part.slice) {
            by_slice[index][slice as usize] += part.time;
        }
    }
    for (index, &node) in candidates.iter().enumerate().rev() {
        if let Some(outer) = innermost[tree[node].parent as usize] {
            let (outers, inners) = by_slice.split_at_mut(index);
            (outers[outer].iter_mut().zip(&inners[0])).for_each(|(sum, time)| *sum += time);
        }
    }

    // Each finding with its call, and the function in that call which it names.
    let mut found: Vec<(NodeId, NodeId, Finding)> = Vec::new();
    for (&call, by_slice) in candidates.iter().zip(&by_slice) {
        let mut bursts = stretches(ledger, by_slice, 0.7);
        bursts.retain(|burst| burst.seconds >= LEAST_BURST);
        let within = bursts.iter().flat_map(|b| &by_slice[b.slices.clone()]);
        let is_concentrated =
            within.sum::<f64>() > LEAST_CONCENTRATION * by_slice.iter().sum::<f64>();
        // An inner call takes an outer one's place, whose bursts include the work that piled up.
        let outer = found.iter().position(|found| tree.contains(found.0, call));
        if is_concentrated
            && outer.is_none_or(|outer| tree.contains(call, found[outer].1))
            && let Some((head, finding)) = finding(ledger, call, bursts)
        {
            outer.map(|outer| found.swap_remove(outer));
            found.push((call, head, finding));
        }
    }
    found.into_iter().map(|(.., finding)| finding).collect()
}

fn is_running(part: &Part) -> bool {
    part.activity == Activity::Running
}

/// The calls whose running `times` could be those of bursts, in ascending order. A call with nearly all the
/// time of its caller is the same work.
fn candidates(ledger: &Ledger, times: &[f64]) -> Vec<NodeId> {
    let tree = &ledger.tree;
    let fits = |time: f64| (LEAST_BURST..=MOST_SHARE_OF_LENGTH * ledger.length).contains(&time);
    let is_candidate = |&node: &NodeId| {
        let [time, callers] = [node, tree[node].parent].map(|node| times[node as usize]);
        let is_same_work = fits(callers) && time > 0.95 * callers;
        fits(time) && !(is_same_work && tree[tree[node].parent].function.is_some())
    };
    let mut candidates = Vec::from_iter((2..times.len() as NodeId).filter(is_candidate));
    candidates.sort_by(|&a, &b| times[b as usize].total_cmp(&times[a as usize]));
    candidates.truncate(MOST_CANDIDATES);
    candidates.sort_unstable();
    candidates
}

/// The function that has most of the `bursts` of `call`, and the finding.
/// `None` if they interrupt no usual work, as the phases of a job do not.
fn finding(ledger: &Ledger, call: NodeId, mut bursts: Vec<Stretch>) -> Option<(NodeId, Finding)> {
    let tree = &ledger.tree;
    let in_bursts = |bursts: &[Stretch]| {
        let slices = HashSet::from_iter(bursts.iter().flat_map(|burst| burst.slices.clone()));
        move |part: &Part| part.slice.is_some_and(|s| slices.contains(&(s as usize)))
    };
    let is_in_burst = in_bursts(&bursts);
    let mut parts =
        ledger.select(|p| is_running(p) && tree.contains(call, p.node) && is_in_burst(p));
    let (head, _) = common_caller(ledger, &parts, 0.6)?;
    let role = |part: &Part| (ledger.actor(part).app, ledger.actor(part).thread);
    let roles = HashSet::from_iter(parts.iter().map(role));
    let usual = ledger.select(|p| is_running(p) && !is_in_burst(p) && roles.contains(&role(p)));
    // The function that is seen in most slices must be seen before and after a burst.
    let seen = usual
        .iter()
        .filter_map(|p| Some((tree[tree[p.node].place].function?, p.slice?)));
    let seen = HashSet::from_iter(seen);
    let mut counts = Vec::from_iter(seen.iter().map(|&(function, _)| (function, 1.0)));
    counts.sort_unstable_by_key(|&(function, _)| function);
    let (function, _) = *largest_first(counts).first()?;
    let slices = || (seen.iter().filter(|(f, _)| *f == function)).map(|&(_, s)| s as usize);
    let (first, last) = (slices().min()?, slices().max()?);
    bursts.retain(|burst| first < burst.slices.start && burst.slices.end <= last);
    let length_of = |parts: &mut dyn Iterator<Item = &Part>| -> f64 {
        let slices = sum_by(parts, |part| part.slice).into_iter();
        slices.map(|(slice, _)| ledger.width(slice as usize)).sum()
    };
    let at_usual_work = length_of(&mut usual.iter());
    let in_head = || usual.iter().filter(|part| tree.contains(head, part.node));
    if length_of(&mut in_head()) > MOST_USUAL_SHARE * at_usual_work {
        // Usual work also piles up, behind any delay. A burst of it must outweigh all the rest.
        let (least, times) = (
            total(in_head()).max(2.0 * LEAST_BURST),
            ledger.by_slice(&parts),
        );
        bursts.retain(|burst| times[burst.slices.clone()].iter().sum::<f64>() >= least);
    }
    let is_in_burst = in_bursts(&bursts);
    parts.retain(|part| is_in_burst(part) && tree.contains(head, part.node));
    if !(LEAST_BURST..=at_usual_work).contains(&total(&parts)) {
        return None;
    }

    let mut draft = Draft::new(ledger, Kind::Burst, &parts);
    let place = draft.place(&parts, |_| head);
    let (who, cost, when) = (draft.who.clone(), draft.cost(), draft.when(&bursts[0]));
    draft.say(match bursts.len() {
        1 => format!("{who} left its usual work for {when}{place}. That took {cost}."),
        count => format!("{who} ran {cost} in {count} bursts{place}. The longest was {when}."),
    });
    Some((head, draft.finding))
}
