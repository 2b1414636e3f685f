//! The readers of all CPUs, and the timers that wake them.

use std::io::PipeWriter;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use decode::{StackRoom, ThreadId, ThreadRead};
use events::Encoding;
use host::Process;
use perf::{Features, RingHandle, Rings, Stacks, WakingTimer, WakingTimers};
use runtimes::Placement;
use rustix::thread::CpuSet;

use super::credit::Credit;
use super::pace::Pace;
use super::proof::{Evidence, Tick};
use super::reader::{Directory, Post, Reader, STACK_BYTES, Source};
use crate::clock::monotonic;
use crate::decoders;
use crate::error::spawn;
use crate::mutex::lock;

const RING: usize = 32 << 10;
const RING_FOR_COPIES: usize = 4 * STACK_BYTES;
/// A CPU that a real-time task keeps busy is not waited for longer.
const STARTING_TIME: Duration = Duration::from_secs(1);
/// One process's timers take at most one in so many of the free descriptors.
const SHARE_OF_DESCRIPTORS: usize = 4;

/// The threads end when this value is dropped.
pub(super) struct Readers {
    /// The CPUs that have readers, in ascending order.
    pub cpus: Vec<u32>,
    pub directory: Arc<Mutex<Directory>>,
    timers: WakingTimers,
    rings: Vec<RingHandle>,
    posts: Vec<Arc<Mutex<Post>>>,
    evidence: Evidence,
    _closed_at_the_end: PipeWriter,
}

/// The timers that were opened on one process. Its children inherit them.
pub(super) struct Timers {
    pub opened: u64,
    /// With the thread that each was opened on.
    timers: Vec<(u32, Arc<WakingTimer>)>,
    pub pace: Mutex<Pace>,
    pub credit: Mutex<Credit<Arc<ThreadRead>>>,
    directory: Arc<Mutex<Directory>>,
}

impl Readers {
    /// The timers leave out what the event `like` does. The error is a reason for the user.
    pub fn start(like: &Encoding, features: Features, has_callers: bool) -> Result<Self, String> {
        let mut cpus = host::online_cpus().map_err(|error| error.to_string())?;
        cpus.retain(|&cpu| (cpu as usize) < CpuSet::MAX_CPU);
        let wanted = if has_callers { RING_FOR_COPIES } else { RING };
        let no_memory = |_| "the locked-memory limit (ulimit -l) leaves no room for its readers";
        let rings = Rings::map(&cpus, wanted, features).map_err(no_memory)?;
        let bytes = (rings.size / 4).min(STACK_BYTES) as u32;
        let stacks = match (has_callers, unwind::register_mask()) {
            (false, _) => Stacks::None,
            (true, Some(mask)) => Stacks::Copy { mask, bytes },
            (true, None) => return Err("stacks cannot be unwound on this architecture".into()),
        };
        let timers = WakingTimers::new(like, features, stacks);
        let timers = timers.ok_or("that needs Linux 4.3 or RHEL 7.3, which record switches")?;
        let (ended, running) = std::io::pipe().map_err(|error| error.to_string())?;
        let (ended, directory) = (Arc::new(ended), Arc::<Mutex<Directory>>::default());
        let (started, starts) = mpsc::channel();
        let mut posts = Vec::new();
        for ring in rings.rings {
            let (cpu, handle) = (ring.cpu, ring.handle());
            let decoder = decoders::of_one_event(features, &timers.attr);
            let post = Post::new(ring, decoder, StackRoom::of(&timers.attr));
            let post = Arc::new(Mutex::new(post));
            posts.push((cpu, handle, post.clone()));
            let (directory, ended, started) = (directory.clone(), ended.clone(), started.clone());
            let run = move || Reader::run(cpu, &post, &directory, &ended, started);
            spawn("interpreters", run).map_err(|error| error.to_string())?;
        }
        drop(started);
        let served = Vec::from_iter(std::iter::from_fn(|| {
            starts.recv_timeout(STARTING_TIME).ok()
        }));
        posts.retain(|(cpu, ..)| served.contains(cpu));
        let (cpus, rings, posts) = posts.into_iter().collect();
        Ok(Self {
            cpus,
            directory,
            timers,
            rings,
            posts,
            evidence: Evidence::default(),
            _closed_at_the_end: running,
        })
    }

    /// Opens stopped timers on all threads of `pid`, with periods around that of `pace`.
    pub fn attach(
        &self,
        pid: u32,
        interpreter: &Arc<Placement>,
        pace: Pace,
    ) -> Result<Timers, String> {
        let needed = Process::threads_of(pid).len() * self.rings.len();
        if needed > host::free_descriptors() / SHARE_OF_DESCRIPTORS {
            return Err("its threads need more descriptors than ulimit -n leaves".into());
        }
        let mut timers = Timers {
            opened: monotonic(),
            timers: Vec::new(),
            pace: pace.into(),
            credit: Credit::new(pace.ticks_per_read).into(),
            directory: self.directory.clone(),
        };
        // The threads are listed after the first has its timers, so that none of its own is missed.
        let others = std::iter::once_with(|| Process::threads_of(pid)).flatten();
        for tid in std::iter::once(pid).chain(others.filter(|&tid| tid != pid)) {
            for ring in &self.rings {
                match self
                    .timers
                    .open(tid, ring, pace.draw_period(), pace.ticks_per_read)
                {
                    Ok(timer) => timers.timers.push((tid, timer.into())),
                    Err(error) if error.is_task_gone() => break,
                    Err(error) => return Err(error.to_string()),
                }
            }
        }
        let sources = timers.timers.iter().map(|(tid, timer)| {
            let source = Source {
                interpreter: interpreter.clone(),
                pace,
                timer: Arc::downgrade(timer),
                tid: *tid,
            };
            (timer.source, source)
        });
        lock(&self.directory).by_source.extend(sources);
        Ok(timers)
    }

    /// The ticks that have been judged since the last call, and the waits that have begun.
    pub fn collect(&mut self) -> (Vec<Tick>, Vec<(u64, ThreadId)>) {
        let now = monotonic();
        for post in &self.posts {
            lock(post).hand_over(&self.directory, &mut self.evidence);
        }
        let directory = &mut *lock(&self.directory);
        for source in directory.closed.drain(..) {
            directory.by_source.remove(&source);
        }
        let waits = std::mem::take(&mut self.evidence.waits);
        (self.evidence.judge(now), waits)
    }
}

impl Timers {
    /// A timer that cannot be switched only costs frames, or time.
    pub fn switch(&self, on: bool) {
        for (_, timer) in &self.timers {
            let _ = timer.switch(on);
        }
    }

    pub fn were_opened_on(&self, tid: u32) -> bool {
        self.timers.iter().any(|&(thread, _)| thread == tid)
    }

    /// The ticks per read for the timers that should replace these, if any should.
    pub fn judge_pace(&self) -> Option<u32> {
        lock(&self.pace).judge(self.timers.len())
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        let sources = self.timers.iter().map(|(_, timer)| timer.source);
        lock(&self.directory).closed.extend(sources);
    }
}
