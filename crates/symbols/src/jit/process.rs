//! Names the samples in one process's compiled code, from all the files that describe it.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use profile::{Function, Identity, Image, ImageKind, Notice, Offset, RuntimeAddr};
use rustix::time::ClockId;

use super::clock::{Time, now};
use super::files::{DirectoryEntry, agent_dumps, is_same_file, perf_map};
use super::jit_file::JitFile;
use super::object_code::{CompiledCode, ObjectCode};
use super::object_file;
use super::owner::FileOwner;
use super::proc_entry::ProcEntry;
use super::record::InstructionSet;
use super::timeline::RecordRange;

/// A process has one jitdump for each compiler in it.
const MAX_JITDUMPS: usize = 8;

/// Whether a process that maps this file announces a jitdump, as `jit-PID.dump`.
pub fn is_dump(mapped_path: &Path) -> bool {
    let name = mapped_path.file_name().and_then(|name| name.to_str());
    name.and_then(|name| name.strip_prefix("jit-")?.strip_suffix(".dump"))
        .is_some_and(|middle| middle.starts_with(|c: char| c.is_ascii_digit()))
}

/// A path at which the process may describe its code.
struct WatchedPath {
    /// The path as the process sees it.
    path: PathBuf,
    jit_file: Option<JitFile>,
    /// The function of each record and address that was placed since the last refresh.
    placed: HashMap<(RecordRange, u64), Function>,
    /// For those that were compared with the process's memory, whether that has other code.
    is_replaced: HashMap<(RecordRange, u64), bool>,
    problem: Option<io::Error>,
}

pub struct JitProcess {
    tgid: u32,
    /// Tells this process's image from that of another process with the same id.
    build_id: Vec<u8>,
    owner: FileOwner,
    /// The formats that have times, code and lines come first, and are asked first.
    paths: Vec<WatchedPath>,
    jitdumps: usize,
    has_ended: bool,
    object_code: ObjectCode,
    machine: InstructionSet,
}

impl JitProcess {
    /// Starts to follow a process. Call it early: the process's user, start time and `/tmp` can be
    /// learnt only while it lives.
    pub fn watch(tgid: u32) -> Self {
        Self::of(ProcEntry::of(tgid))
    }

    /// If `/proc` does not show the process, only recent files of our own user are believed.
    pub(super) fn of(entry: ProcEntry) -> Self {
        let (tgid, owner) = (entry.tgid, FileOwner::of(entry));
        let paths = agent_dumps(owner.pid)
            .into_iter()
            .chain([perf_map(owner.pid)]);
        Self {
            tgid,
            build_id: new_build_id(tgid),
            paths: paths
                .map(|path| WatchedPath::new(Path::new("/tmp").join(path)))
                .collect(),
            owner,
            jitdumps: 0,
            has_ended: false,
            object_code: ObjectCode::default(),
            machine: InstructionSet::host(),
        }
    }

    /// Forgets the code that was placed. What is placed from now on is in a new image.
    pub fn start_over(&mut self) {
        (self.object_code, self.build_id) = (ObjectCode::default(), new_build_id(self.tgid));
        for watched in &mut self.paths {
            watched.placed.clear();
        }
    }

    /// Opens a jitdump that the process has mapped.
    pub fn add_dump(&mut self, mapped_path: &Path) {
        let is_known = self.paths.iter().any(|watched| watched.path == mapped_path);
        if is_known || self.jitdumps == MAX_JITDUMPS {
            return;
        }
        let mut watched = WatchedPath::new(mapped_path.to_owned());
        watched.problem = watched.open(&mut self.owner).err();
        self.paths.insert(0, watched);
        self.jitdumps += 1;
    }

    /// Reads what is new in all the process's files.
    pub fn refresh(&mut self) {
        // A file that appears under the id of a process that has ended is another process's.
        if self.has_ended {
            return;
        }
        self.has_ended = !self.is_alive();
        for watched in &mut self.paths {
            watched.placed.clear();
            watched.is_replaced.clear();
            let opened = watched.open(&mut self.owner);
            let read = watched.jit_file.as_mut().map_or(Ok(()), JitFile::read_on);
            watched.problem = read.and(opened).err();
        }
    }

    pub fn is_alive(&self) -> bool {
        self.owner.is_alive()
    }

