//! What a recording cannot show, and how to record that.

use profile::{LabelKey, WaitKind};

use super::Kind;
use super::evidence::{duration, is_without_stack};
use super::ledger::{Activity, Ledger, Part, sum_by, total};
use crate::{CallerInfo, HashSet};

pub(super) fn not_shown(ledger: &Ledger) -> Vec<String> {
    let mut limits = Vec::new();
    let mut note = |applies: bool, text: &str| limits.extend(applies.then(|| text.to_owned()));
    let time_of = |is_wanted: &dyn Fn(&Part) -> bool| {
        total(ledger.parts.iter().filter(|part| is_wanted(part)))
    };
    let has_label = |key| ledger.by_labels(move |labels| labels.get(key).is_some());
    note(
        crate::is_traced(ledger.event),
        "Causes, from traced calls alone. opreport --by=call lists those.",
    );
    note(
        !ledger.is_wall_clock(),
        "Waits, for a CPU or for anything else. Record with operf --explain or --wall-clock, \
         without --events.",
    );
    note(
        ledger.tree.code.selection.stacks() != CallerInfo::Recorded,
        "Who called the hot functions. Record with operf --callgraph.",
    );
    note(
        ledger
            .runs()
            .iter()
            .all(|run| run.conditions == Default::default()),
        "Quotas, steal time and the clock source. Record with this release's operf.",
    );
    note(
        ledger.event.excludes_kernel,
        "Time in the kernel, as for system calls and page faults. Record as root.",
    );
    if !ledger.is_wall_clock() {
        return limits;
    }
    note(
        ledger.runs().iter().any(|run| run.ready_counts_as_blocked),
        "Waits for a CPU, which count as other waits here. Record as root.",
    );
    let lacks_stack = |part: &Part| ledger.tree.function(part.node).is_none_or(is_without_stack);
    let (has_wait, has_waker) = (has_label(LabelKey::Wait), has_label(LabelKey::Waker));
    let unknown = time_of(&|p| p.activity == Activity::Blocked && !has_wait(p) && !lacks_stack(p));
    note(
        ledger.is_large(unknown),
        "What the threads waited for. Record with this release's operf.",
    );
    let unplaced = time_of(&|part| part.activity != Activity::Ready && lacks_stack(part));
    note(
        ledger.is_large(unplaced / 2.0),
        &format!(
            "Where {} went, which has no stacks. Root gets more stacks than an ordinary user.",
            duration(unplaced)
        ),
    );
    let for_locks = time_of(&|part| part.activity == Activity::HeldUp(Kind::Lock));
    note(
        ledger.is_large(for_locks) && !ledger.parts.iter().any(has_waker),
        &format!("Who held the locks. {}", LabelKey::Waker.how_to_record()),
    );
    let polls = ledger.by_labels(|labels| labels.wait() == Some(WaitKind::Poll));
    let idle_polls = ledger.select(|part| part.activity == Activity::Idle && polls(part));
    let loops = sum_by(&idle_polls, |part| Some(part.actor)).into_iter();
    let loops = loops.filter(|&(_, time)| time >= 0.5 * ledger.length);
    let loops = HashSet::from_iter(loops.map(|(actor, _)| actor));
    let in_loops = time_of(&|p| p.activity == Activity::Running && loops.contains(&p.actor));
    note(
        in_loops > 0.5 * ledger.spent.running,
        "An event loop's waits for replies that are not over TCP, or in another network namespace. \
         Record the servers that it calls too.",
    );
    limits
}
