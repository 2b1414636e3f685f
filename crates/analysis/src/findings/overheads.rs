//! The rules for time that went to a service, and not to the program's own code.

use super::evidence::{Draft, amount};
use super::ledger::{Activity, Ledger, Part, sum_by, total};
use super::plumbing::Service;
use super::stalls::longest_stall;
use super::{Finding, Kind};

/// Each service with its kind of finding, the share of the running time from which it is one, and
/// its words.
const SERVICES: [(Service, Kind, f64, &str); 5] = [
    (
        Service::Collector,
        Kind::GarbageCollection,
        0.2,
        "on garbage collection",
    ),
    (
        Service::Allocator,
        Kind::Allocator,
        0.3,
        "allocating and freeing memory",
    ),
    (Service::PageFault, Kind::PageFaults, 0.3, "on page faults"),
    (Service::Clock, Kind::ClockSource, 0.2, "reading the clock"),
    (
        Service::SystemCall,
        Kind::SystemCalls,
        0.4,
        "on system calls",
    ),
];

pub(super) fn find(ledger: &Ledger) -> Vec<Finding> {
    let finding = |(service, kind, least, words)| {
        let parts = ledger.select(|part| kind_of(ledger, part) == Some(kind));
        let (running, blocked): (Vec<Part>, Vec<Part>) =
            (parts.iter()).partition(|part| part.activity == Activity::Running);
        let time = total(&parts);
        let stall = longest_stall(ledger, &blocked);
        let is_large = ledger.is_large(time) && time >= least * ledger.spent.running;
        if !is_large && stall.is_none() {
            return None;
        }
        let mut draft = Draft::new(ledger, kind, &parts);
        let is_own = |part: &&Part| ledger.tree[ledger.tree[part.node].place].is_own;
        let caused = match service {
            // The collector's own threads have no place in the program.
            Service::Collector => Vec::from_iter(parts.iter().filter(is_own).copied()),
            _ => parts.clone(),
        };
        let place = draft.place(&caused, |part| ledger.tree[part.node].place);
        let (who, cost) = (draft.who.clone(), draft.cost());
        match service {
            Service::Collector if !place.is_empty() => {
                let time = amount(ledger, total(&caused));
                draft.say(format!("{who} spent {cost} {words}."));
                draft.say(format!("The program's own threads lost {time}{place}."));
            }
            _ => draft.say(format!("{who} spent {cost} {words}{place}.")),
        }
        match service {
            Service::SystemCall => name_call(ledger, &mut draft, &running),
            Service::Clock => draft.say(format!(
                "The host's clock source is {}, which is slow to read.",
                ledger.slow_clock?
            )),
            _ => {}
        }
        if let Some(stall) = stall {
            let when = draft.when(&stall);
            draft.say(format!("The longest stall was {when}."));
            draft.finding.view.time.take_if(|_| is_large);
        }
        Some(draft.finding)
    };
    SERVICES.into_iter().filter_map(finding).collect()
}

/// The kind of finding that `part` counts for, if it is in a service.
pub(super) fn kind_of(ledger: &Ledger, part: &Part) -> Option<Kind> {
    match part.activity {
        Activity::Running => match ledger.tree[part.node].service? {
            Service::Sync => Some(Kind::Disk),
            service => Some(SERVICES.iter().find(|entry| entry.0 == service)?.1),
        },
        Activity::HeldUp(kind @ (Kind::GarbageCollection | Kind::PageFaults)) => Some(kind),
        _ => None,
    }
}

/// Names the function through which most of `parts` entered the kernel.
fn name_call(ledger: &Ledger, draft: &mut Draft, parts: &[Part]) {
    let tree = &ledger.tree;
    let is_in_user_space = |&node: &_| tree.image(node).is_some_and(|image| !image.is_kernel());
    let calls = sum_by(parts, |p| {
        tree[tree.path(p.node).find(is_in_user_space)?].function
    });
    if let Some(&(call, time)) = calls.first() {
        let (name, time) = (tree.code.function(call).name(), amount(ledger, time));
        draft.say(format!("The costliest was {name}, with {time}."));
    }
}
