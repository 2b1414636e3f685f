//! The nanoseconds of one batch, until they become counts.
//!
//! Threads that no report can tell apart share an account for each state. Its estimates divide the
//! time that was measured in it and has no stack of its own. They never add to that time.

use std::collections::BTreeMap;

use fastrand::Rng;
use indexmap::IndexMap;
use profile::{Context, LabelsId, SliceId, StackId, Stamp};

use crate::HashMap;
use crate::event_counts::{EventCounts, TimedSlice};

/// Estimates that fall short of the measured time by up to so many of their standard deviations do
/// so by chance, and are stretched. Any further time has no stack.
const CHANCE_SHORTFALL: f64 = 2.0;

#[derive(Debug)]
struct Claim {
    time: u64,
    stack: StackId,
    length: u64,
}

#[derive(Debug)]
pub(crate) struct Account {
    /// The stack of the time that nothing stands for.
    pub no_stack: StackId,
    placed: HashMap<(StackId, SliceId), u64>,
    /// The time that the claims divide, by the end of its slice.
    unplaced: BTreeMap<u64, (SliceId, u64)>,
    claims: Vec<Claim>,
    has_partial_claims: bool,
}

impl Account {
    /// Enters `length` nanoseconds of `slice`. Without a `stack` they are left to the claims.
    pub fn add(&mut self, stack: Option<StackId>, slice: &TimedSlice, length: u64) {
        *match stack {
            Some(stack) => self.placed.entry((stack, slice.id)).or_default(),
            None => {
                &mut (self
                    .unplaced
                    .entry(slice.times.end)
                    .or_insert((slice.id, 0)))
                .1
            }
        } += length;
    }

    /// Enters an estimate of `length` nanoseconds in `stack`, around `time`.
    pub fn claim(&mut self, time: u64, stack: StackId, length: u64, is_partial: bool) {
        self.has_partial_claims |= is_partial;
        self.claims.push(Claim {
            time,
            stack,
            length,
        });
    }

    /// The one factor that fits all claims to the measured time.
    fn scale(&self) -> f64 {
        let measured: f64 = self.unplaced.values().map(|&(_, sum)| sum as f64).sum();
        let lengths = || self.claims.iter().map(|claim| claim.length as f64);
        let claimed: f64 = lengths().sum();
        let shortfall = match self.has_partial_claims {
            true => 0.0,
            false => CHANCE_SHORTFALL * lengths().map(|l| l * l).sum::<f64>().sqrt(),
        };
        measured.min(claimed + shortfall) / claimed.max(1.0)
    }

    /// Gives each claim its amount, in the slices that are nearest to it and have time left.
    fn settle(&mut self) {
        let scale = self.scale();
        self.claims.sort_by_key(|claim| claim.time);
        for claim in &self.claims {
            let mut wanted = (claim.length as f64 * scale).ceil() as u64;
            while wanted > 0
                && let Some(end) = nearest(&self.unplaced, claim.time)
                && let Some((slice, left)) = self.unplaced.get_mut(&end)
            {
                let taken = wanted.min(*left);
                (wanted, *left) = (wanted - taken, *left - taken);
                *self.placed.entry((claim.stack, *slice)).or_default() += taken;
                if *left == 0 {
                    self.unplaced.remove(&end);
                }
            }
        }
        for &(slice, left) in self.unplaced.values() {
            *self.placed.entry((self.no_stack, slice)).or_default() += left;
        }
    }
}

/// The end of the slice among `slices` that holds `time`, or else lies nearest to it.
fn nearest<T>(slices: &BTreeMap<u64, T>, time: u64) -> Option<u64> {
    let earlier = slices.range(..=time).next_back();
    let later = slices.range(time.saturating_add(1)..).next();
    let middle = |end: &u64| end.saturating_sub(profile::Slice::NARROWEST / 2);
    let ends = later.into_iter().chain(earlier).map(|(&end, _)| end);
    ends.min_by_key(|end| middle(end).abs_diff(time))
}

#[derive(Debug)]
pub(crate) struct Ledger {
    accounts: IndexMap<(Context, LabelsId), Account, foldhash::fast::RandomState>,
    random: Rng,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            accounts: IndexMap::default(),
            random: Rng::with_seed(0),
        }
    }
}

impl Ledger {
    pub fn account(&mut self, key: (Context, LabelsId), no_stack: StackId) -> &mut Account {
        self.accounts.entry(key).or_insert_with(|| Account {
            no_stack,
            placed: HashMap::default(),
            unplaced: BTreeMap::new(),
            claims: Vec::new(),
            has_partial_claims: false,
        })
    }

    /// Adds a count to `counts` for each `interval` of nanoseconds, and starts anew.
    pub fn close(&mut self, interval: u64, counts: &mut EventCounts) {
        for ((context, labels), mut account) in self.accounts.drain(..) {
            account.settle();
            // Rounding in the order of time would fall in step with a loop. In this order, each
            // stack's sum and the account's are off by less than one count, and right on average.
            let mut cells = Vec::from_iter(account.placed);
            cells.sort_unstable();
            let mut remainder = self.random.u64(..interval);
            for ((stack, slice), length) in cells {
                let sum = remainder + length;
                remainder = sum % interval;
                counts.add(context, stack, Stamp { slice, labels }, sum / interval);
            }
        }
    }
}
