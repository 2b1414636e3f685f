//! The ways in which a recording can fall short of what happened.

use std::path::Path;

use profile::{Event, Level, Notice, Profile, Run};

use crate::share;

const LARGER_COUNT: &str = "record again with a larger count.";

/// The notices about `profile`, which may be stored in a `session_dir`. Scripts match the words up to
/// each one's first full stop.
pub fn shortcomings(profile: &Profile, session_dir: Option<&Path>) -> Vec<Notice> {
    let books = &profile.books;
    let mut notices = Vec::new();
    if books.driver_overflows > 0 {
        let evidence = "The OProfile kernel driver reports sample buffer overflows.\n\
                        Samples may be missing or misplaced";
        notices.push(Notice::new(Level::Alarm, evidence).with_cure(LARGER_COUNT));
    }
    if !books.throttled.is_empty() {
        let names = Vec::from_iter(books.throttled.iter().map(String::as_str)).join(", ");
        let evidence = format!(
            "Some of the events were throttled. The kernel paused the sampling of {names} because \
             its rate was too high, so the busiest code has too few samples"
        );
        notices.push(Notice::new(Level::Alarm, evidence).with_cure(LARGER_COUNT));
    }
    if books.losses_matter() {
        let log = |dir: &Path| format!(" See {}/samples/operf.log for details.", dir.display());
        let evidence = format!(
            "Lost samples detected!{}\n\
             The kernel dropped {} records, and {} of the {} samples received could not be placed.",
            session_dir.map(log).unwrap_or_default(),
            books.lost_by_kernel,
            books.unplaced_total() - books.outside(),
            books.received
        );
        notices.push(Notice::new(Level::Inexact, evidence));
    }
    if books.outside() > books.received / 100 {
        notices.push(Notice::note(format!(
            "{:.0}% of the samples were taken in the hypervisor or in virtual machines. They are \
             not in this profile.",
            100.0 * share(books.outside(), books.received)
        )));
    }
    if let Some(shares) = profile.runs.iter().find_map(Run::shared_counters_text) {
        let evidence = format!(
            "Events had to share a hardware counter. They had one for this part of the time: {}. \
             Their counts are scaled up to match, and so are estimates",
            profile::printable(&shares)
        );
        let cure = "record fewer events at once, or turn off kernel.nmi_watchdog.";
        notices.push(Notice::new(Level::Inexact, evidence).with_cure(cure));
    }
    if profile.runs.iter().any(|run| run.ready_counts_as_blocked) {
        notices.push(Notice::note(
            "`blocked` includes waits for a CPU, because the kernel did not tell them from others.",
        ));
    }
    for (&event, coverage) in &books.coverage {
        let event = profile.event(event);
        // Losses and throttling also leave a gap, but a smaller count would widen theirs.
        let is_explained = books.throttled.contains(&event.name)
            || books.lost_by_kernel.saturating_mul(event.count) > coverage.counted / 10;
        if coverage.falls_short(event.count) && !is_explained {
            let percent = 100.0 * share(coverage.sampled, coverage.counted);
            let (name, smaller) = (&event.name, smaller_count(event.count, percent));
            let evidence = format!(
                "The samples of {name} cover only {percent:.0}% of what was counted. About {} went \
                 unsampled, in threads and processes that ended before their next {}",
                amount(event, coverage.counted - coverage.sampled),
                amount(event, event.count),
            );
            let cure =
                format!("record again with a smaller count, such as --events={name}:{smaller}.");
            notices.push(Notice::new(Level::Inexact, evidence).with_cure(cure));
        }
    }
    notices
}

/// A number of events, in words.
fn amount(event: &Event, events: u64) -> String {
    match event.unit.is_nanoseconds() {
        true if events >= 10_000_000 => format!("{} ms", events / 1_000_000),
        true => format!("{} ms", events as f64 / 1e6),
        false => format!("{events} events"),
    }
}

/// A count that would miss much less than `count`, whose samples cover `percent` of the events.
fn smaller_count(count: u64, percent: f64) -> u64 {
    const TIMER_MINIMUM: u64 = 10_000;
    // The timer's interrupts are too costly to take ten times as many for a small gap.
    let has_small_gap = percent > 80.0 && count < 500_000;
    let divisor = if has_small_gap { 2 } else { 10 };
    let least = if count > TIMER_MINIMUM {
        TIMER_MINIMUM
    } else {
        1
    };
    (count / divisor).max(least)
}
