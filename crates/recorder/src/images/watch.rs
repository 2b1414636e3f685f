//! Opens a file as soon as it is mapped, for it may be deleted or overwritten a moment later.
//!
//! A JVM deletes a library from a jar some 100 microseconds after mapping it, and only root can
//! open it after that. So each CPU has a thread that the kernel wakes for every mapping there.
//! It is tied to that CPU, where waking it mostly preempts the very task that made the mapping.
//! For when the scheduler decides otherwise, one more thread watches all CPUs from wherever it can.
//!
//! This is only a head start. Each mapping also arrives through the main rings, and what is
//! missed here is sought then.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use decode::{Decoder, FileId, MappedKind, Record, raw_records};
use perf::{Features, MappingAlerts, Ring, Sampler, Stacks};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::find::{EarlyHandle, is_volatile};
use super::version::change_time;
use crate::error::spawn;

/// On more CPUs, the threads and the events that each new task inherits would cost too much.
const MOST_CPUS: u32 = 128;
/// A file is not opened again for so long. The counting thread holds it for longer than that.
const REMEMBERED: Duration = Duration::from_secs(4);
/// Each holds a descriptor until the counting thread has taken it.
const MOST_FILES_AT_ONCE: usize = 4;
const PAUSE: Duration = Duration::from_millis(50);
/// The bytes of most of a ring.
const FLOOD: usize = 3 << 10;
/// Finding a new file earns so many further wake-ups.
const WAKE_UPS_FOR_A_FILE: f64 = 50.0;

/// How often a thread may wake, as each time delays the profiled program by some microseconds.
#[derive(Clone, Copy)]
struct Allowance {
    burst: f64,
    per_second: f64,
    /// Pauses double up to this while mappings of known files keep filling its ring.
    longest_pause: Duration,
}

/// Root can open a deleted file for as long as it is mapped, and has less need to hurry.
const WITH_MAP_FILES: Allowance = Allowance {
    burst: 60.0,
    per_second: 20.0,
    longest_pause: Duration::from_millis(400),
};
const WITHOUT_MAP_FILES: Allowance = Allowance {
    burst: 1000.0,
    per_second: 200.0,
    longest_pause: PAUSE,
};

/// The records of one wake-up, in which there are new files.
pub(crate) struct EarlyMappings {
    pub bytes: Vec<u8>,
    /// The position of each new file's record, with what was at its path.
    pub(super) files: Vec<(usize, Option<EarlyHandle>)>,
}

/// The threads end when this value is dropped.
pub(crate) struct MappingWatch {
    _alerts: MappingAlerts,
    _closed_at_the_end: PipeWriter,
}

impl MappingWatch {
    /// Watches the tasks of `sampler`, and gives new files to `deliver` while that returns
    /// true. `None` if the descriptors or the locked memory for it cannot be spared.
    pub fn start(
        sampler: &Sampler,
        features: Features,
        deliver: impl Fn(EarlyMappings) -> bool + Clone + Send + 'static,
    ) -> Option<Self> {
        let allowed = sched_getaffinity(None).ok()?;
        (allowed.count() <= MOST_CPUS).then_some(())?;
        let mut cpus = host::online_cpus().ok()?;
        cpus.retain(|&cpu| (cpu as usize) < CpuSet::MAX_CPU && allowed.is_set(cpu as usize));
        let (alerts, rings) = MappingAlerts::open(sampler, &cpus, features)?;
        let (ended, running) = std::io::pipe().ok()?;
        let ended = Arc::new(ended);
        let rings = rings
            .into_iter()
            .map(|ring| SharedRing::new(ring).map(Arc::new));
        let rings: Vec<_> = rings.collect::<Option<_>>()?;
        let mut posts = Vec::from_iter(
            rings
                .iter()
                .map(|ring| (Some(ring.cpu), vec![ring.clone()])),
        );
        let allowance = if may_use_map_files() {
            WITH_MAP_FILES
        } else {
            posts.push((None, rings));
            WITHOUT_MAP_FILES
        };
        let (starting, all_started) = mpsc::channel();
        for (cpu, rings) in posts {
            let watcher = Watcher {
                cpu,
                rings,
                features,
                allowance,
                ended: ended.clone(),
                seen: HashSet::new(),
            };
            let (starting, deliver) = (starting.clone(), deliver.clone());
            spawn("mappings", move || watcher.run(starting, deliver)).ok()?;
        }
        drop(starting);
        // A CPU that a real-time task keeps busy is not waited for.
        let _ = all_started.recv_timeout(PAUSE);
        Some(Self {
            _alerts: alerts,
            _closed_at_the_end: running,
        })
    }
}

