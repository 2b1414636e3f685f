//! What the probes in functions have met, and what they have cost.

use std::time::Duration;

use crate::sample::Mode;

/// No trap takes more nanoseconds than this, not even in a nested virtual machine.
const LONGEST_TRAP: u64 = 60_000;

#[derive(Clone, Copy, Debug)]
pub(super) struct ProbeHit {
    pub time: u64,
    pub is_return: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Gaps {
    count: u64,
    nanoseconds: u64,
}

#[derive(Clone, Debug)]
pub struct ProbeTotals {
    /// For each function, its calls.
    pub calls: Vec<u64>,
    /// For each function, those of its calls that have been left without a return.
    pub unreturned: Vec<u64>,
    /// After entries and after returns: the gaps until a thread's next hit that may be one trap.
    gaps: [Gaps; 2],
    /// The samples of the first event, and those of them that were taken in the kernel.
    samples: u64,
    in_kernel: u64,
}

impl ProbeTotals {
    pub(super) fn new(functions: usize) -> Self {
        Self {
            calls: vec![0; functions],
            unreturned: vec![0; functions],
            gaps: Default::default(),
            samples: 0,
            in_kernel: 0,
        }
    }

    /// Takes a thread's hit, and the one `before` it.
    pub(super) fn add(&mut self, hit: ProbeHit, before: Option<ProbeHit>) {
        if let Some(before) = before
            && let gap @ ..LONGEST_TRAP = hit.time.saturating_sub(before.time)
        {
            let gaps = &mut self.gaps[usize::from(before.is_return)];
            gaps.count += 1;
            gaps.nanoseconds += gap;
        }
    }

    #[inline]
    pub(crate) fn add_sample(&mut self, mode: Mode) {
        self.samples += 1;
        self.in_kernel += u64::from(mode == Mode::Kernel);
    }

    /// About how much of the `cpu_time` the probes have taken. A trap is time in the kernel, and lasts
    /// at most until the next hit. That of an entry takes no longer than that of a return, which the
    /// kernel always has to step through.
    pub fn cost(&self, cpu_time: Duration) -> Duration {
        let [entries, returns] = self.gaps;
        let of_a_return = returns.nanoseconds.checked_div(returns.count);
        let of_entries = entries.count * of_a_return.unwrap_or(LONGEST_TRAP);
        let traps = entries.nanoseconds.min(of_entries) + returns.nanoseconds;
        let in_kernel = cpu_time.mul_f64(self.in_kernel as f64 / self.samples.max(1) as f64);
        in_kernel.min(Duration::from_nanos(traps))
    }
}
