//! The opening of an explanation: where the time went.

use super::evidence::{amount, duration, percent};
use super::ledger::Ledger;

pub(super) fn text(ledger: &Ledger, lacks_findings: bool) -> String {
    let spent = ledger.spent;
    let length = duration(ledger.length);
    let part = |time: f64, whole: f64| format!("{} ({})", duration(time), percent(time / whole));
    let whole = spent.running + spent.ready + spent.blocked;
    if !ledger.is_time || ledger.length == 0.0 || whole == 0.0 {
        return format!("The samples stand for {}.", amount(ledger, whole));
    }
    if !ledger.is_wall_clock() {
        let cpus = spent.running / ledger.length;
        let verdict = match cpus {
            ..0.5 => " It was mostly not running.",
            _ => "",
        };
        let running = duration(spent.running);
        return format!("In {length} the program ran for {running}, on {cpus:.2} CPUs.{verdict}");
    }
    let mut text = format!(
        "In {length} the threads ran for {}, waited {} for a CPU, and {} for something else.",
        part(spent.running, whole),
        part(spent.ready, whole),
        part(spent.blocked, whole),
    );
    if spent.idle >= 0.005 * whole {
        text += &format!(
            " For {} they only waited for work.",
            part(spent.idle, whole)
        );
    }
    if lacks_findings {
        text += match spent.idle >= 0.9 * whole {
            true => " The program was idle.",
            false => " It hardly ran, and no cause stands out.",
        };
    }
    text
}