fn may_use_map_files() -> bool {
    let first = std::fs::read_dir("/proc/self/map_files").map(|mut entries| entries.next());
    matches!(first, Ok(Some(Ok(entry))) if entry.path().metadata().is_ok())
}

/// A ring that two threads wait for.
struct SharedRing {
    cpu: u32,
    wakeup: OwnedFd,
    ring: Mutex<Ring>,
}

impl SharedRing {
    fn new(ring: Ring) -> Option<Self> {
        Some(Self {
            cpu: ring.cpu,
            wakeup: ring.as_fd().try_clone_to_owned().ok()?,
            ring: Mutex::new(ring),
        })
    }

    /// Nothing is appended while the other thread is at it.
    fn drain(&self, out: &mut Vec<u8>) {
        if let Ok(mut ring) = self.ring.try_lock() {
            ring.drain(Stacks::None, out);
        }
    }
}

struct Watcher {
    /// The CPU that it is tied to.
    cpu: Option<u32>,
    rings: Vec<Arc<SharedRing>>,
    features: Features,
    allowance: Allowance,
    ended: Arc<PipeReader>,
    /// A hash of each file's path, id and time of change.
    seen: HashSet<u64>,
}

impl Watcher {
    /// Drops `starting` once it is on its CPU.
    fn run(mut self, starting: mpsc::Sender<()>, deliver: impl Fn(EarlyMappings) -> bool) {
        if let Some(cpu) = self.cpu {
            let mut only = CpuSet::new();
            only.set(cpu as usize);
            let _ = sched_setaffinity(None, &only);
        }
        perf::ask_for_short_time_slices();
        // The first time takes page faults, for which there is no time later.
        EarlyHandle::open(0, Path::new("/"));
        drop(starting);
        let Allowance {
            burst,
            per_second,
            longest_pause,
        } = self.allowance;
        let (mut wake_ups, mut last_woken, mut last_cleared) =
            (burst, Instant::now(), Instant::now());
        let mut pause = PAUSE;
        while !host::is_readable(self.ended.as_fd()) {
            // While nobody reads a ring it fills, and the kernel stops waking anyone.
            let is_resting = wake_ups < 1.0;
            let rings = self.rings.iter().filter(|_| !is_resting);
            let descriptors = rings
                .map(|ring| ring.wakeup.as_fd())
                .chain([self.ended.as_fd()]);
            if host::wait_for_any(descriptors, is_resting.then_some(pause)).is_err() {
                return;
            }
            if last_cleared.elapsed() > REMEMBERED {
                self.seen.clear();
                last_cleared = Instant::now();
            }
            let early = self.open_new_files();
            let is_flooded = is_resting && early.files.is_empty() && early.bytes.len() > FLOOD;
            if is_flooded && longest_pause > PAUSE {
                pause = longest_pause.min(pause * 2);
                continue;
            }
            pause = PAUSE;
            wake_ups += last_woken.elapsed().as_secs_f64() * per_second - 1.0;
            wake_ups += WAKE_UPS_FOR_A_FILE * early.files.len() as f64;
            (wake_ups, last_woken) = (wake_ups.clamp(0.0, burst), Instant::now());
            if !early.files.is_empty() && !deliver(early) {
                return;
            }
        }
    }

    fn open_new_files(&mut self) -> EarlyMappings {
        let mut bytes = Vec::new();
        self.rings.iter().for_each(|ring| ring.drain(&mut bytes));
        let mut decoder = Decoder::new(self.features.layout(Stacks::None))
            .with_build_ids(self.features.has_build_ids());
        let records = raw_records(&bytes).enumerate();
        let files =
            records.filter_map(|(at, raw)| Some((at, self.new_file(decoder.decode(raw, 0))?)));
        let files = files.take(MOST_FILES_AT_ONCE).collect();
        EarlyMappings { bytes, files }
    }

    /// If `record` maps a file that is new and may not last, returns what is at its path. The
    /// scheduler lets this thread go first only while it does next to nothing.
    fn new_file(&mut self, record: Record<'_>) -> Option<Option<EarlyHandle>> {
        let Record::Mapped { mapped, .. } = record else {
            return None;
        };
        let handle = match mapped.kind() {
            MappedKind::File(path) if is_volatile(path) => EarlyHandle::open(mapped.pid, path),
            // Without a build-id it most likely holds a JIT compiler's output.
            MappedKind::Memory(_) if matches!(mapped.id, FileId::BuildId(_)) => None,
            _ => return None,
        };
        let changed = handle.as_ref().map(|early| change_time(&early.metadata));
        let hash = (self.seen.hasher()).hash_one((mapped.name, mapped.id, changed));
        self.seen.insert(hash).then_some(handle)
    }
}
