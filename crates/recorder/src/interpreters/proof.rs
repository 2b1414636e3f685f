//! Tells which reads show their threads as they were when sampled.
//!
//! That is so if the thread left its CPU right after the sample, and got no CPU until the read had
//! ended. The record of its return can be in any CPU's ring.

use decode::{ReadPause, ThreadId, ThreadRead};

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

/// A sample of a timer in an interpreter.
pub(super) struct Tick {
    pub thread: ThreadId,
    pub time: u64,
    /// `None` if the sample was not to wake the reader.
    pub attempt: Option<Box<Attempt>>,
}

pub(super) struct Attempt {
    pub read: ThreadRead,
    pub is_of_user_mode: bool,
    /// What the sample's copy lacks of the stack.
    pub rest_of_stack: Vec<u8>,
    pub outcome: Result<ReadPause, Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The thread has run between the sample and the end of the read.
    Late,
    Unreadable,
}

impl Tick {
    fn end_of_read(&self) -> Option<u64> {
        Some(self.attempt.as_ref()?.outcome.ok()?.end)
    }
}

#[derive(Default)]
pub(super) struct Evidence {
    pub ticks: Vec<Tick>,
    /// A time, and a thread that began to wait then.
    pub waits: Vec<(u64, ThreadId)>,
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

    /// Of a thread's waits between two ticks, one is enough.
    pub fn note_wait(&mut self, thread: ThreadId, time: u64) {
        let last_tick = self.ticks.last().map_or(0, |tick| tick.time);
        let is_repeat = |&(then, same): &(u64, ThreadId)| same == thread && then > last_tick;
        if !self.waits.last().is_some_and(is_repeat) && self.waits.len() < MOST_ARRIVALS {
            self.waits.push((time, thread));
        }
    }

    pub fn note_loss(&mut self, until: u64) {
        self.lost_until = self.lost_until.max(until);
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.ticks.append(&mut other.ticks);
        self.waits.append(&mut other.waits);
        self.arrivals.append(&mut other.arrivals);
        self.note_loss(other.lost_until);
    }

    /// Takes out the ticks whose reads had ended by `time`, up to which all rings have been drained.
    /// Reads that are not proved lose their calls.
    pub fn judge(&mut self, time: u64) -> Vec<Tick> {
        self.arrivals.sort_unstable();
        let has_ended = |tick: &mut Tick| tick.end_of_read() <= Some(time);
        let mut ended = Vec::from_iter(self.ticks.extract_if(.., has_ended));
        for tick in &mut ended {
            let (tid, sampled) = (tick.thread.tid, tick.time);
            let (Some(end), Some(attempt)) = (tick.end_of_read(), &mut tick.attempt) else {
                continue;
            };
            let next = (self.arrivals).partition_point(|&arrival| arrival <= (tid, sampled));
            let has_run = (self.arrivals.get(next)).is_some_and(|&next| next <= (tid, end));
            if sampled <= self.lost_until || has_run {
                attempt.outcome = Err(Failure::Late);
                attempt.read.frames.calls.clear();
            } else if let Some(native) = &mut attempt.read.native {
                native.extend_stack(&attempt.rest_of_stack);
            }
        }
        let waiting = self.ticks.iter().map(|tick| tick.time);
        let oldest = waiting.fold(time.saturating_sub(WRITING_TIME), u64::min);
        self.arrivals.retain(|&(_, time)| time >= oldest);
        ended
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use decode::InterpreterFrames;
    use runtimes::Placement;
    use runtimes::cpython::{FrameReader, Layout};

    use super::*;

    fn evidence(reads: &[(u32, u64, u64)]) -> Evidence {
        let interpreter = Arc::new(Placement {
            pattern: Arc::new(FrameReader::new(Layout::ALL[0], 0)),
            root: 0,
            code: 0..0,
            evaluator: 0..0,
        });
        let ticks = reads.iter().map(|&(tid, time, end)| {
            let (interpreter, calls) = (interpreter.clone(), Vec::new());
            let (thread, frames) = (
                ThreadId::main(tid),
                InterpreterFrames { interpreter, calls },
            );
            let attempt = Attempt {
                read: ThreadRead::new(thread, time, frames, None),
                is_of_user_mode: true,
                rest_of_stack: Vec::new(),
                outcome: Ok(ReadPause { end, took: 0 }),
            };
            Tick {
                thread,
                time,
                attempt: Some(attempt.into()),
            }
        });
        Evidence {
            ticks: ticks.collect(),
            ..Evidence::default()
        }
    }

    fn proved(evidence: &mut Evidence, time: u64) -> Vec<bool> {
        Vec::from_iter(
            evidence
                .judge(time)
                .iter()
                .map(|tick| tick.end_of_read().is_some()),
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
