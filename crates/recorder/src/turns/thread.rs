//! The thread that begins each turn. It wakes up to 200 times a second, and so does nothing else.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Turns;
use crate::error::spawn;
use crate::mutex::lock;
use crate::{Reach, Result, RingSource, clock};

struct Shared {
    turns: Mutex<Turns>,
    has_begun: AtomicBool,
    is_over: AtomicBool,
}

/// The thread ends when this value is dropped.
pub(crate) struct TurnsThread {
    shared: Arc<Shared>,
    thread: JoinHandle<()>,
}

impl TurnsThread {
    /// The times of `turns` count from `began`. No turn ends before [`begin`](Self::begin).
    pub fn start(turns: Turns, source: &Arc<dyn RingSource>, began: Instant) -> Result<Self> {
        let shared = Arc::new(Shared {
            turns: turns.into(),
            has_begun: false.into(),
            is_over: false.into(),
        });
        let (ours, source) = (shared.clone(), source.clone());
        // No timer is on between two turns. A thread that lost its CPU there could wait behind
        // hundreds of busy ones, and nothing would count their time.
        let run = move || perf::without_preemption(|| ours.run(&*source, began));
        let thread = spawn("turns", run)?;
        Ok(Self { shared, thread })
    }

    pub fn begin(&self) {
        if !self.shared.has_begun.swap(true, Ordering::SeqCst) {
            self.thread.thread().unpark();
        }
    }

    pub fn turns(&self) -> MutexGuard<'_, Turns> {
        lock(&self.shared.turns)
    }
}

impl Drop for TurnsThread {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        self.thread.thread().unpark();
    }
}

impl Shared {
    fn run(&self, source: &dyn RingSource, began: Instant) {
        while !self.is_over.load(Ordering::SeqCst) {
            if !self.has_begun.load(Ordering::SeqCst) {
                thread::park();
                continue;
            }
            let (mut turns, now) = (lock(&self.turns), began.elapsed());
            if now >= turns.ends {
                turns.go_on(now, |period, reach| timed_turn(source, period, reach));
            }
            let ends = turns.ends;
            drop(turns);
            thread::park_timeout(ends.saturating_sub(began.elapsed()));
        }
    }
}

/// Gives the turn to `period`, and returns the CPU time that this took.
pub(crate) fn timed_turn(source: &dyn RingSource, period: u64, reach: Reach) -> Duration {
    let before = clock::thread_time();
    // An event whose CPU has gone refuses this, and has nothing to sample.
    let _ = source.take_turn(period, reach);
    Duration::from_nanos(clock::thread_time() - before)
}
