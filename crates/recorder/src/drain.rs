//! Empties the rings, and does nothing else: a full ring loses samples.

use std::ops::Range;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use decode::raw_records;
use rustix::event::{EventfdFlags, eventfd};

use crate::error::spawn;
use crate::{Error, Result, RingReader};

const RINGS_PER_THREAD: usize = 32;
/// Rings are read this often even if they are not filling, so that a new mapping's file is
/// opened while its process probably still lives. A short command is looked at sooner.
const FIRST_INTERVAL: Duration = Duration::from_millis(5);
pub(crate) const INTERVAL: Duration = Duration::from_millis(100);
/// While new tasks are watched for, the interval is this part of the run so far. What short tasks
/// lose before they are noticed then stays small beside the whole.
const WATCHFUL_PARTS: u32 = 50;
/// Rings that fill sooner are read at once, but handed on only with so many bytes. Each pass finds
/// the counting thread's caches cold.
pub(crate) const WORTH_A_PASS: usize = 512 << 10;
/// Each exit of a task wakes whoever waits for a ring. Amid many exits, rings that cannot fill so
/// soon are read this often, and not waited for.
const AMID_EXITS: Duration = Duration::from_millis(25);
/// After a flood, the buffers of any further passes are freed.
const MOST_SPARE_PASSES: usize = 32;

/// The longest time between two reads of the rings, when the recording has lasted for `elapsed`.
pub(crate) fn interval(elapsed: Duration, watches_for_tasks: bool) -> Duration {
    let parts = if watches_for_tasks { WATCHFUL_PARTS } else { 1 };
    (elapsed / parts).clamp(FIRST_INTERVAL, INTERVAL)
}

/// One read of one ring.
#[derive(Debug)]
struct RingRead {
    cpu: u32,
    /// Where its records lie in the bytes of the pass.
    bytes: Range<usize>,
    lacks_calls_until: Option<u64>,
}

/// One pass over one thread's rings. It reads them all at least twice: whatever a sample from
/// before the last round depends on was written before that sample, so the pass has it.
#[derive(Debug, Default)]
pub(crate) struct Pass {
    bytes: Vec<u8>,
    rings: Vec<RingRead>,
    /// Where in `rings` the last round begins.
    last_round: usize,
    /// So many of the first bytes are known to hold nothing but samples.
    plain_bytes: usize,
    thread: usize,
    began: Marks,
    /// Whether one of its rings was full.
    pub may_have_lost: bool,
}

impl Pass {
    /// The CPU and the bytes of each ring, in the first rounds and in the last.
    pub fn rounds(&self) -> [impl Iterator<Item = (u32, &[u8])>; 2] {
        let (first, last) = self.rings.split_at(self.last_round);
        [first, last].map(|reads| reads.iter().map(|r| (r.cpu, &self.bytes[r.bytes.clone()])))
    }

    /// For each read after which traced calls may be missing, its bytes and the end of the gap.
    pub fn gaps_in_calls(&self) -> impl Iterator<Item = (&[u8], u64)> {
        (self.rings.iter())
            .filter_map(|r| Some((&self.bytes[r.bytes.clone()], r.lacks_calls_until?)))
    }

    /// The memory that the pass takes, with a minimum that bounds the number of empty passes.
    pub fn weight(&self) -> usize {
        self.bytes.capacity().max(WORTH_A_PASS)
    }

    fn has_only_samples(&mut self) -> bool {
        let is_plain = raw_records(&self.bytes[self.plain_bytes..]).all(|raw| raw.is_sample());
        if is_plain {
            self.plain_bytes = self.bytes.len();
        }
        is_plain
    }
}

/// What had happened before a pass's last round began.
#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    /// A record of this time had been read. So once this pass is in, no older one is left in
    /// its rings.
    latest_record: u64,
    /// The number of passes that had been asked for.
    requests: u64,
}

#[derive(Debug, Default)]
struct SharedMarks {
    latest_record: AtomicU64,
    requests: AtomicU64,
    is_over: AtomicBool,
    most_held_bytes: AtomicUsize,
    watches_for_tasks: AtomicBool,
    is_urgent: AtomicBool,
    is_amid_exits: AtomicBool,
}

struct DrainHandle {
    wake: Arc<OwnedFd>,
    spare_passes: Sender<Pass>,
    last_pass: Marks,
}

/// The draining threads, as the thread that takes their passes sees them. They end with it.
pub(crate) struct Drains {
    shared: Arc<SharedMarks>,
    threads: Vec<DrainHandle>,
    deliver: Arc<dyn Fn(Pass) -> bool + Send + Sync>,
}

impl Drains {
    /// Each pass is given to `deliver`, until that returns false.
    pub fn start(
        rings: Vec<Box<dyn RingReader>>,
        deliver: impl Fn(Pass) -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut drains = Self {
            shared: Arc::default(),
            threads: Vec::new(),
            deliver: Arc::new(deliver),
        };
        drains.add(rings)?;
        Ok(drains)
    }

