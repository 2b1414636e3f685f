//! A session's `stats/`: its losses, one number a file.

use std::path::{Path, PathBuf};

use profile::{Books, Notice, Unplaced};

use super::name::safe_label;
use crate::Result;
use crate::dir::Dir;

pub const STATS: &str = "stats";
const TOTAL: &str = "total_samples";
const LOST_BY_KERNEL: &str = "lost_records_by_kernel";
const THROTTLED: &str = "throttled";
const OVERFLOWS: &str = "event_lost_overflow";
const CPU_OVERFLOWS: &str = "sample_lost_overflow";

/// The files that count each kind of unplaced sample. All are read, and the first is written.
const LOSSES: [(Unplaced, &[&str]); 4] = [
    (Unplaced::NoMapping, &["lost_no_mapping"]),
    (
        Unplaced::TaskUnknown,
        &[
            "lost_no_app_for_user_sample",
            "lost_no_app_for_kernel_sample",
        ],
    ),
    (
        Unplaced::GuestMode,
        &["lost_invalid_domain", "lost_invalid_hypervisor_addr"],
    ),
    (
        Unplaced::Other,
        &["lost_samplefile", "lost_kernel", "lost_bt_no_mapping"],
    ),
];

/// The books of a session with `attributed` samples in its tree.
pub fn read(stats: &Dir, attributed: u64, warnings: &mut Vec<Notice>) -> Result<Books> {
    let mut number = |dir: &Dir, name: &str| {
        if !dir.has(name) {
            return None;
        }
        let text = dir.read(name, 64).unwrap_or_default();
        let number = String::from_utf8_lossy(&text).trim().parse::<u64>().ok();
        if number.is_none() {
            let path = dir.path().join(name);
            warnings.push(Notice::warning(format!(
                "{}: not a count; ignored",
                path.display()
            )));
        }
        number
    };
    let mut books = Books::default();
    for (reason, names) in LOSSES {
        let counts = names.iter().filter_map(|name| number(stats, name));
        if let sum @ 1.. = counts.fold(0, u64::saturating_add) {
            books.unplaced.insert(reason, sum);
        }
    }
    books.lost_by_kernel = number(stats, LOST_BY_KERNEL).unwrap_or(0);
    books.driver_overflows = number(stats, OVERFLOWS).unwrap_or(0);
    books.received =
        number(stats, TOTAL).unwrap_or(attributed.saturating_add(books.unplaced_total()));
    for name in stats.entries()? {
        let Ok(dir) = stats.dir(&name) else { continue };
        if name == THROTTLED {
            let events = dir.entries()?.into_iter();
            books.throttled = events.map(|e| e.to_string_lossy().into_owned()).collect();
        } else {
            let more = number(&dir, CPU_OVERFLOWS).unwrap_or(0);
            books.driver_overflows = books.driver_overflows.saturating_add(more);
        }
    }
    Ok(books)
}

/// The files that hold `books`, by their paths in the session.
pub fn derive(books: &Books) -> Vec<(PathBuf, String)> {
    let unplaced = |reason| books.unplaced.get(reason).copied().unwrap_or(0);
    let losses = LOSSES.iter().map(|(why, names)| (names[0], unplaced(why)));
    let mut counts: Vec<_> = losses.collect();
    counts.push((LOST_BY_KERNEL, books.lost_by_kernel));
    counts.push((OVERFLOWS, books.driver_overflows));
    counts.retain(|&(_, count)| count > 0);
    if !counts.is_empty() {
        counts.push((TOTAL, books.received));
    }
    let stats = Path::new(STATS);
    let counts = counts
        .iter()
        .map(|(name, count)| (stats.join(name), count.to_string()));
    let throttled = books.throttled.iter().map(|event| safe_label(event));
    let throttled: std::collections::BTreeSet<_> = throttled.collect();
    let throttled = throttled
        .iter()
        .map(|event| (stats.join(THROTTLED).join(event), String::new()));
    counts.chain(throttled).collect()
}
