//! Follows the processes that compile code as they run, and names their samples.
//!
//! Some compilers describe their code only when they exit. Samples that cannot be named at their
//! checkpoint are stored as anonymous, and named again when the process has ended.

mod detect;
mod java;
mod late_names;
mod memory;

use std::collections::HashMap;
use std::sync::Arc;

use decode::AnonymousFrame;
use profile::{NamedFrame, Notice, RuntimeAddr};
use symbols::jit::JitProcess;
use symbols::naming::JitNames;

pub(crate) use self::detect::{JitDetector, JitDiscovery};
use self::java::{JavaNames, SharedJvm};
use self::late_names::{LateNames, RegionAddress};
use crate::{CheckpointSink, Result, clock};

/// One program that compiles code.
struct Watched {
    since: u64,
    process: JitProcess,
    java: JavaNames,
    /// Whether its files have been read since the last checkpoint.
    is_fresh: bool,
    /// When it was first found to be gone, in nanoseconds since 1970.
    gone: Option<u64>,
    /// The first and the last time at which each address could not be named.
    unnamed: HashMap<RegionAddress, (u64, u64)>,
}

impl Watched {
    fn new(since: u64, process: JitProcess, jvm: Arc<SharedJvm>) -> Self {
        Self {
            since,
            process,
            java: JavaNames::new(jvm),
            is_fresh: false,
            gone: None,
            unnamed: HashMap::new(),
        }
    }

    fn refresh(&mut self) {
        if !std::mem::replace(&mut self.is_fresh, true) {
            self.process.refresh();
        }
    }

    /// Names code from the process's files or a JVM's memory. An agent tells of all code, however
    /// briefly it lives, so the agent is asked first.
    fn name(&mut self, address: RuntimeAddr, time: Option<u64>) -> Option<NamedFrame> {
        self.refresh();
        let by_agent = self.process.has_agent().then(|| self.place(address, time));
        by_agent
            .flatten()
            .or_else(|| self.java.name(address, time, &mut self.process))
    }

    fn notices(&self, pid: u32) -> impl Iterator<Item = Notice> {
        let of_java = self.java.notice(pid, self.process.is_described());
        self.process.warnings().chain(of_java)
    }

    /// Names code from the process's files.
    fn place(&mut self, address: RuntimeAddr, time: Option<u64>) -> Option<NamedFrame> {
        self.refresh();
        let (offset, function) = self.process.place(address, time)?;
        Some((self.process.image(), offset, Some(function)))
    }
}

pub(crate) struct Jit {
    /// For each pid, the programs that have had it, oldest first.
    watched: HashMap<u32, Vec<Watched>>,
    has_monotonic_times: bool,
    pub warnings: Vec<Notice>,
}

impl Jit {
    pub fn new(has_monotonic_times: bool) -> Self {
        Self {
            watched: HashMap::new(),
            has_monotonic_times,
            warnings: Vec::new(),
        }
    }

    pub fn update(&mut self, discoveries: Vec<JitDiscovery>) {
        self.watched
            .values_mut()
            .flatten()
            .for_each(|watched| watched.is_fresh = false);
        for discovery in discoveries {
            match discovery {
                JitDiscovery::Process {
                    pid,
                    since,
                    process,
                    jvm,
                } => {
                    self.watched
                        .entry(pid)
                        .or_default()
                        .push(Watched::new(since, *process, jvm));
                }
                JitDiscovery::Dump { pid, time, path } => {
                    self.at(pid, time).process.add_dump(&path)
                }
            }
        }
    }

    /// The program that had `pid` at `time`. A forked child is first met here.
    fn at(&mut self, pid: u32, time: u64) -> &mut Watched {
        let programs = self.watched.entry(pid).or_default();
        if programs.is_empty() {
            let jvm = SharedJvm::new(pid, self.has_monotonic_times);
            programs.push(Watched::new(0, JitProcess::watch(pid), jvm));
        }
        let index = programs
            .iter()
            .rposition(|watched| watched.since <= time)
            .unwrap_or(0);
        &mut programs[index]
    }

