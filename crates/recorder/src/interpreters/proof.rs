//! Tells which reads show their threads as they were when sampled.
//!
//! That is so if the thread left its CPU right after the sample, and got no CPU until the read had
//! ended. The record of its return can be in any CPU's ring.

use decode::ThreadRead;

/// The nanoseconds that the kernel may take from a sample to the switch to the reader. A thread that
/// is not preempted at once keeps its CPU until the scheduler's next tick, which is far longer.
const SWITCH_TIME: u64 = 100_000;
/// A record's time is taken at most so many nanoseconds before the record can be drained.
const WRITING_TIME: u64 = 50_000_000;
/// A flood of switches must not fill the memory while the counting thread is held up.
const MOST_ARRIVALS: usize = 1 << 20;

pub(super) fn left_at_once(sampled: u64, left: u64) -> bool {
    left.saturating_sub(sampled) <= SWITCH_TIME
}

pub(super) struct Attempt {
    pub pid: u32,
    pub tid: u32,
    /// The time of the sample.
    pub time: u64,
    pub read: ThreadRead,
}

#[derive(Default)]
pub(super) struct Evidence {
    pub attempts: Vec<Attempt>,
    /// A thread, and a time at which it got a CPU.
    arrivals: Vec<(u32, u64)>,
    /// Records up to this time may be missing.
    lost_until: u64,
}

impl Evidence {
    pub fn note_arrival(&mut self, tid: u32, time: u64) {
        match self.arrivals.len() < MOST_ARRIVALS {
            true => self.arrivals.push((tid, time)),
            false => self.note_loss(time),
        }
    }

    pub fn note_loss(&mut self, until: u64) {
        self.lost_until = self.lost_until.max(until);
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.attempts.append(&mut other.attempts);
        self.arrivals.append(&mut other.arrivals);
        self.note_loss(other.lost_until);
    }

    /// Takes out the attempts that had ended by `time`, up to which all rings have been drained.
    /// Those that are not proved lose their calls.
    pub fn judge(&mut self, time: u64) -> Vec<Attempt> {
        self.arrivals.sort_unstable();
        let has_ended = |attempt: &mut Attempt| attempt.read.finished <= Some(time);
        let mut ended = Vec::from_iter(self.attempts.extract_if(.., has_ended));
        for attempt in &mut ended {
            let (tid, sampled) = (attempt.tid, attempt.time);
            let next = self
                .arrivals
                .partition_point(|&arrival| arrival <= (tid, sampled));
            let has_run = |end| {
                self.arrivals
                    .get(next)
                    .is_some_and(|&next| next <= (tid, end))
            };
            if sampled <= self.lost_until || attempt.read.finished.is_some_and(has_run) {
                attempt.read.finished = None;
                attempt.read.frames.calls.clear();
            }
        }
        let waiting = self.attempts.iter().map(|attempt| attempt.time);
        let oldest = waiting.fold(time.saturating_sub(WRITING_TIME), u64::min);
        self.arrivals.retain(|&(_, time)| time >= oldest);
        ended
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use decode::InterpreterFrames;
    use runtimes::cpython::{Layout, Placement};

    use super::*;

    fn evidence(reads: &[(u32, u64, u64)]) -> Evidence {
        let interpreter = Arc::new(Placement {
            layout: Layout::ALL[0],
            root: 0,
            code: 0..0,
            evaluator: 0..0,
        });
        let attempts = reads.iter().map(|&(tid, time, finished)| Attempt {
            pid: tid,
            tid,
            time,
            read: ThreadRead {
                frames: InterpreterFrames {
                    interpreter: interpreter.clone(),
                    calls: Vec::new(),
                },
                finished: Some(finished),
                took: finished - time,
                native: None,
            },
        });
        Evidence {
            attempts: attempts.collect(),
            ..Evidence::default()
        }
    }

    fn proved(evidence: &mut Evidence, time: u64) -> Vec<bool> {
        Vec::from_iter(
            evidence
                .judge(time)
                .iter()
                .map(|attempt| attempt.read.finished.is_some()),
        )
    }

    #[test]
    fn a_read_is_disproved_by_its_own_threads_return_or_by_a_loss() {
        let mut all = evidence(&[(7, 10, 20), (7, 30, 40), (8, 30, 40), (8, 50, 70)]);
        for (tid, time) in [(7, 35), (7, 5), (7, 21), (9, 31), (8, 41)] {
            all.note_arrival(tid, time);
        }
        assert_eq!(proved(&mut all, 60), [true, false, true]);
        // The last read had not ended, and a ring that was drained before it did tells of it now.
        all.note_arrival(8, 65);
        assert_eq!(proved(&mut all, 80), [false]);

        let mut all = evidence(&[(7, 10, 20), (7, 30, 40)]);
        all.note_loss(15);
        assert_eq!(proved(&mut all, 60), [false, true]);
    }
}