    /// Starts threads for further rings, which hold nothing from before the horizon.
    pub fn add(&mut self, mut rings: Vec<Box<dyn RingReader>>) -> Result<()> {
        while !rings.is_empty() {
            let (spare_passes, spare) = mpsc::channel();
            let wake = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
            let wake = Arc::new(wake.map_err(|errno| Error::Threads(errno.into()))?);
            let drain = Drain {
                rings: rings.split_off(rings.len().saturating_sub(RINGS_PER_THREAD)),
                thread: self.threads.len(),
                wake: wake.clone(),
                shared: self.shared.clone(),
                spare,
                began: Instant::now(),
            };
            let deliver = self.deliver.clone();
            spawn("drain", move || drain.run(&*deliver))?;
            self.threads.push(DrainHandle {
                wake,
                spare_passes,
                last_pass: Marks {
                    latest_record: self.horizon(),
                    requests: 0,
                },
            });
        }
        Ok(())
    }

    /// The time up to which all rings have been read, now that `pass` is in. `first_round` is the
    /// time of a record of its first rounds.
    pub fn horizon_with(&mut self, pass: &Pass, first_round: u64) -> u64 {
        self.threads[pass.thread].last_pass = Marks {
            latest_record: first_round.max(pass.began.latest_record),
            ..pass.began
        };
        self.horizon()
    }

    pub fn is_one_thread(&self) -> bool {
        self.threads.len() == 1
    }

    pub fn horizon(&self) -> u64 {
        let marks = self.threads.iter().map(|thread| thread.last_pass);
        marks.map(|marks| marks.latest_record).min().unwrap_or(0)
    }

    /// Takes back a pass whose records have been read; `latest_record` is the newest time so far.
    pub fn done_with(&mut self, pass: Pass, latest_record: u64) {
        self.shared
            .latest_record
            .store(latest_record, Ordering::SeqCst);
        let _ = self.threads[pass.thread].spare_passes.send(pass);
    }

    /// From now on, a pass that has only samples waits until it is asked for or has so many `bytes`.
    /// At usual rates, waking the counting thread and warming its caches costs more than counting does.
    pub fn hold_samples(&self, bytes: usize) {
        self.shared.most_held_bytes.store(bytes, Ordering::Relaxed);
    }

    /// Says whether new tasks must be noticed soon. When that begins, a pass is asked for.
    pub fn watch_for_tasks(&self, watches: bool) {
        let did_watch = (self.shared.watches_for_tasks).swap(watches, Ordering::Relaxed);
        if watches && !did_watch {
            self.request();
        }
    }

    /// Has the threads run ahead of the profiled ones, as far as this user may. Switches and copied
    /// stacks fill a ring in less time than a thread waits for a CPU among hundreds of others.
    pub fn hurry(&self) {
        self.shared.is_urgent.store(true, Ordering::Relaxed);
    }

    /// Says whether tasks end so often that waiting for the rings costs more than reading them.
    pub fn set_amid_exits(&self, is_amid: bool) {
        let is_amid = is_amid && !self.shared.is_urgent.load(Ordering::Relaxed);
        self.shared.is_amid_exits.store(is_amid, Ordering::Relaxed);
    }

    /// Asks every thread for a pass now.
    pub fn request(&self) {
        self.shared.requests.fetch_add(1, Ordering::SeqCst);
        for thread in &self.threads {
            let _ = rustix::io::write(&thread.wake, &1_u64.to_ne_bytes());
        }
    }

    pub fn have_answered(&self) -> bool {
        let requests = self.shared.requests.load(Ordering::SeqCst);
        self.threads
            .iter()
            .all(|thread| thread.last_pass.requests == requests)
    }
}

impl Drop for Drains {
    /// The rings are locked memory, which a next recording in this process needs at once.
    fn drop(&mut self) {
        self.shared.is_over.store(true, Ordering::SeqCst);
        self.request();
    }
}

struct Drain {
    rings: Vec<Box<dyn RingReader>>,
    thread: usize,
    wake: Arc<OwnedFd>,
    shared: Arc<SharedMarks>,
    spare: Receiver<Pass>,
    began: Instant,
}

