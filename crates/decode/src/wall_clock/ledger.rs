//! The nanoseconds of one batch, until they become counts.
//!
//! Threads of one program, name and cgroup share an account for each state. Its estimates divide the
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

/// The labels of some time in an account.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Labelled {
    pub all: LabelsId,
    /// Only those that records tell of every wait, be it sampled or not: its process and its waker.
    pub measured: LabelsId,
}

#[derive(Debug)]
struct Claim {
    time: u64,
    stack: StackId,
    labels: Labelled,
    length: u64,
}

/// The time that claims divide, by the end of its slice and by its labels.
type Unplaced = BTreeMap<(u64, LabelsId), (SliceId, u64)>;
type Placed = HashMap<(LabelsId, StackId, SliceId), u64>;

#[derive(Debug)]
pub(crate) struct Account {
    /// The stack of the time that nothing stands for.
    no_stack: StackId,
    placed: Placed,
    unplaced: HashMap<LabelsId, Unplaced>,
    claims: Vec<Claim>,
    has_partial_claims: bool,
}

impl Account {
    /// Enters `length` nanoseconds of `slice`. Without a `stack` they are left to the claims.
    pub fn add(
        &mut self,
        stack: Option<StackId>,
        labels: LabelsId,
        slice: &TimedSlice,
        length: u64,
    ) {
        *match stack {
            Some(stack) => self.placed.entry((labels, stack, slice.id)).or_default(),
            None => {
                let unplaced = self.unplaced.entry(labels).or_default();
                let key = (slice.times.end, labels);
                &mut unplaced.entry(key).or_insert((slice.id, 0)).1
            }
        } += length;
    }

    /// Enters an estimate of `length` nanoseconds in `stack`, around `time`.
    pub fn claim(
        &mut self,
        time: u64,
        (stack, labels): (StackId, Labelled),
        length: u64,
        is_partial: bool,
    ) {
        self.has_partial_claims |= is_partial;
        self.claims.push(Claim {
            time,
            stack,
            labels,
            length,
        });
    }

    /// The one factor that fits all claims to the measured time.
    fn scale(&self) -> f64 {
        let measured: f64 = self
            .unplaced
            .values()
            .flat_map(Unplaced::values)
            .map(|&(_, sum)| sum as f64)
            .sum();
        let lengths = || self.claims.iter().map(|claim| claim.length as f64);
        let claimed: f64 = lengths().sum();
        let shortfall = match self.has_partial_claims {
            true => 0.0,
            false => CHANCE_SHORTFALL * lengths().map(|l| l * l).sum::<f64>().sqrt(),
        };
        measured.min(claimed + shortfall) / claimed.max(1.0)
    }

    /// Gives each claim its amount: first of the time with its own labels, so that the totals of
    /// processes and wakers stay near what was measured, and then of any that is left.
    fn settle(&mut self) {
        let scale = self.scale();
        self.claims.sort_by_key(|claim| claim.time);
        for claim in &mut self.claims {
            claim.length = (claim.length as f64 * scale).ceil() as u64;
            if let Some(unplaced) = self.unplaced.get_mut(&claim.labels.measured) {
                claim.take_from(unplaced, &mut self.placed);
            }
        }
        let mut rest = Unplaced::from_iter(self.unplaced.drain().flat_map(|(_, of_one)| of_one));
        for claim in &mut self.claims {
            claim.take_from(&mut rest, &mut self.placed);
        }
        for ((_, labels), (slice, left)) in rest {
            *self
                .placed
                .entry((labels, self.no_stack, slice))
                .or_default() += left;
        }
    }
}

impl Claim {
    /// Takes what the claim still lacks from the slices that are nearest to it and have time left.
    fn take_from(&mut self, unplaced: &mut Unplaced, placed: &mut Placed) {
        while self.length > 0
            && let Some(key) = nearest(
                unplaced,
                (self.time.saturating_add(1), self.labels.measured),
            )
            && let Some((slice, left)) = unplaced.get_mut(&key)
        {
            let taken = self.length.min(*left);
            (self.length, *left) = (self.length - taken, *left - taken);
            *placed
                .entry((self.labels.all, self.stack, *slice))
                .or_default() += taken;
            if *left == 0 {
                unplaced.remove(&key);
            }
        }
    }
}

/// The key of the slice among `slices` that holds the time in `key`, or else lies nearest to it.
fn nearest(slices: &Unplaced, key: (u64, LabelsId)) -> Option<(u64, LabelsId)> {
    let (earlier, later) = (slices.range(..key).next_back(), slices.range(key..).next());
    let middle = |end: u64| end.saturating_sub(profile::Slice::NARROWEST / 2);
    let keys = later.into_iter().chain(earlier).map(|(&key, _)| key);
    keys.min_by_key(|&(end, _)| middle(end).abs_diff(key.0))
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
            unplaced: HashMap::default(),
            claims: Vec::new(),
            has_partial_claims: false,
        })
    }

    /// Adds a count to `counts` for each `interval` of nanoseconds, and starts anew.
    pub fn close(&mut self, interval: u64, counts: &mut EventCounts) {
        for ((context, _), mut account) in self.accounts.drain(..) {
            account.settle();
            // Rounding in the order of time would fall in step with a loop. In this order, each
            // stack's sum under its labels and the account's are off by less than one count, and right on average.
            let mut cells = Vec::from_iter(account.placed);
            cells.sort_unstable();
            let mut remainder = self.random.u64(..interval);
            for ((labels, stack, slice), length) in cells {
                let sum = remainder + length;
                remainder = sum % interval;
                counts.add(context, stack, Stamp { slice, labels }, sum / interval);
            }
        }
    }
}
