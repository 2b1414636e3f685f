//! The thread that a sample wakes on its own CPU, to read the sampled thread's frames.
//!
//! The program waits while this thread runs, so it only copies. Whether a read was in time is judged
//! later, by the [proof](super::proof).

use std::collections::HashMap;
use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex, Weak, mpsc};

use decode::{
    Change, Decoder, InterpreterFrames, Mode, NativeState, RawRecord, ReadPause, Record, Sample,
    StackRoom, ThreadRead, raw_records,
};
use perf::{Ring, WakingTimer};
use runtimes::{Call, Placement, ProcessMemory};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::thread::{CpuSet, sched_setaffinity};

use super::copier::{Copier, MOST_CALLS};
use super::pace::Pace;
use super::proof::{Attempt, Evidence, Failure, Tick, left_at_once};
use crate::clock::monotonic;
use crate::mutex::lock;

/// About so many nanoseconds pass between a switch to a reader and the start of its read.
const WAKING_TIME: u64 = 20_000;
/// If so many reads of one CPU wait for the counting thread, later ones are dropped.
const MOST_WAITING: usize = 2048;
/// The most bytes of a stack that are unwound.
pub(super) const STACK_BYTES: usize = 32 << 10;

/// Where the interpreter is in each process that has timers.
#[derive(Default)]
pub(super) struct Directory {
    pub by_pid: HashMap<u32, Arc<Placement>>,
    /// By the ids of the timers.
    pub by_source: HashMap<u64, Source>,
    /// The ids of the timers that have been closed. Their samples may still be in the rings.
    pub closed: Vec<u64>,
}

#[derive(Clone)]
pub(super) struct Source {
    /// For children whose births have not been drained yet.
    pub interpreter: Arc<Placement>,
    pub pace: Pace,
    pub timer: Weak<WakingTimer>,
    /// The thread that the timer was opened on.
    pub tid: u32,
}

impl Source {
    /// Now and then draws the timer's period anew, after a read of the thread `tid`. At one period
    /// a loop could keep step with the reads, and threads that inherit the timer would all be read
    /// at the same points of their lives.
    fn vary_period(&self, tid: u32) {
        // A new period begins at once. The timer's own thread loses nothing by that only just after
        // its tick.
        let is_rare = tid != self.tid && self.pace.ticks_per_read == 1;
        if fastrand::u8(..if is_rare { 64 } else { 8 }) == 0
            && let Some(timer) = self.timer.upgrade()
        {
            timer.set_period(self.pace.draw_period());
        }
    }
}

impl Directory {
    fn source_of(&self, sample: &Sample<'_>) -> Option<Source> {
        let source = self.by_source.get(&sample.source)?;
        let interpreter = self.by_pid.get(&sample.pid);
        Some(Source {
            interpreter: interpreter.unwrap_or(&source.interpreter).clone(),
            timer: source.timer.clone(),
            ..*source
        })
    }
}

/// One CPU's ring, and what has been taken from it.
pub(super) struct Post {
    ring: Ring,
    decoder: Decoder,
    stack_room: Option<StackRoom>,
    /// The records that have been drained, and not looked at.
    bytes: Vec<u8>,
    /// Follows the kernel's count, by which a sample wakes the reader.
    ticks: u32,
    /// The reads in `evidence`.
    waiting: usize,
    evidence: Evidence,
}

impl Post {
    pub fn new(ring: Ring, decoder: Decoder, stack_room: Option<StackRoom>) -> Self {
        Self {
            ring,
            decoder,
            stack_room,
            bytes: Vec::new(),
            ticks: 0,
            waiting: 0,
            evidence: Evidence::default(),
        }
    }

    /// Drains the ring, and moves all that it has told to `all`.
    pub fn hand_over(&mut self, directory: &Mutex<Directory>, all: &mut Evidence) {
        self.drain(directory, None);
        all.take_from(&mut self.evidence);
        self.waiting = 0;
    }