impl Drain {
    fn run(mut self, deliver: impl Fn(Pass) -> bool) {
        let (mut spares, mut hurries) = (Vec::new(), false);
        loop {
            if !hurries && self.shared.is_urgent.load(Ordering::Relaxed) {
                hurries = true;
                perf::ask_to_preempt();
            }
            let mut due = self.due_after(Instant::now());
            let mut is_asked_for = self.wait(due);
            // The one that came back last is the likeliest to be in the cache.
            spares.extend(self.spare.try_iter());
            let mut pass = spares.pop().unwrap_or_default();
            spares.truncate(MOST_SPARE_PASSES);
            pass.thread = self.thread;
            pass.bytes.clear();
            pass.rings.clear();
            (pass.plain_bytes, pass.may_have_lost) = (0, false);
            loop {
                if self.shared.is_over.load(Ordering::SeqCst) {
                    return;
                }
                pass.began.requests = self.shared.requests.load(Ordering::SeqCst);
                pass.began.latest_record = self.shared.latest_record.load(Ordering::SeqCst);
                self.read_rings(&mut pass);
                if is_asked_for {
                    break;
                }
                let (now, size) = (Instant::now(), pass.bytes.len());
                let most_held = self.shared.most_held_bytes.load(Ordering::Relaxed);
                if size < most_held && pass.has_only_samples() {
                    due = self.due_after(now);
                } else if size >= WORTH_A_PASS || now >= due {
                    break;
                }
                is_asked_for = self.wait(due);
            }
            pass.last_round = pass.rings.len();
            self.read_rings(&mut pass);
            if !deliver(pass) {
                return;
            }
        }
    }

    /// Waits until a ring is filling, or at most until `due`. Tells whether a pass was asked for.
    fn wait(&self, due: Instant) -> bool {
        let (rings, longest) = match self.shared.is_amid_exits.load(Ordering::Relaxed) {
            true => (&[][..], AMID_EXITS),
            false => (&self.rings[..], INTERVAL),
        };
        let rings = rings.iter().filter_map(|ring| ring.wakeup());
        let left = due.saturating_duration_since(Instant::now()).min(longest);
        // After a failed wait there is still nothing better to do than to drain.
        let _ = host::wait_for_any(rings.chain([self.wake.as_fd()]), Some(left));
        rustix::io::read(&self.wake, &mut [0; 8]).is_ok()
    }

    /// When the rings must be read again if they were read `now`.
    fn due_after(&self, now: Instant) -> Instant {
        let watches = self.shared.watches_for_tasks.load(Ordering::Relaxed);
        now + interval(now - self.began, watches)
    }

    fn read_rings(&mut self, pass: &mut Pass) {
        for ring in &mut self.rings {
            let start = pass.bytes.len();
            ring.drain(&mut pass.bytes);
            pass.may_have_lost |= ring.was_full();
            pass.rings.push(RingRead {
                cpu: ring.cpu(),
                bytes: start..pass.bytes.len(),
                lacks_calls_until: ring.lacks_calls_until(),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RingSource;
    use crate::replay::{Replay, RingScript};

    #[test]
    fn samples_can_be_held_until_another_record_comes_or_they_are_many() {
        let kernel = Replay::new(1);
        let (sender, passes) = mpsc::channel();
        let deliver = move |pass| sender.send(pass).is_ok();
        let mut drains = Drains::start(Vec::new(), deliver).unwrap();
        drains.hold_samples(WORTH_A_PASS);
        drains.add(kernel.clone().take_rings()).unwrap();
        kernel.write_at_once([(0, RingScript::default().sample(1, 7, 0x10))]);
        assert!(passes.recv_timeout(3 * INTERVAL).is_err());
        kernel.write_at_once([(0, RingScript::default().exec(2, 7))]);
        assert_eq!(raw_records(&passes.recv().unwrap().bytes).count(), 2);

        let many = (0..WORTH_A_PASS as u64 / 32).fold(RingScript::default(), |script, time| {
            script.sample(3 + time, 7, 0x10)
        });
        kernel.write_at_once([(0, many)]);
        assert!(passes.recv().unwrap().bytes.len() > WORTH_A_PASS);
    }

    #[test]
    fn amid_exits_the_rings_are_still_read() {
        let kernel = Replay::new(1);
        let (sender, passes) = mpsc::channel();
        let deliver = move |pass| sender.send(pass).is_ok();
        let mut drains = Drains::start(Vec::new(), deliver).unwrap();
        drains.hold_samples(WORTH_A_PASS);
        drains.set_amid_exits(true);
        drains.add(kernel.clone().take_rings()).unwrap();
        kernel.write_at_once([(0, RingScript::default().exec(2, 7))]);
        assert_eq!(raw_records(&passes.recv().unwrap().bytes).count(), 1);
    }

    #[test]
    fn a_large_host_is_read_by_several_threads_and_only_as_far_as_the_slowest() {
        let rings = Replay::new(2 * RINGS_PER_THREAD + 1).take_rings();
        let (sender, passes) = mpsc::sync_channel(8);
        let mut drains = Drains::start(rings, move |pass| sender.send(pass).is_ok()).unwrap();
        drains.request();
        let mut rings_read = [0; 3];
        while !drains.have_answered() {
            let pass = passes.recv().unwrap();
            let [first, second] = pass.rounds().map(Iterator::count);
            assert_eq!(first, second);
            rings_read[pass.thread] = first;
            let horizon = drains.horizon_with(&pass, [300, 100, 200][pass.thread]);
            assert_eq!(horizon, if rings_read.contains(&0) { 0 } else { 100 });
            drains.done_with(pass, 0);
        }
        assert_eq!(rings_read, [RINGS_PER_THREAD, RINGS_PER_THREAD, 1]);
    }
}
