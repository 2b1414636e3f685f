//! When the records of a file without times were written, as far as watching the file tells.

use std::ops::Range;

use super::clock::Time;
use super::timeline::PieceId;

/// The pieces that one reading of the file found.
struct Writing {
    first: PieceId,
    /// The times within which the pieces were announced.
    times: Range<Time>,
}

pub struct Writings {
    /// In ascending order of their pieces, and of both bounds of their times.
    all: Vec<Writing>,
    pieces: PieceId,
    /// All that was announced before this time has been read.
    read_up_to: Time,
}

impl Writings {
    pub fn new() -> Self {
        Self {
            all: Vec::new(),
            pieces: 0,
            read_up_to: Time::MIN,
        }
    }

    /// Notes a reading that began at `time`, after which there are so many `pieces`. None of them
    /// is newer than `changed`. A file that does not end with a whole record has a writer that
    /// holds records back.
    pub fn note(&mut self, time: Time, pieces: PieceId, changed: Time, ends_whole: bool) {
        if pieces > self.pieces {
            let before = self.all.last().map_or(Time::MIN, |last| last.times.end);
            self.all.push(Writing {
                first: std::mem::replace(&mut self.pieces, pieces),
                times: self.read_up_to..changed.max(self.read_up_to).max(before),
            });
        }
        if ends_whole {
            self.read_up_to = time;
        }
    }

    /// The pieces that may or may not have been announced by `time`. All before them had been, and
    /// none after them. `None` if the file may still lack some.
    pub fn in_doubt_at(&self, time: Time) -> Option<Range<PieceId>> {
        let first_after = |count: usize| self.all.get(count).map_or(self.pieces, |w| w.first);
        let certain = self.all.partition_point(|w| w.times.end < time);
        let possible = self.all.partition_point(|w| w.times.start < time);
        (time <= self.read_up_to).then(|| first_after(certain)..first_after(possible))
    }
}
