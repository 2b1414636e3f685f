//! Turns samples of any period into counts, each of which stands for the event's own count.
//!
//! What is left over goes to the next sample of the same event and thread, so a thread's counts
//! are off by less than one however its periods vary.

use std::num::NonZeroU64;

use indexmap::IndexMap;
use profile::{Event, EventId};

/// Beyond so many threads, most have ended, and all remainders start anew.
const MOST_THREADS: usize = 1 << 12;
/// 2^64 divided by the golden ratio. Its multiples spread evenly from the first few on.
const GOLDEN_FRACTION: u64 = 0x9e37_79b9_7f4a_7c15;

/// The remainder that the `nth` thread starts with. If all started from 0, threads with less than
/// one count would never get any.
fn first_remainder(nth: u64, count: u64) -> u64 {
    let fraction = nth.wrapping_mul(GOLDEN_FRACTION);
    ((u128::from(fraction) * u128::from(count)) >> 64) as u64
}

/// What one thread's samples of one period are worth.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Weight {
    /// An index into [`Remainders::by_thread`].
    thread: usize,
    count: u64,
    /// The period, as whole counts and the rest.
    whole: u64,
    rest: u64,
}

#[derive(Debug)]
pub(crate) struct Remainders {
    /// The count of each event.
    counts: Vec<u64>,
    /// By event and thread.
    by_thread: IndexMap<(EventId, u32), u64, foldhash::fast::RandomState>,
    threads_seen: u64,
}

impl Remainders {
    pub fn new(events: &[Event]) -> Self {
        Self {
            counts: events.iter().map(|event| event.count).collect(),
            by_thread: IndexMap::default(),
            threads_seen: 0,
        }
    }

    /// The weight of a sample of `period` events, or `None` if the sample is worth one count. A
    /// weight holds until the next call.
    #[inline]
    pub fn weight(
        &mut self,
        event: EventId,
        tid: u32,
        period: Option<NonZeroU64>,
    ) -> Option<Weight> {
        let (period, count) = (period?, self.counts[event.0 as usize]);
        if period.get() == count || count == 0 {
            return None;
        }
        if self.by_thread.len() > MOST_THREADS {
            self.by_thread.clear();
        }
        let entry = self.by_thread.entry((event, tid));
        let thread = entry.index();
        entry.or_insert_with(|| {
            self.threads_seen += 1;
            first_remainder(self.threads_seen, count)
        });
        Some(Weight {
            thread,
            count,
            whole: period.get() / count,
            rest: period.get() % count,
        })
    }

    /// The counts for so many more `samples`.
    #[inline]
    pub fn counts(&mut self, weight: Option<Weight>, samples: u64) -> u64 {
        let Some(weight) = weight else { return samples };
        let remainder = &mut self.by_thread[weight.thread];
        let rest = u128::from(weight.rest) * u128::from(samples) + u128::from(*remainder);
        let carried = match rest < weight.count.into() {
            true => 0,
            false => rest / u128::from(weight.count),
        };
        *remainder = (rest - carried * u128::from(weight.count)) as u64;
        (weight.whole.saturating_mul(samples)).saturating_add(carried as u64)
    }
}
