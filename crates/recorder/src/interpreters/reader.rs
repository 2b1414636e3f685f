//! The thread that a sample wakes on its own CPU, to read the sampled thread's frames.
//!
//! The program waits while this thread runs, so it only copies. Whether a read was in time is judged
//! later, by the [proof](super::proof).

use std::collections::HashMap;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, mpsc};

use decode::{
    Change, Decoder, InterpreterFrames, Mode, NativeState, Record, Sample, ThreadRead, raw_records,
};
use perf::Ring;
use runtimes::Call;
use runtimes::cpython::Placement;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::copier::{Copier, MOST_CALLS};
use super::proof::{Attempt, Evidence};
use crate::clock::monotonic;
use crate::mutex::lock;

/// About so many nanoseconds pass between a switch to a reader and the start of its read.
const WAKING_TIME: u64 = 20_000;
/// If so many reads of one CPU wait for the counting thread, later ones are dropped.
const MOST_WAITING: usize = 2048;

/// Where the interpreter is in each process that has timers.
#[derive(Default)]
pub(super) struct Directory {
    pub by_pid: HashMap<u32, Arc<Placement>>,
    /// By the ids of the timers, for children whose births have not been drained yet.
    pub by_source: HashMap<u64, Arc<Placement>>,
}

/// One CPU's ring, and what has been taken from it.
pub(super) struct Post {
    ring: Ring,
    decoder: Decoder,
    bytes: Vec<u8>,
    pub evidence: Evidence,
}

impl Post {
    pub fn new(ring: Ring, decoder: Decoder) -> Self {
        Self {
            ring,
            decoder,
            bytes: Vec::new(),
            evidence: Evidence::default(),
        }
    }

    /// Drains the ring. Without a `reader`, its samples get no calls.
    pub fn drain(&mut self, directory: &Mutex<Directory>, mut reader: Option<&mut Reader>) {
        let (bytes, evidence) = (&mut self.bytes, &mut self.evidence);
        bytes.clear();
        self.ring
            .drain(|parts| parts.iter().for_each(|part| bytes.extend_from_slice(part)));
        // The kernel tells of a loss only with the next record that fits.
        if bytes.len() > self.ring.size() * 7 / 8 {
            evidence.note_loss(monotonic());
        }
        let mut records = raw_records(bytes).peekable();
        while let Some(raw) = records.next() {
            let next = records.peek().filter(|_| raw.is_sample());
            let left = next.and_then(|&next| match self.decoder.decode(next, 0) {
                Record::Change {
                    time,
                    thread,
                    change: Change::SwitchedOut { .. },
                } => Some((thread.tid, time)),
                _ => None,
            });
            match self.decoder.decode(raw, 0) {
                Record::Sample(sample) if evidence.attempts.len() < MOST_WAITING => {
                    let left = left
                        .filter(|&(tid, _)| tid == sample.tid)
                        .map(|(_, time)| time);
                    let reader = reader.as_deref_mut().zip(left);
                    evidence
                        .attempts
                        .extend(attempt(&sample, directory, reader));
                }
                Record::Change {
                    time,
                    thread,
                    change: Change::SwitchedIn { .. },
                } => {
                    evidence.note_arrival(thread.tid, time);
                }
                Record::Sample(_) | Record::Lost { .. } => evidence.note_loss(monotonic()),
                _ => {}
            }
        }
    }
}

/// What `sample` gives. Its calls are read if there is a `reader`, which comes with the time at
/// which the thread left its CPU.
fn attempt(
    sample: &Sample<'_>,
    directory: &Mutex<Directory>,
    reader: Option<(&mut Reader, u64)>,
) -> Option<Attempt> {
    let directory = lock(directory);
    let interpreter =
        (directory.by_pid.get(&sample.pid)).or_else(|| directory.by_source.get(&sample.source));
    let interpreter = interpreter?.clone();
    drop(directory);
    if sample.user.is_none() && !interpreter.code.contains(&sample.ip.0) {
        return None;
    }
    let began = monotonic();
    let calls = reader.and_then(|(reader, left)| reader.read(sample, left, &interpreter));
    let now = monotonic();
    Some(Attempt {
        pid: sample.pid,
        tid: sample.tid,
        time: sample.time,
        read: ThreadRead {
            native: NativeState::of(sample),
            finished: calls.is_some().then_some(now),
            took: now - began + WAKING_TIME,
            frames: InterpreterFrames {
                interpreter,
                calls: calls.unwrap_or_default(),
            },
        },
    })
}

pub(super) struct Reader {
    is_real_time: bool,
    copier: Copier,
}

impl Reader {
    /// Serves `post` from `cpu` until `ended` is readable. `started` gets the CPU once the thread is
    /// tied to it.
    pub fn run(
        cpu: u32,
        post: &Mutex<Post>,
        directory: &Mutex<Directory>,
        ended: &PipeReader,
        started: mpsc::Sender<u32>,
    ) {
        let mut only = CpuSet::new();
        only.set(cpu as usize);
        let wakeup = lock(post).ring.as_fd().try_clone_to_owned();
        // The priority comes first, or a busy CPU could keep this thread waiting.
        let is_real_time = perf::ask_to_preempt();
        let (Ok(wakeup), Ok(())) = (wakeup, sched_setaffinity(None, &only)) else {
            return;
        };
        let mut reader = Self {
            is_real_time,
            copier: Copier::default(),
        };
        let _ = started.send(cpu);
        drop(started);
        while wait(wakeup.as_fd(), ended.as_fd()) {
            lock(post).drain(directory, Some(&mut reader));
        }
    }

    fn read(
        &mut self,
        sample: &Sample<'_>,
        left: u64,
        interpreter: &Arc<Placement>,
    ) -> Option<Vec<Call>> {
        // In the kernel a thread can go on for long, but a real-time reader has its turn before
        // the thread is back in its own code.
        let cannot_have_moved = sample.mode == Mode::Kernel && self.is_real_time;
        if !cannot_have_moved && !super::proof::left_at_once(sample.time, left) {
            return None;
        }
        let depth = if sample.user.is_some() { MOST_CALLS } else { 1 };
        self.copier
            .calls(interpreter, sample.tid, sample.user, depth)
    }
}

/// Waits for the ring's `wakeup`, and returns whether to go on. A real-time thread must never spin.
fn wait(wakeup: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> bool {
    let mut both = [wakeup, ended].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    rustix::io::retry_on_intr(|| poll(&mut both, None)).is_ok()
        && both.map(|fd| fd.revents()) == [PollFlags::IN, PollFlags::empty()]
}