    /// Completes the names of the processes that have ended, and lets go of them.
    /// The sink has all samples up to the time `written_up_to`.
    pub fn retire_ended(
        &mut self,
        written_up_to: u64,
        sink: &mut impl CheckpointSink,
    ) -> Result<()> {
        // On a busy machine the checkpoints can be far behind, with samples of it still to come.
        let is_complete =
            |watched: &mut Watched| watched.gone.is_some_and(|gone| gone < written_up_to);
        let mut ended = Vec::new();
        self.watched.retain(|&pid, programs| {
            ended.extend(programs.extract_if(.., is_complete).map(|w| (pid, w)));
            let replaced = programs.len().saturating_sub(1);

            for (i, watched) in programs.iter_mut().enumerate() {
                if watched.gone.is_none() && (i < replaced || !watched.process.is_alive()) {
                    watched.gone = Some(clock::wall());
                }
            }
            !programs.is_empty()
        });
        self.retire(ended, sink)
    }

    pub fn retire_all(&mut self, sink: &mut impl CheckpointSink) -> Result<()> {
        let all = self
            .watched
            .drain()
            .flat_map(|(pid, all)| all.into_iter().map(move |w| (pid, w)));
        let all = all.collect();
        self.retire(all, sink)
    }

    fn retire(
        &mut self,
        mut ended: Vec<(u32, Watched)>,
        sink: &mut impl CheckpointSink,
    ) -> Result<()> {
        complete(
            ended.iter_mut().map(|(pid, w)| (*pid, w)),
            self.has_monotonic_times,
            sink,
        )?;
        for (pid, mut watched) in ended {
            self.warnings.extend(watched.notices(pid));
            watched.process.refresh();
            watched.process.clean_up();
        }
        Ok(())
    }

    /// Begins a session that has none of the samples so far, and so none of their code.
    pub fn start_session(&mut self) {
        for (&pid, programs) in &mut self.watched {
            for watched in programs {
                self.warnings.extend(watched.notices(pid));
                watched.unnamed.clear();
                watched.process.start_over();
                watched.java.start_over();
            }
        }
    }

    /// Brings all names and `PID.jo` files up to date while the processes go on.
    pub fn publish(&mut self, sink: &mut impl CheckpointSink) -> Result<()> {
        let all = self
            .watched
            .iter_mut()
            .flat_map(|(&pid, all)| all.iter_mut().map(move |w| (pid, w)));
        complete(all, self.has_monotonic_times, sink)
    }
}

impl JitNames for Jit {
    fn name(&mut self, frame: &AnonymousFrame<'_>) -> Option<NamedFrame> {
        let &AnonymousFrame {
            region,
            mapped_by,
            pid,
            address,
            time,
        } = frame;
        let when = self.has_monotonic_times.then_some(time);
        let watched = self.at(pid, time);
        if let Some(named) = watched.name(address, when) {
            return Some(named);
        }
        if frame.is_bytecode() || watched.java.was_hasty(when) && !watched.process.has_agent() {
            return None;
        }
        if let Some(named) = watched.place(address, when) {
            return Some(named);
        }
        // A child runs the code that its parent compiled before the fork.
        if mapped_by != pid
            && self.watched.contains_key(&mapped_by)
            && let Some(named) = self.at(mapped_by, time).place(address, None)
        {
            return Some(named);
        }
        let region = region.start;
        let unnamed = self
            .at(pid, time)
            .unnamed
            .entry(RegionAddress { region, address });
        let times = unnamed.or_insert((time, time));
        *times = (times.0.min(time), times.1.max(time));
        None
    }
}

/// Names what the `processes` have described too late, and stores their `PID.jo` files.
fn complete<'a>(
    processes: impl Iterator<Item = (u32, &'a mut Watched)>,
    has_monotonic_times: bool,
    sink: &mut impl CheckpointSink,
) -> Result<()> {
    let (mut late, mut objects) = (LateNames::default(), Vec::new());
    for (pid, watched) in processes {
        watched.is_fresh = false;
        for (place @ RegionAddress { address, .. }, (first, last)) in
            std::mem::take(&mut watched.unnamed)
        {
            let mut at = |time| watched.place(address, has_monotonic_times.then_some(time));
            // All samples of an address are one count by now, so they must share one name.
            let named = match (at(first), at(last)) {
                (Some(first), Some(last)) => (first == last).then_some(first),
                _ => watched.place(address, None),
            };
            match named {
                Some(named) => drop(late.0.insert((pid, place), named)),
                None => drop(watched.unnamed.insert(place, (first, last))),
            }
        }
        objects.extend(
            watched
                .process
                .object()
                .map(|elf| (watched.process.image(), elf)),
        );
    }
    if !late.0.is_empty() {
        sink.rewrite(&late);
    }
    objects
        .iter()
        .try_for_each(|(image, elf)| sink.add_jit_object(image, elf))
}
