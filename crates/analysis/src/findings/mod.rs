//! Why a program is slow: where its threads' time went, and the few causes that took most of it.
//!
//! The samples become a [`Ledger`](ledger::Ledger), in which each part of a thread's time has an
//! activity. Each rule is a fold over those parts. docs/explain.md has the rules' thresholds.

mod bursts;
mod cpu;
mod evidence;
mod finding;
mod hot_code;
mod idleness;
mod ledger;
mod limits;
mod loops;
mod overheads;
mod plumbing;
mod replies;
mod stalls;
mod summary;
mod tree;
mod view;
mod waits;
mod wakers;

pub use self::finding::{Explanation, Finding, Kind, TimeSpent};
use self::ledger::Ledger;
pub use self::view::{Layout, View, opreport_command};
use crate::NamedCode;

const MOST_FINDINGS: usize = 5;

/// `code` must have been named with [`Reach::Stacks`](crate::Reach::Stacks), and its profile read
/// with the timeline.
pub fn explain(code: &NamedCode) -> Explanation {
    let mut ledger = Ledger::new(code);
    idleness::classify_waits(&mut ledger);
    replies::divide_polls(&mut ledger);
    ledger.close();
    let mut findings = waits::find(&ledger);
    findings.extend(cpu::find(&ledger));
    findings.extend(overheads::find(&ledger));
    findings.extend(bursts::find(&ledger));
    findings.extend(hot_code::find(&ledger, &findings));
    // The time of a traced call can be running or waiting, so no rule applies to it.
    findings.retain(|_| !crate::is_traced(ledger.event));
    keep_largest(&mut findings);
    Explanation {
        summary: summary::text(&ledger, findings.is_empty()),
        spent: ledger.is_time.then_some(ledger.spent),
        not_shown: limits::not_shown(&ledger),
        findings,
    }
}

/// The largest stall or burst keeps a place, however small it is in the whole.
fn keep_largest(findings: &mut Vec<Finding>) {
    let size = |finding: &Finding| finding.seconds.unwrap_or(finding.share);
    findings.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let first_stall = findings.iter().position(|f| f.view.time.is_some());
    if let Some(stall @ MOST_FINDINGS..) = first_stall {
        findings.swap(stall, MOST_FINDINGS - 1);
    }
    findings.truncate(MOST_FINDINGS);
}
