//! Which code had an address at the time of a sample.
//!
//! The JVM is read a little after each sample, and may have put other code there meanwhile. Code
//! that was seen both before and after a sample is certain. Code that is first seen after a sample
//! is believed only if no class was unloaded meanwhile, and the JVM shows no haste. Unless its cache
//! is nearly full, HotSpot otherwise frees only code that has not run for seconds.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

const SECOND: u64 = 1_000_000_000;
/// The JVM shows haste if it frees code this soon after the code ran.
const HASTE: u64 = SECOND / 2;
/// How long new code stays in doubt after a sign of haste.
const DOUBT: u64 = 5 * SECOND;
/// A look at the JVM says nothing about a sample that is further from it than this.
const FURTHEST_GUESS: u64 = 3 * SECOND;
/// How long code that is gone or idle is kept, for the samples that have yet to be named.
const KEPT_FOR: u64 = 60 * SECOND;
const MOST_GONE: usize = 1024;
/// No more code is added once the kept code has taken this many bytes to read.
const MOST_BYTES: usize = 256 << 20;

/// Code at one address. All times are nanoseconds on the clock of the samples.
pub(super) struct Piece<T> {
    pub code: T,
    addresses: Range<u64>,
    bytes: usize,
    /// The code was certainly there from the start of these times to their end.
    pub seen: Range<u64>,
    /// The times of the first and the last sample that were matched with it.
    sampled: Range<u64>,
    /// The last time at which it was of use, which includes naming an old sample.
    used: u64,
    /// Whether the samples from before it was seen may belong to other code.
    is_in_doubt: bool,
}

pub(super) struct History<T> {
    /// The pieces that are still there, by their start addresses. No two overlap.
    present: BTreeMap<u64, Piece<T>>,
    gone: VecDeque<Piece<T>>,
    bytes: usize,
    /// When the doubt after the last sign of haste ends.
    doubt_ends: u64,
    /// When classes were last found to have been unloaded.
    unloaded: u64,
}

impl<T> Piece<T> {
    pub fn note_sample(&mut self, time: u64) {
        self.sampled = self.sampled.start.min(time)..self.sampled.end.max(time);
        self.used = self.used.max(time);
    }

    /// `may_guess_on` says that the JVM ended soon after it was last seen.
    fn had(&self, address: u64, time: u64, may_guess_on: bool) -> bool {
        let is_near = |seen: u64| seen.abs_diff(time) <= FURTHEST_GUESS;
        let may_guess_back = !self.is_in_doubt && time >= self.sampled.start;
        self.addresses.contains(&address)
            && (time >= self.seen.start || may_guess_back && is_near(self.seen.start))
            && (time <= self.seen.end || may_guess_on && is_near(self.seen.end))
    }
}

impl<T> History<T> {
    pub fn new() -> Self {
        Self {
            present: BTreeMap::new(),
            gone: VecDeque::new(),
            bytes: 0,
            doubt_ends: 0,
            unloaded: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MOST_BYTES
    }

    /// The piece that was last seen at `address`.
    pub fn present_at(&mut self, address: u64) -> Option<&mut Piece<T>> {
        let (_, piece) = self.present.range_mut(..=address).next_back()?;
        piece.addresses.contains(&address).then_some(piece)
    }

    /// Adds code that took `bytes` to read, and was `seen` for a sample at `time`.
    pub fn add(
        &mut self,
        code: T,
        addresses: Range<u64>,
        bytes: usize,
        time: u64,
        seen: Range<u64>,
    ) {
        while let Some((&start, old)) = self.present.range(..addresses.end).next_back()
            && old.addresses.end > addresses.start
        {
            self.remove(start, time);
        }
        let piece = Piece {
            code,
            addresses,
            bytes,
            used: seen.end,
            seen,
            sampled: time..time,
            is_in_doubt: self.is_in_doubt(time),
        };
        self.bytes += bytes;
        self.present.insert(piece.addresses.start, piece);
    }

    /// Notes that the piece at `address` was found to be gone, because of a sample at `time`.
    pub fn remove(&mut self, address: u64, time: u64) {
        let start = self.present_at(address).map(|piece| piece.addresses.start);
        let Some(piece) = start.and_then(|start| self.present.remove(&start)) else {
            return;
        };
        // Up to a whole interval between two looks may pass unseen.
        if time.saturating_sub(piece.sampled.end.max(piece.seen.end)) < HASTE {
            self.note_haste(time);
        }
        self.gone.push_back(piece);
        if self.gone.len() > MOST_GONE {
            self.bytes -= self.gone.pop_front().map_or(0, |piece| piece.bytes);
        }
    }

    /// Notes that any code may have been freed before `now`.
    pub fn note_unloading(&mut self, now: u64) {
        self.unloaded = now;
    }

    /// Notes that code which ran at about `time` is gone already.
    pub fn note_haste(&mut self, time: u64) {
        if time >= self.doubt_ends {
            let all = self.present.values_mut().chain(&mut self.gone);
            for piece in all.filter(|piece| piece.seen.start.saturating_add(HASTE) >= time) {
                piece.is_in_doubt = true;
            }
        }
        self.doubt_ends = self.doubt_ends.max(time.saturating_add(DOUBT));
    }

    /// The code that had `address` at `time`, if that is certain enough.
    pub fn at(&mut self, address: u64, time: u64, now: u64, has_ended: bool) -> Option<&T> {
        // Nothing tells what a JVM did in its last moments, but what it did just before.
        let calm_since = self
            .doubt_ends
            .max(self.unloaded.saturating_add(FURTHEST_GUESS));
        let may_guess_on = has_ended && time >= calm_since;
        let present = self.present.range_mut(..=address).next_back();
        let present = present.filter(|(_, piece)| piece.had(address, time, may_guess_on));
        let mut gone = self.gone.iter_mut();
        let gone = move || gone.rfind(|piece| piece.had(address, time, false));
        let piece = present.map(|(_, piece)| piece).or_else(gone)?;
        piece.used = now;
        Some(&piece.code)
    }

    /// The code at `address`, if the JVM was never seen to put other code there or to show haste.
    pub fn only_at(&mut self, address: u64, now: u64) -> Option<&T> {
        let had_other = self.gone.iter().any(|p| p.addresses.contains(&address));
        let is_certain = !had_other && self.doubt_ends < now;
        let piece = self.present_at(address).filter(|_| is_certain)?;
        piece.used = now;
        Some(&piece.code)
    }

    /// Whether code that ran at `time` may have been replaced before it could be seen.
    pub fn is_in_doubt(&self, time: u64) -> bool {
        time < self.doubt_ends.max(self.unloaded)
    }

    pub fn forget_idle(&mut self, now: u64) {
        let is_kept = |piece: &Piece<T>| now.saturating_sub(piece.used) < KEPT_FOR;
        self.present.retain(|_, piece| is_kept(piece));
        self.gone.retain(is_kept);
        let all = self.present.values().chain(&self.gone);
        self.bytes = all.map(|piece| piece.bytes).sum();
    }
}
