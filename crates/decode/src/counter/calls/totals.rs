//! What the probes in functions have met, and what they have cost.

use std::time::Duration;

/// No trap takes more nanoseconds than this, so a longer gap between two is the program's own work.
const LONGEST_TRAP: u64 = 3000;

#[derive(Clone, Copy, Debug)]
pub(super) struct ProbeHit {
    pub time: u64,
    pub is_return: bool,
}

#[derive(Clone, Debug)]
pub struct ProbeTotals {
    /// For each function, its calls.
    pub calls: Vec<u64>,
    /// For each function, those of its calls that have been counted without a return.
    pub unreturned: Vec<u64>,
    /// For entries and for returns: the hits, and the shortest time until a thread's next hit.
    hits: [(u64, u64); 2],
}

impl ProbeTotals {
    pub(super) fn new(functions: usize) -> Self {
        Self {
            calls: vec![0; functions],
            unreturned: vec![0; functions],
            hits: [(0, LONGEST_TRAP); 2],
        }
    }

    /// Takes a thread's hit, and the one `before` it.
    pub(super) fn add(&mut self, hit: ProbeHit, before: Option<ProbeHit>) {
        self.hits[usize::from(hit.is_return)].0 += 1;
        if let Some(before) = before {
            let (_, shortest) = &mut self.hits[usize::from(before.is_return)];
            *shortest = hit.time.saturating_sub(before.time).min(*shortest);
        }
    }

    /// About the CPU time that the probes have taken. A trap lasts at most until the next hit, and
    /// that of an entry no longer than that of a return, which the kernel has to step through.
    pub fn cost(&self) -> Duration {
        let [(entries, after_entry), (returns, after_return)] = self.hits;
        Duration::from_nanos(entries * after_entry.min(after_return) + returns * after_return)
    }
}
