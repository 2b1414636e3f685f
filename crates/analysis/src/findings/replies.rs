//! Divides an event loop's waits into those for work, and those while it awaited a server's reply.

use profile::{Series, WaitKind};

use super::Kind;
use super::ledger::{Activity, Ledger, Part, largest_first, sum_by};
use crate::time::middle;
use crate::{HashMap, HashSet};

/// Makes a wait for a peer of the part of each idle poll in which a reply was awaited. Of several
/// polling threads in a process, the busiest is taken to have asked.
pub(super) fn divide_polls(ledger: &mut Ledger) {
    if (ledger.runs().iter()).all(|run| run.conditions.replies.is_empty()) {
        return;
    }
    let polls = ledger.by_labels(|labels| labels.wait() == Some(WaitKind::Poll));
    let is_idle_poll = |part: &Part| part.activity == Activity::Idle && polls(part);
    let tree = &ledger.tree;
    let role = |part: &Part| (part.actor, tree[part.node].entry);
    let pollers = ledger.parts.iter().filter(|part| is_idle_poll(part));
    let pollers = HashSet::from_iter(pollers.map(role));
    let work = (ledger.parts.iter().filter(|p| pollers.contains(&role(p)))).map(|part| {
        let is_running = part.activity == Activity::Running;
        (role(part), if is_running { part.time } else { 0.0 })
    });
    let (mut pids, mut shares) = (HashSet::default(), HashMap::default());
    for (role @ (actor, _), _) in largest_first(work) {
        if pids.insert(ledger.actors[actor as usize].pid) {
            let servers = Vec::from_iter(servers_of(ledger, actor));
            let share = |span| {
                let rates = servers
                    .iter()
                    .filter_map(|(_, series)| series.rate_at(middle(span)));
                rates.fold(0.0, f64::max).min(1.0)
            };
            shares.insert(role, Vec::from_iter(ledger.spans.iter().map(share)));
        }
    }
    let mut awaiting = Vec::new();
    for part in ledger.parts.iter_mut().filter(|part| is_idle_poll(part)) {
        let share = shares.get(&role(part)).zip(part.slice);
        let time = part.time * share.map_or(0.0, |(shares, slice)| shares[slice as usize]);
        part.time -= time;
        awaiting.extend((time > 0.0).then_some(Part {
            time,
            activity: Activity::HeldUp(Kind::Peer),
            ..*part
        }));
    }
    ledger.parts.retain(|part| part.time > 0.0);
    ledger.parts.extend(awaiting);
}

/// The server whose replies the threads of `parts` awaited longest.
pub(super) fn slowest_server<'a>(ledger: &Ledger<'a>, parts: &[Part]) -> Option<&'a str> {
    let actors = sum_by(parts, |part| Some(part.actor));
    let servers = actors.iter().flat_map(|&(a, _)| servers_of(ledger, a));
    let times = servers.map(|(server, series)| (server, series.total() as f64));
    Some(largest_first(times).first()?.0)
}

fn servers_of<'a>(ledger: &Ledger<'a>, actor: u32) -> impl Iterator<Item = (&'a str, &'a Series)> {
    let pid = ledger.actors[actor as usize].pid;
    let pid = pid.and_then(|pid| pid.parse::<u32>().ok());
    let all = ledger.runs().iter().flat_map(|run| &run.conditions.replies);
    all.filter(move |((owner, _), _)| Some(*owner) == pid)
        .map(|((_, server), series)| (server.as_str(), series))
}