    /// The offset in [`image`](Self::image) of the code that ran at `address` at `time`, which is
    /// in nanoseconds of `CLOCK_MONOTONIC`. With no time, an address that several pieces of timed
    /// code have had is not placed.
    pub fn place(&mut self, address: RuntimeAddr, time: Option<u64>) -> Option<(Offset, Function)> {
        let time = time.and_then(|time| Time::try_from(time).ok());
        let (jit_file, placed, piece) = self.paths.iter_mut().find_map(|watched| {
            let jit_file = watched.jit_file.as_ref()?;
            let piece = jit_file.find(address.0, time)?;
            let is_replaced = || is_replaced(self.owner.entry, jit_file.code(&piece)?);
            if !self.has_ended && jit_file.may_lag_behind(time.unwrap_or(Time::MAX)) {
                let known = watched.is_replaced.entry((piece.record, piece.start));
                if *known.or_insert_with(|| is_replaced() == Some(true)) {
                    return None;
                }
            }
            Some((jit_file, &mut watched.placed, piece))
        })?;
        let function = match placed.get(&(piece.record, piece.start)) {
            Some(function) => function.clone(),
            None => {
                let code = jit_file.code(&piece)?;
                if code.bytes.is_some() {
                    self.machine = jit_file.machine();
                }
                let function = self.object_code.add(code)?;
                placed.insert((piece.record, piece.start), function.clone());
                function.clone()
            }
        };
        Some((
            Offset(function.start.0 + (address.0 - piece.start)),
            function,
        ))
    }

    /// Puts `code` that no file describes in [`image`](Self::image).
    pub fn add(&mut self, code: CompiledCode) -> Option<Function> {
        self.object_code.add(code).cloned()
    }

    /// Whether the process has a file that describes its code.
    pub fn is_described(&self) -> bool {
        self.paths.iter().any(|watched| watched.jit_file.is_some())
    }

    /// Whether an agent in the process describes its code.
    pub fn has_agent(&self) -> bool {
        let mut files = self.paths.iter().flat_map(|watched| &watched.jit_file);
        files.any(JitFile::is_agent_dump)
    }

    /// The image that samples are placed in, without its functions.
    pub fn image(&self) -> Image {
        Image::new(
            format!("{}.jo", self.tgid),
            ImageKind::Jit { tgid: self.tgid },
            Identity::BuildId(self.build_id.clone()),
        )
    }

    /// The `PID.jo` of the code that was placed, if there is any.
    pub fn object(&self) -> Option<Vec<u8>> {
        object_file::write(&self.object_code, self.machine, Some(&self.build_id))
    }

    /// A line for the user about each file that was refused or could not be read to its end.
    pub fn warnings(&self) -> impl Iterator<Item = Notice> {
        let tgid = self.tgid;
        let unseen = self.owner.lacked_descriptors.then(|| {
            Notice::warning(format!(
                "JIT code of process {tgid} may lack its names: too many files were open"
            ))
        });
        let unread = self.paths.iter().filter_map(|watched| {
            let (path, problem) = (watched.path.display(), watched.problem.as_ref()?);
            Some(Notice::warning(format!(
                "JIT code may lack its names from {path}: {problem}"
            )))
        });
        unseen.into_iter().chain(unread)
    }

    /// Removes the agent's dump that was read, if the process has ended. Maps and jitdumps are
    /// left, for they were not written for us.
    pub fn clean_up(self) {
        if self.is_alive() {
            return;
        }
        for watched in &self.paths {
            if let Ok(Some(entry)) = self.owner.find(&watched.path)
                && watched.holds(&entry)
                && watched
                    .jit_file
                    .as_ref()
                    .is_some_and(JitFile::is_agent_dump)
            {
                let _ = entry.remove();
            }
        }
    }
}

/// Whether the process has other code where `code` was, if its memory can be read. A compiler
/// patches its code, such as the addresses of objects that it moves, so a few bytes may differ.
fn is_replaced(process: ProcEntry, code: CompiledCode) -> Option<bool> {
    let described = code.bytes?;
    let mut present = vec![0; described.len()];
    (process.memory()?.read_exact_at(&mut present, code.start)).ok()?;
    let differing = described.iter().zip(&present).filter(|(a, b)| a != b);
    Some(differing.count() > described.len() / 4)
}

fn new_build_id(tgid: u32) -> Vec<u8> {
    let fields = [now(ClockId::Realtime), tgid.into()];
    fields.map(i64::to_be_bytes).concat()
}

impl WatchedPath {
    fn new(path: PathBuf) -> Self {
        Self {
            path,
            jit_file: None,
            placed: HashMap::default(),
            is_replaced: HashMap::default(),
            problem: None,
        }
    }

    /// Opens the file if it is new. One that was deleted is kept.
    fn open(&mut self, owner: &mut FileOwner) -> io::Result<()> {
        if let Some(entry) = owner.find(&self.path)?.filter(|entry| !self.holds(entry)) {
            self.jit_file = Some(JitFile::new(owner.open(&entry)?, owner.clock_lead));
        }
        Ok(())
    }

    fn holds(&self, entry: &DirectoryEntry) -> bool {
        let held = self.jit_file.as_ref().map(|s| rustix::fs::fstat(s.file()));
        matches!(held, Some(Ok(held)) if is_same_file(&held, &entry.stat))
    }
}
