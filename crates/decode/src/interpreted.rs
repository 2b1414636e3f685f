//! Gives an interpreter's samples the frames of its language.
//!
//! Those frames are gone by the time that a sample is drained. They come from reads, which a timer of
//! their own takes at moments that have nothing to do with the program. A read stands for its
//! thread's time until the next read, and the samples in between measure that time. So totals, times
//! and labels are those of the samples, however many more of them there are than reads.

use std::collections::VecDeque;
use std::sync::Arc;

use profile::RuntimeAddr;
use unwind::UserState;

use crate::HashMap;
use crate::change::InterpreterFrames;
use crate::sample::{Mode, Role, Sample};

/// Nanoseconds after which the last read of a thread is forgotten.
const KEPT: u64 = 10_000_000_000;

/// Where an interpreter's thread was at one moment.
#[derive(Debug)]
pub struct ThreadRead {
    pub frames: InterpreterFrames,
    /// When the thread was free to go on. `None` if the read is not proved to be of that moment,
    /// and so has no calls.
    pub finished: Option<u64>,
    /// The nanoseconds that the reader has spent on this read.
    pub took: u64,
    /// `None` in a recording without callers. A read is then taken only in the interpreter's own
    /// code, and stands only for the samples there, which keep their addresses.
    pub native: Option<NativeState>,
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
        let read = reads[last].read.as_ref()?;
        let end = read.finished.filter(|&end| time < end)?;
        Some(end.min(time + read.took))
    }

    #[inline]
    pub(crate) fn is_interpreter(&self, pid: u32) -> bool {
        !self.processes.is_empty() && self.processes.contains_key(&pid)
    }

    /// With `None`, no read stands for the thread from `time` on, as after its exit.
    pub fn add(&mut self, time: u64, tid: u32, read: Option<ThreadRead>) {
        if read.is_some() || self.threads.contains_key(&tid) {
            let reads = self.threads.entry(tid).or_default();
            let (read, samples) = (read.map(Arc::new), 0);
            let position = reads.partition_point(|other| other.time <= time);
            reads.insert(
                position,
                TimedRead {
                    time,
                    read,
                    samples,
                },
            );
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
        let scope = &self.scope;
        let is_of_read =
            sample.role.samples_switches() && self.end_of_read(sample.tid, sample.time).is_some();
        if !(is_of_read || scope.roles.contains(&sample.role))
            || scope.cpus.binary_search(&sample.cpu).is_err()
        {
            return None;
        }
        let reads = self.threads.get_mut(&sample.tid)?;
        let position = reads.partition_point(|read| read.time <= sample.time);
        let last = reads.get_mut(position.checked_sub(1)?)?;
        let read = last.read.as_ref()?;
        if read.native.is_none() && !read.frames.interpreter.code.contains(&sample.ip.0) {
            return None;
        }
        last.samples = last.samples.saturating_add(1);
        let stands = last.samples <= scope.most_samples;
        self.is_repeat = stands && last.samples > 1;
        stands.then(|| read.clone())
    }
}