    /// Without a `reader`, only a sample whose thread still waits for one can yet get its calls.
    fn drain(&mut self, directory: &Mutex<Directory>, mut reader: Option<&mut Reader>) {
        let (bytes, evidence) = (&mut self.bytes, &mut self.evidence);
        let mut drained = bytes.len();
        self.ring.drain(|parts| {
            drained += parts[0].len() + parts[1].len();
            match self.stack_room {
                Some(room) => room.copy_without_unused(parts, bytes),
                None => parts.iter().for_each(|part| bytes.extend_from_slice(part)),
            }
        });
        // The kernel tells of a loss only with the next record that fits.
        if drained > self.ring.size() * 7 / 8 {
            evidence.note_loss(monotonic());
        }
        let (mut records, mut kept) = (raw_records(bytes), 0);
        let mut next = records.next();
        while let Some(raw) = std::mem::replace(&mut next, records.next()) {
            let switch = next.filter(|_| raw.is_sample());
            let left = switch.and_then(|switch| match self.decoder.decode(switch, 0) {
                Record::Change {
                    time,
                    thread,
                    change: Change::SwitchedOut { .. },
                } => Some((thread.tid, time)),
                _ => None,
            });
            let sample = match self.decoder.decode(raw, 0) {
                Record::Sample(sample) => sample,
                Record::Change {
                    time,
                    thread,
                    change: Change::SwitchedIn { .. },
                } => {
                    evidence.note_arrival(thread.tid, time);
                    continue;
                }
                Record::Change {
                    time,
                    thread,
                    change:
                        Change::SwitchedOut {
                            is_preempted: false,
                            ..
                        },
                } => {
                    evidence.note_wait(thread, time);
                    continue;
                }
                Record::Lost { .. } => {
                    evidence.note_loss(monotonic());
                    continue;
                }
                _ => continue,
            };
            let Some(source) = lock(directory).source_of(&sample) else {
                continue;
            };
            let left = left.and_then(|(tid, time)| (tid == sample.tid).then_some(time));
            let wakes = self.ticks + 1 >= source.pace.ticks_per_read;
            let is_open = || !lock(directory).closed.contains(&sample.source);
            if wakes && reader.is_none() && (next.is_none() || left.is_some()) && is_open() {
                let size = |raw: RawRecord<'_>| RawRecord::HEADER_SIZE + raw.body.len();
                let rest = size(raw) + next.map_or(0, size);
                let start = raw.body.as_ptr().addr() - bytes.as_ptr().addr();
                if start - RawRecord::HEADER_SIZE + rest == bytes.len() {
                    kept = rest;
                    break;
                }
            }
            self.ticks = self.ticks + 1 - if wakes { source.pace.ticks_per_read } else { 0 };
            if self.waiting >= MOST_WAITING {
                evidence.note_loss(monotonic());
            } else if sample.user.is_some() || source.interpreter.code.contains(&sample.ip.0) {
                self.waiting += usize::from(wakes);
                if wakes && reader.is_some() {
                    source.vary_period(sample.tid);
                }
                let reader = reader.as_deref_mut().zip(left);
                evidence.ticks.push(Tick {
                    thread: sample.thread(),
                    time: sample.time,
                    attempt: wakes.then(|| attempt(&sample, source, reader).into()),
                });
            }
        }
        drop(records);
        bytes.drain(..bytes.len() - kept);
    }
}

/// What `sample` gives. Its calls are read if there is a `reader`, which comes with the time at
/// which the thread left its CPU.
fn attempt(sample: &Sample<'_>, source: Source, reader: Option<(&mut Reader, u64)>) -> Attempt {
    let (began, interpreter) = (monotonic(), source.interpreter);
    let calls = reader.map_or(Err(Failure::Late), |(reader, left)| {
        reader.read(sample, left, &interpreter)
    });
    let has_short_copy = calls.is_ok() && source.pace.ticks_per_read > 1;
    let rest_of_stack = has_short_copy.then(|| rest_of_stack(sample)).flatten();
    let end = monotonic();
    let took = end - began + WAKING_TIME;
    let outcome = calls.as_ref().map(|_| ReadPause { end, took });
    let outcome = outcome.map_err(|&failure| failure);
    let calls = calls.unwrap_or_default();
    let frames = InterpreterFrames { interpreter, calls };
    Attempt {
        outcome,
        is_of_user_mode: sample.mode != Mode::Kernel,
        rest_of_stack: rest_of_stack.unwrap_or_default(),
        read: ThreadRead::new(
            sample.thread(),
            sample.time,
            frames,
            NativeState::of(sample),
        ),
    }
}

/// The memory that follows the sample's copy of the stack.
fn rest_of_stack(sample: &Sample<'_>) -> Option<Vec<u8>> {
    let user = sample.user?;
    let start = user.stack_pointer()?.checked_add(user.stack.len() as u64)?;
    let mut bytes = vec![0; STACK_BYTES.checked_sub(user.stack.len())?];
    let memory = ProcessMemory { tid: sample.tid };
    let len = memory.gather([(start, bytes.len())], &mut bytes).ok()?;
    bytes.truncate(len);
    Some(bytes)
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
    ) -> Result<Vec<Call>, Failure> {
        // In the kernel a thread can go on for long, but a real-time reader has its turn before
        // the thread is back in its own code.
        let cannot_have_moved = sample.mode == Mode::Kernel && self.is_real_time;
        if !cannot_have_moved && !left_at_once(sample.time, left) {
            return Err(Failure::Late);
        }
        let depth = if sample.user.is_some() { MOST_CALLS } else { 1 };
        self.copier
            .calls(interpreter, sample.tid, sample.user, depth)
            .ok_or(Failure::Unreadable)
    }
}

/// Waits for the ring's `wakeup`, and returns whether to go on. A real-time thread must never spin.
fn wait(wakeup: BorrowedFd<'_>, ended: BorrowedFd<'_>) -> bool {
    let mut both = [wakeup, ended].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
    rustix::io::retry_on_intr(|| poll(&mut both, None)).is_ok()
        && both.map(|fd| fd.revents()) == [PollFlags::IN, PollFlags::empty()]
}
