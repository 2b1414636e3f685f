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

use decode::{Decoder, FileId, Mapped, MappedKind, Record, Role, raw_records};
use perf::{Features, MappingAlerts, Ring, Sampler};
use profile::has_pythons_name;

use super::find::{EarlyHandle, is_volatile};
use super::version::change_time;
use crate::error::spawn;
use crate::{decoders, pinning};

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

/// The mapping of a file that is new and may not last.
pub(crate) struct EarlyFile {
    pub(super) time: u64,
    /// The mapping without its name and its build-id.
    bare: Mapped<'static>,
    name: Vec<u8>,
    build_id: Option<Vec<u8>>,
    /// What was at the file's path.
    pub(super) handle: Option<EarlyHandle>,
}

impl EarlyFile {
    fn new(time: u64, mapped: &Mapped<'_>, handle: Option<EarlyHandle>) -> Self {
        let (id, build_id) = match mapped.id {
            FileId::BuildId(id) => (FileId::Unknown, Some(id.to_vec())),
            FileId::Inode {
                device,
                number,
                generation,
            } => (
                FileId::Inode {
                    device,
                    number,
                    generation,
                },
                None,
            ),
            FileId::Unknown => (FileId::Unknown, None),
        };
        Self {
            time,
            bare: Mapped {
                id,
                name: &[],
                ..*mapped
            },
            name: mapped.name.to_vec(),
            build_id,
            handle,
        }
    }

    pub fn is_pythons(&self) -> bool {
        matches!(self.mapped().kind(), MappedKind::File(path) if has_pythons_name(path))
    }

    pub(super) fn mapped(&self) -> Mapped<'_> {
        Mapped {
            id: self
                .build_id
                .as_deref()
                .map_or(self.bare.id, FileId::BuildId),
            name: &self.name,
            ..self.bare
        }
    }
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
        sampler: &Sampler<Role>,
        features: Features,
        deliver: impl Fn(Vec<EarlyFile>) -> bool + Clone + Send + 'static,
    ) -> Option<Self> {
        let cpus = pinning::cpus_for_watchers()?;
        let (alerts, rings) = MappingAlerts::open(sampler, &cpus)?;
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
                decoder: decoders::of_one_event(features, &features.tracking_mappings()),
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

    /// Nothing is appended while the other thread is draining the ring.
    fn drain(&self, out: &mut Vec<u8>) {
        if let Ok(mut ring) = self.ring.try_lock() {
            ring.drain(|parts| parts.iter().for_each(|part| out.extend_from_slice(part)));
        }
    }
}

struct Watcher {
    /// The CPU that the thread is tied to.
    cpu: Option<u32>,
    rings: Vec<Arc<SharedRing>>,
    decoder: Decoder,
    allowance: Allowance,
    ended: Arc<PipeReader>,
    /// A hash of each file's path, id and time of change.
    seen: HashSet<u64>,
}

impl Watcher {
    /// Drops `starting` once it is on its CPU.
    fn run(mut self, starting: mpsc::Sender<()>, deliver: impl Fn(Vec<EarlyFile>) -> bool) {
        if let Some(cpu) = self.cpu {
            let _ = pinning::tie_to(cpu);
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
            let mut bytes = Vec::new();
            self.rings.iter().for_each(|ring| ring.drain(&mut bytes));
            let files = self.open_new_files(&bytes);
            let is_flooded = is_resting && files.is_empty() && bytes.len() > FLOOD;
            if is_flooded && longest_pause > PAUSE {
                pause = longest_pause.min(pause * 2);
                continue;
            }
            pause = PAUSE;
            wake_ups += last_woken.elapsed().as_secs_f64() * per_second - 1.0;
            wake_ups += WAKE_UPS_FOR_A_FILE * files.len() as f64;
            (wake_ups, last_woken) = (wake_ups.clamp(0.0, burst), Instant::now());
            if !files.is_empty() && !deliver(files) {
                return;
            }
        }
    }

    fn open_new_files(&mut self, records: &[u8]) -> Vec<EarlyFile> {
        let files = raw_records(records).filter_map(|raw| match self.decoder.decode(raw, 0) {
            Record::Mapped { time, mapped } => open_if_new(time, &mapped, &mut self.seen),
            _ => None,
        });
        files.take(MOST_FILES_AT_ONCE).collect()
    }
}

/// Opens the file of `mapped`, if that file may not last and has not been `seen`. The scheduler lets
/// a watching thread go first only while the thread does next to nothing.
fn open_if_new(time: u64, mapped: &Mapped<'_>, seen: &mut HashSet<u64>) -> Option<EarlyFile> {
    let handle = match mapped.kind() {
        MappedKind::File(path) if is_volatile(path) => EarlyHandle::open(mapped.pid, path),
        // An interpreter has no frames until it is known.
        MappedKind::File(path) if has_pythons_name(path) => None,
        // Without a build-id it most likely holds a JIT compiler's output.
        MappedKind::Memory(_) if matches!(mapped.id, FileId::BuildId(_)) => None,
        _ => return None,
    };
    let changed = handle.as_ref().map(|early| change_time(&early.metadata));
    let hash = seen.hasher().hash_one((mapped.name, mapped.id, changed));
    seen.insert(hash)
        .then(|| EarlyFile::new(time, mapped, handle))
}
