//! The thread that a sample wakes on its own CPU, to read the sampled thread's frames.
//!
//! The program waits while this thread runs, so it only copies. Whether a read was in time is judged
//! later, by the [proof](super::proof).

use std::collections::HashMap;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, mpsc};

use decode::{Change, Decoder, Mode, NativeState, Record, Sample, ThreadRead, raw_records};
use perf::Ring;
use runtimes::cpython::{self, CPython, Placement};
use runtimes::{Call, Memory, ProcessMemory, Runtime, Snapshot};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::lock;
use super::proof::{Attempt, Evidence};
use crate::clock::monotonic;

/// A deeper stack keeps only its native frames.
const MOST_CALLS: usize = 4096;
/// The interpreters of which a reader remembers what it has read.
const MOST_INTERPRETERS: usize = 32;
/// So much of the sample's copy of the stack must still be in the thread's memory.
const COMPARED_BYTES: usize = 512;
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
    let calls = reader.and_then(|(reader, left)| reader.read(sample, left, &interpreter));
    Some(Attempt {
        pid: sample.pid,
        tid: sample.tid,
        time: sample.time,
        finished: calls.is_some().then(monotonic),
        read: ThreadRead {
            interpreter,
            calls: calls.unwrap_or_default(),
            native: NativeState::of(sample),
        },
    })
}

pub(super) struct Reader {
    is_real_time: bool,
    /// Forked processes share an entry, since nothing in one is believed without a check.
    known: Vec<(Arc<Placement>, CPython, Snapshot)>,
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
            known: Vec::new(),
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
        let record = ProcessMemory { tid: sample.tid }.thread_record()?;
        let (runtime, snapshot) = self.state_of(interpreter);
        snapshot.renew(sample.tid);
        let memory: &dyn Memory = snapshot;
        if let Some(user) = sample.user {
            let top = &user.stack[..user.stack.len().min(COMPARED_BYTES)];
            if memory
                .bytes(user.stack_pointer()?, 0, top.len() as u64)
                .ok()?
                != top
            {
                return None;
            }
        }
        let depth = if sample.user.is_some() { MOST_CALLS } else { 1 };
        let mut calls = Vec::new();
        let is_whole = runtime
            .calls(memory, cpython::Thread { record, depth }, &mut calls)
            .ok()?;
        (is_whole || depth == 1).then_some(calls)
    }

    fn state_of(&mut self, interpreter: &Arc<Placement>) -> (&mut CPython, &mut Snapshot) {
        match self
            .known
            .iter()
            .position(|(known, ..)| Arc::ptr_eq(known, interpreter))
        {
            Some(position) => self.known[..=position].rotate_right(1),
            None => {
                self.known.truncate(MOST_INTERPRETERS - 1);
                let new = (
                    interpreter.clone(),
                    CPython::new(interpreter),
                    Snapshot::default(),
                );
                self.known.insert(0, new);
            }
        }
        let (_, runtime, snapshot) = &mut self.known[0];
        (runtime, snapshot)
    }
}

/// Waits for the ring's `wakeup`, and returns whether to go on. A real-time thread must never spin.
fn wait(wakeup: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> bool {
    let mut both = [wakeup, ended].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    rustix::io::retry_on_intr(|| poll(&mut both, None)).is_ok()
        && both.map(|fd| fd.revents()) == [PollFlags::IN, PollFlags::empty()]
}
