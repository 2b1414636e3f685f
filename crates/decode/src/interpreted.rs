//! Gives an interpreter's samples the frames of its language.
//!
//! Those frames are gone by the time that a sample is drained. They come from reads, which a timer of
//! their own takes at moments that have nothing to do with the program. A read stands for its
//! thread's time until the next read, and the samples in between measure that time. So totals, times
//! and labels are those of the samples, however many more of them there are than reads.
//!
//! A short thread can end before its read has had all its weight. The samples of threads that were
//! not read then make that up, and are filed under the thread that was.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use profile::{Labels, RuntimeAddr};
use unwind::UserState;

use crate::HashMap;
use crate::change::{InterpreterFrames, ThreadId};
use crate::sample::{Mode, Role, Sample};

/// Nanoseconds after which the last read of a thread is forgotten.
const KEPT: u64 = 10_000_000_000;
/// Nanoseconds after which a read takes no more samples of other threads.
const OPEN_TO_OTHERS: u64 = 1_000_000_000;

/// Where an interpreter's thread was at one moment.
#[derive(Debug)]
pub struct ThreadRead {
    pub(crate) thread: ThreadId,
    time: u64,
    /// Has no calls if the read is not proved to be of that moment.
    pub frames: InterpreterFrames,
    /// `None` in a recording without callers. A read is then taken only in the interpreter's own
    /// code, and stands only for the samples there, which keep their addresses.
    pub native: Option<NativeState>,
    /// Whether a sample has taken its stack from this read.
    is_used: AtomicBool,
    /// The labels of the thread, once another thread's sample has been filed under them.
    pub(crate) labels: OnceLock<Labels>,
}

impl ThreadRead {
    pub fn new(
        thread: ThreadId,
        time: u64,
        frames: InterpreterFrames,
        native: Option<NativeState>,
    ) -> Self {
        Self {
            thread,
            time,
            frames,
            native,
            is_used: false.into(),
            labels: OnceLock::new(),
        }
    }
}

/// The time for which a reader has kept a thread from its CPU.
#[derive(Clone, Copy, Debug)]
pub struct ReadPause {
    /// When the thread was free to go on.
    pub end: u64,
    /// The nanoseconds that the reader has spent on the read.
    pub took: u64,
}

/// The parts of a sample from which its stack is found.
#[derive(Debug)]
pub struct NativeState {
    mode: Mode,
    ip: RuntimeAddr,
    kernel_chain: Vec<u64>,
    registers: Vec<u64>,
    stack: Vec<u8>,
}

impl NativeState {
    pub fn of(sample: &Sample<'_>) -> Option<Self> {
        let user = sample.user?;
        Some(Self {
            mode: sample.mode,
            ip: sample.ip,
            kernel_chain: sample.chain.into(),
            registers: user.registers.into(),
            stack: user.stack.into(),
        })
    }

    /// Adds the memory that follows the copy of the stack.
    pub fn extend_stack(&mut self, bytes: &[u8]) {
        self.stack.extend_from_slice(bytes);
    }

    pub(crate) fn sample(&self) -> Sample<'_> {
        Sample {
            mode: self.mode,
            ip: self.ip,
            chain: &self.kernel_chain,
            user: Some(UserState {
                is_32_bit: false,
                registers: &self.registers,
                stack: &self.stack,
            }),
            ..Sample::default()
        }
    }
}

/// Which samples a read may stand for.
#[derive(Clone, Debug, Default)]
pub struct ReadScope {
    /// The roles whose samples measure time.
    pub roles: Vec<Role>,
    /// The CPUs that have readers, in ascending order.
    pub cpus: Vec<u32>,
    /// After so many samples without a new read, the reads must have stopped.
    pub most_samples: u32,
}

#[derive(Debug)]
struct TimedRead {
    time: u64,
    /// `None` ends the time for which the read before stands.
    read: Option<Arc<ThreadRead>>,
    /// Of the read that was taken at this time, which need not be the one that stands.
    pause: Option<ReadPause>,
    samples: u32,
}

#[derive(Debug)]
struct Interpreter {
    has_been_sampled: bool,
    /// Whether its frames can be read.
    is_read: bool,
}

/// The interpreters among the recorded processes, and the reads that samples may still need.
#[derive(Debug, Default)]
pub struct Reads {
    pub scope: ReadScope,
    processes: HashMap<u32, Interpreter>,
    /// Each thread's reads, in the order of their times.
    threads: HashMap<u32, VecDeque<TimedRead>>,
    is_repeat: bool,
}

impl Reads {
    pub fn add_interpreter(&mut self, pid: u32, is_read: bool) {
        let has_been_sampled = false;
        self.processes.insert(
            pid,
            Interpreter {
                has_been_sampled,
                is_read,
            },
        );
    }

