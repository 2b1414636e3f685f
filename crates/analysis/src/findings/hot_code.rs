//! The rule for a program that is simply busy.

use super::evidence::{Draft, duration, has_name, percent, plain_name};
use super::ledger::{Activity, Ledger, Part, total};
use super::overheads::kind_of;
use super::plumbing::Service;
use super::tree::NodeId;
use super::{Finding, Kind, Layout};

/// A program that runs for less than this share of the recording is idle.
const LEAST_LOAD: f64 = 0.02;

/// Running is no fault in itself. So if `others` name a cause in the program, it is a finding only if
/// it is most of what its threads do.
pub(super) fn find(ledger: &Ledger, others: &[Finding]) -> Option<Finding> {
    let is_found = |kind| others.iter().any(|finding| finding.kind == kind);
    let running = ledger.select(|part| {
        part.activity == Activity::Running && !kind_of(ledger, part).is_some_and(is_found)
    });
    let behind = ledger.select(|part| part.activity == Activity::HeldUp(Kind::Code));
    if running.is_empty() || ledger.is_time && total(&running) < LEAST_LOAD * ledger.length {
        return None;
    }
    let parts = [&running[..], &behind].concat();
    let mut draft = Draft::new(ledger, Kind::Code, &parts);
    let is_network = |part: &&Part| ledger.tree[part.node].service == Some(Service::Network);
    let bursts = others.iter().filter(|finding| finding.kind == Kind::Burst);
    let bursts: f64 = bursts.filter_map(|finding| finding.seconds).sum();
    let computing = total(&parts) - total(running.iter().filter(is_network)) - bursts;
    let is_main_activity = match ledger.is_wall_clock() {
        true => {
            let with_waits_for_cpu = 1.0 + ledger.spent.ready / ledger.spent.running;
            draft.finding.share * with_waits_for_cpu * computing / total(&parts) >= 0.5
        }
        false => computing >= 0.5 * ledger.spent.running.max(ledger.length),
    };
    let is_of_host =
        |f: &Finding| matches!(f.kind, Kind::CpuShortage | Kind::Throttled | Kind::Steal);
    if !(others.iter().all(is_of_host) || is_main_activity && ledger.is_large(computing)) {
        return None;
    }
    // Work that has to be done must not hide a cause of about its size, which can be removed.
    let is_hidden = |other: &Finding| {
        let share = other.seconds.map(|seconds| seconds / total(&parts));
        !matches!(other.kind, Kind::CpuShortage | Kind::Steal)
            && share.is_some_and(|share| (0.5..1.0).contains(&share))
    };
    if others.iter().any(is_hidden) {
        return None;
    }
    let hottest = draft.hottest_functions(&running);
    let (who, cost) = (draft.who.clone(), draft.cost());
    let waited = total(&behind);
    draft.say(match waited >= 0.05 * total(&parts) {
        true => format!(
            "{who} spent {cost} running Python, of which {} went to waits for its global lock.",
            duration(waited)
        ),
        false if ledger.is_time => format!("{who} ran for {cost}."),
        false => format!("{who} had {cost}."),
    });
    if !hottest.is_empty() {
        draft.say(format!("The hottest code is {hottest}."));
    }
    if let Some((node, time)) = common_caller(ledger, &running, 0.33)
        && let Some(function) = ledger.tree.function(node)
        && draft.finding.view.function != Some(function.id)
    {
        let share = percent(time / total(&running));
        let name = plain_name(function);
        draft.note_function(&name);
        draft.say(format!("{share} of the time is below {name}."));
    }
    if ledger.is_wall_clock() {
        let running = vec![profile::State::Running.name().to_owned()];
        (draft.finding.view.labels).push((profile::LabelKey::State, running));
    }
    let hottest = draft
        .finding
        .view
        .function
        .map(|id| ledger.tree.code.function(id));
    draft.finding.view.layout = match hottest.is_none_or(has_name) {
        true => Layout::Functions,
        false => Layout::UnnamedFunctions,
    };
    Some(draft.finding)
}

/// The innermost of the program's own functions that has at least `share` of `parts` below it, on
/// the heaviest path, with that time.
pub(super) fn common_caller(ledger: &Ledger, parts: &[Part], share: f64) -> Option<(NodeId, f64)> {
    let (tree, least) = (&ledger.tree, share * total(parts));
    let times = ledger.by_call(parts);
    let mut heaviest_child: Vec<Option<NodeId>> = vec![None; times.len()];
    for node in (1..times.len()).rev() {
        let parent = tree.nodes[node].parent as usize;
        if heaviest_child[parent].is_none_or(|other| times[other as usize] < times[node]) {
            heaviest_child[parent] = Some(node as NodeId);
        }
    }
    let path = std::iter::successors(heaviest_child[0], |&node| heaviest_child[node as usize]);
    let path = path.map(|node| (node, times[node as usize]));
    let is_own = |node| tree[node].is_own && tree.function(node).is_some_and(has_name);
    (path.take_while(|&(_, time)| time >= least))
        .filter(|&(node, _)| is_own(node))
        .last()
}