    pub fn remove_interpreter(&mut self, pid: u32) {
        self.processes.remove(&pid);
    }

    pub fn has_been_sampled(&self, pid: u32) -> bool {
        self.processes
            .get(&pid)
            .is_some_and(|process| process.has_been_sampled)
    }

    /// Whether the process is an interpreter whose frames can be read.
    #[inline]
    pub fn is_read(&self, pid: u32) -> bool {
        self.processes
            .get(&pid)
            .is_some_and(|process| process.is_read)
    }

    /// If a reader has preempted the thread `tid` at `time`, when the thread could have gone on.
    pub(crate) fn end_of_read(&self, tid: u32, time: u64) -> Option<u64> {
        let reads = self.threads.get(&tid)?;
        let last = reads
            .partition_point(|read| read.time <= time)
            .checked_sub(1)?;
        let pause = reads[last].pause.filter(|pause| time < pause.end)?;
        Some(pause.end.min(time + pause.took))
    }

    #[inline]
    pub(crate) fn is_interpreter(&self, pid: u32) -> bool {
        !self.processes.is_empty() && self.processes.contains_key(&pid)
    }

    /// Lets `read` stand for the thread `tid` from `time` on.
    pub fn add(&mut self, time: u64, tid: u32, read: Arc<ThreadRead>, pause: Option<ReadPause>) {
        insert(
            self.threads.entry(tid).or_default(),
            time,
            Some(read),
            pause,
        );
    }

    /// Says that no read stands for the thread `tid` from `time` on, as after its exit.
    pub fn end(&mut self, time: u64, tid: u32) {
        if let Some(reads) = self.threads.get_mut(&tid) {
            insert(reads, time, None, None);
        }
    }

    /// Says that all samples up to `horizon` have been counted.
    pub(crate) fn settle(&mut self, horizon: u64) {
        self.threads.retain(|_, reads| {
            let settled = reads.partition_point(|read| read.time <= horizon);
            reads.drain(..settled.saturating_sub(1));
            reads.pop_front_if(|first| {
                first.read.is_none() || first.time.saturating_add(KEPT) < horizon
            });
            !reads.is_empty()
        });
    }

    /// Whether the sample that was just walked has taken its stack from a read that an earlier one
    /// has had. Such a sample adds to the counts, but is no further observation.
    #[inline]
    pub(crate) fn take_repeat(&mut self) -> bool {
        std::mem::take(&mut self.is_repeat)
    }

    /// The read that stands for `sample`, which is of an interpreter.
    pub(crate) fn standing_for(&mut self, sample: &Sample<'_>) -> Option<Arc<ThreadRead>> {
        self.processes.get_mut(&sample.pid)?.has_been_sampled = true;
        let (position, read) = self.find(sample)?;
        let read = read.clone();
        self.threads.get_mut(&sample.tid)?[position].samples += 1;
        self.is_repeat = read.is_used.swap(true, Ordering::Relaxed);
        Some(read)
    }

    /// The read that would stand for `sample`, if that is of another thread.
    #[inline]
    pub(crate) fn of_other_thread(&self, sample: &Sample<'_>) -> Option<&ThreadRead> {
        if !self.is_interpreter(sample.pid) {
            return None;
        }
        let (_, read) = self.find(sample)?;
        (read.thread.tid != sample.tid).then_some(read)
    }

    /// The read that stands for `sample`, and its position among those of the sample's thread.
    fn find(&self, sample: &Sample<'_>) -> Option<(usize, &Arc<ThreadRead>)> {
        let scope = &self.scope;
        let is_of_read =
            sample.role.samples_switches() && self.end_of_read(sample.tid, sample.time).is_some();
        if !(is_of_read || scope.roles.contains(&sample.role))
            || scope.cpus.binary_search(&sample.cpu).is_err()
        {
            return None;
        }
        let reads = self.threads.get(&sample.tid)?;
        let position = reads.partition_point(|read| read.time <= sample.time);
        let position = position.checked_sub(1)?;
        let read = reads[position].read.as_ref()?;
        let is_own = read.thread.tid == sample.tid;
        let stands = (read.native.is_some() || read.frames.interpreter.code.contains(&sample.ip.0))
            && (is_own || sample.time.saturating_sub(read.time) <= OPEN_TO_OTHERS)
            && reads[position].samples < scope.most_samples;
        stands.then_some((position, read))
    }
}

fn insert(
    reads: &mut VecDeque<TimedRead>,
    time: u64,
    read: Option<Arc<ThreadRead>>,
    pause: Option<ReadPause>,
) {
    let position = reads.partition_point(|other| other.time <= time);
    let new = TimedRead {
        time,
        read,
        pause,
        samples: 0,
    };
    reads.insert(position, new);
}
