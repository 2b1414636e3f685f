//! Follows one JIT file while its process appends to it, or writes it anew.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};

use foldhash::HashMap;
use rustix::time::ClockId;

use super::clock::{SECOND, Time, epoch, from_seconds, now};
use super::format::JitFormat;
use super::object_code::{CodeLine, CompiledCode};
use super::record::{CodeLoad, InstructionSet, JitRecord, LineEntry, Timestamp, damaged};
use super::timeline::{Piece, PieceId, RecordRange, Timeline};
use super::writings::Writings;

// The next two limits bound the time and the memory that one file can cost.
const MAX_FILE_LEN: u64 = 16 << 30;
const MAX_RECORDS: u32 = 4 << 20;
/// Longer names of code and of source files are cut.
const MAX_NAME_LEN: usize = 64 << 10;
/// How much of what was read last is compared, to notice that a file was written anew.
const TAIL_LEN: u64 = 256;
/// A file's time of change is that of the kernel's last tick.
const LONGEST_TICK: Time = SECOND / 100;
/// An address with more records than this, among those that may apply, is taken to be reused.
const MOST_REPEATS: usize = 16;

pub struct JitFile {
    file: File,
    /// How far the writer's `CLOCK_MONOTONIC` is ahead, in a time namespace of its own.
    clock_lead: Time,
    /// The monotonic time at the start of 1970. It is taken once, so that equal seconds give equal times.
    pub epoch: Time,
    /// `None` until the whole header has been written.
    progress: Option<Progress>,
}

/// What has been read of the file so far.
struct Progress {
    format: JitFormat,
    /// The end of the last whole record.
    position: u64,
    /// The bytes just before `position`.
    tail: Vec<u8>,
    records: u32,
    timeline: Timeline,
    /// Whether every load so far had a usable time.
    is_timed: bool,
    writings: Writings,
    /// The time of the last record that had one.
    newest: Time,
    /// The latest load of each key, for the record of lines that follows it in an agent's dump.
    last_loads: HashMap<u64, PieceId>,
    /// LLVM writes the lines of all functions of a module before the first of them.
    waiting_lines: HashMap<u64, RecordRange>,
    /// A map's last line if it has no line end: it is either whole or still being written.
    open_line: Option<Piece>,
}

impl JitFile {
    pub fn new(file: File, clock_lead: Time) -> Self {
        Self {
            file,
            clock_lead,
            epoch: epoch(),
            progress: None,
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn is_agent_dump(&self) -> bool {
        let format = self.progress.as_ref().map(|progress| progress.format);
        matches!(format, Some(JitFormat::AgentDump(_)))
    }

    pub fn machine(&self) -> InstructionSet {
        let progress = self.progress.as_ref();
        progress.map_or_else(InstructionSet::host, |progress| progress.format.machine())
    }

    pub fn pieces(&self) -> &[Piece] {
        let progress = self.progress.as_ref();
        progress.map_or(&[], |progress| progress.timeline.pieces())
    }

    /// Reads the new records. After an error, the records before the damage are still known.
    pub fn read_on(&mut self) -> io::Result<()> {
        let file = &self.file;
        self.progress
            .take_if(|read| tail(file, read.position) != read.tail);
        if self.progress.is_none() {
            let mut head = Vec::new();
            (&self.file).rewind()?;
            file.take(JitFormat::HEAD_LEN as u64)
                .read_to_end(&mut head)?;
            self.progress = JitFormat::detect(&head)?.map(|(format, at)| Progress::new(format, at));
        }
        let Some(progress) = &mut self.progress else {
            return Ok(());
        };
        let began = now(ClockId::Monotonic);
        let result = progress.read_on(file, self.clock_lead, self.epoch);
        progress.tail = tail(file, progress.position);
        let changed = file.metadata().map_or(Time::MAX, |metadata| {
            let seconds = from_seconds(metadata.ctime().cast_unsigned(), epoch());
            seconds.saturating_add(metadata.ctime_nsec() + LONGEST_TICK)
        });
        let pieces = progress.timeline.pieces().len() as PieceId;
        let changed = changed.min(now(ClockId::Monotonic));
        let ends_whole = matches!(result, Ok(true));
        progress.writings.note(began, pieces, changed, ends_whole);
        result.map(drop)
    }

    /// The code that had `address` at `time`. Without a time, code is found only if no other code
    /// in this file ever had the address.
    pub fn find(&self, address: u64, time: Option<Time>) -> Option<Piece> {
        let progress = self.progress.as_ref()?;
        let timeline = &progress.timeline;
        let piece = |id| *timeline.piece(id);
        match time {
            Some(time) if progress.is_timed => timeline.at(address, time).map(piece),
            Some(time) => {
                let in_doubt = progress.writings.in_doubt_at(time)?;
                let before = timeline.last_before(in_doubt.start, address);
                let later = timeline.all_from(in_doubt.start, address);
                let mut possible = before.into_iter().chain(later).map(|id| (id, piece(id)));
                // Code may be announced after it has run, so the next is taken if there is none.
                let (_, first) = possible.next()?;
                let others = possible.take_while(|&(id, _)| before.is_none() || id < in_doubt.end);
                self.unrivalled(first, others.map(|(_, other)| other))
            }
            None => {
                let open_line = progress.open_line.filter(|line| line.covers(address));
                let mut all = timeline.all_from(0, address).map(piece).chain(open_line);
                self.unrivalled(all.next()?, all)
            }
        }
    }

    /// `piece`, if the `others` only repeat it.
    fn unrivalled(&self, piece: Piece, others: impl Iterator<Item = Piece>) -> Option<Piece> {
        let is_rival =
            |(count, other): (_, Piece)| count == MOST_REPEATS || !self.is_repeat(&piece, &other);
        (!others.enumerate().any(is_rival)).then_some(piece)
    }

    /// Whether two pieces have the same record.
    pub fn is_repeat(&self, a: &Piece, b: &Piece) -> bool {
        (a.start, a.size) == (b.start, b.size)
            && read(&self.file, a.record) == read(&self.file, b.record)
    }

    pub fn is_timed(&self) -> bool {
        (self.progress.as_ref()).is_some_and(|progress| progress.is_timed)
    }

    /// Whether the writer may still have records from before `time` in its buffer. V8's holds 2 MB.
    pub fn may_lag_behind(&self, time: Time) -> bool {
        (self.progress.as_ref()).is_some_and(|progress| {
            matches!(progress.format, JitFormat::Jitdump(_)) && progress.newest < time
        })
    }

    /// Fetches a piece's name, bytes and lines. `None` if the file no longer holds them.
    pub fn code(&self, piece: &Piece) -> Option<CompiledCode> {
        let format = self.progress.as_ref()?.format;
        let record = read(&self.file, piece.record)?;
        let (_, JitRecord::Load(load)) = format.parse(&record)? else {
            return None;
        };
        if load.size != piece.size {
            return None;
        }
        let lines = piece.lines.and_then(|range| read(&self.file, range));
        let entries = lines.as_deref().and_then(|lines| format.parse_lines(lines));
        let (lines, files) = lines_of(&load, &entries.unwrap_or_default());
        Some(CompiledCode {
            start: piece.start,
            size: piece.size,
            name: match text(load.name) {
                name if name.is_empty() => "(unnamed)".to_owned(),
                name => name,
            },
            bytes: load.code.map(<[u8]>::to_vec),
            lines,
            files,
            ..CompiledCode::default()
        })
    }
}

impl Progress {
    fn new(format: JitFormat, position: u64) -> Self {
        let is_coarse = matches!(format, JitFormat::AgentDump(header) if header.has_whole_seconds);
        Self {
            format,
            position,
            tail: Vec::new(),
            records: 0,
            timeline: Timeline::new(if is_coarse { SECOND } else { 0 }),
            is_timed: true,
            writings: Writings::new(),
            newest: Time::MIN,
            last_loads: HashMap::default(),
            waiting_lines: HashMap::default(),
            open_line: None,
        }
    }

    /// Returns whether the file ends with a whole record.
    fn read_on(&mut self, mut file: &File, clock_lead: Time, epoch: Time) -> io::Result<bool> {
        // Stopping at the present end keeps a busy writer from holding us here.
        let len = file.metadata()?.len();
        if len > MAX_FILE_LEN {
            return Err(damaged("it is larger than 16 GiB"));
        }
        let present = now(ClockId::Monotonic);
        file.seek(SeekFrom::Start(self.position))?;
        let unread = file.take(len.saturating_sub(self.position));
        let mut reader = BufReader::with_capacity(64 << 10, unread);
        let mut bytes = Vec::new();
        loop {
            let is_whole = self.format.read_record(&mut reader, &mut bytes)?;
            let range = RecordRange {
                position: self.position,
                len: bytes.len() as u32,
            };
            let parsed = self.format.parse(&bytes);
            if !is_whole {
                self.open_line = None;
                if let (JitFormat::PerfMap, Some((_, JitRecord::Load(load)))) =
                    (self.format, parsed)
                {
                    self.open_line = Some(new_piece(&load, range, Time::MIN));
                }
                return Ok(bytes.is_empty());
            }
            if self.records == MAX_RECORDS {
                return Err(damaged(format!("it has over {MAX_RECORDS} records")));
            }
            self.format.learn_from(&bytes);
            self.records += 1;
            self.position += u64::from(range.len);
            if let Some((stamp, record)) = parsed {
                let time = match stamp {
                    // A time in the future is from some other clock.
                    Timestamp::Monotonic(nanoseconds) => Time::try_from(nanoseconds)
                        .ok()
                        .map(|time| time.saturating_sub(clock_lead))
                        .filter(|&time| time <= present + SECOND),
                    Timestamp::SecondsSince1970(seconds) => Some(from_seconds(seconds, epoch)),
                    Timestamp::Unknown => None,
                };
                self.apply(&record, range, time);
            }
        }
    }

    fn apply(&mut self, record: &JitRecord<'_>, range: RecordRange, stated: Option<Time>) {
        let time = stated.unwrap_or(Time::MIN);
        self.newest = self.newest.max(time);
        match *record {
            JitRecord::Load(ref load) => {
                self.is_timed &= stated.is_some();
                let mut piece = new_piece(load, range, time);
                piece.lines = self.waiting_lines.remove(&load.key);
                match (self.timeline.load(piece), self.format) {
                    (Some(id), JitFormat::AgentDump(_)) => self.last_loads.insert(load.key, id),
                    _ => self.last_loads.remove(&load.key),
                };
            }
            JitRecord::Unload { address } => {
                self.timeline.unload(address, time);
            }
            JitRecord::Move { from, to } => {
                if let Some(mut piece) = self.timeline.unload(from, time) {
                    (piece.start, piece.loaded) = (to, time);
                    self.timeline.load(piece);
                }
            }
            JitRecord::LinesOfLast { key } => {
                if let Some(id) = self.last_loads.remove(&key) {
                    self.timeline.set_lines(id, range);
                }
            }
            JitRecord::LinesOfNext { key } => _ = self.waiting_lines.insert(key, range),
            JitRecord::Other => {}
        }
    }
}

fn new_piece(load: &CodeLoad<'_>, record: RecordRange, loaded: Time) -> Piece {
    Piece {
        start: load.address,
        size: load.size,
        loaded,
        unloaded: Time::MAX,
        record,
        lines: None,
    }
}

/// The lines within the code, and the files that they refer to.
fn lines_of(load: &CodeLoad<'_>, entries: &[LineEntry<'_>]) -> (Vec<CodeLine>, Vec<String>) {
    let (mut lines, mut files, mut indices) = (Vec::new(), Vec::new(), HashMap::default());
    // A jitdump repeats the last name in two bytes, however long it is, so it is looked at once.
    for run in entries.chunk_by(|a, b| std::ptr::eq(a.file, b.file)) {
        let name = run[0].file;
        let file = *indices.entry(name).or_insert_with(|| {
            files.push(text(name));
            files.len() - 1
        });
        lines.extend(run.iter().filter_map(|entry| {
            let offset = u32::try_from(entry.address.checked_sub(load.address)?).ok()?;
            let line = entry.line;
            (offset < load.size && !name.is_empty()).then_some(CodeLine {
                offset,
                line,
                file,
                inlined: None,
            })
        }));
    }
    lines.sort_by_key(|line| line.offset);
    (lines, files)
}

/// Makes a name fit for an ELF file: bounded, valid UTF-8 and free of NULs.
fn text(name: &[u8]) -> String {
    let name = &name[..name.len().min(MAX_NAME_LEN)];
    String::from_utf8_lossy(name).replace('\0', "\u{fffd}")
}

fn read(file: &File, range: RecordRange) -> Option<Vec<u8>> {
    let mut bytes = vec![0; range.len as usize];
    file.read_exact_at(&mut bytes, range.position).ok()?;
    Some(bytes)
}

/// The bytes just before `end`; none if the file is shorter.
fn tail(file: &File, end: u64) -> Vec<u8> {
    let position = end.saturating_sub(TAIL_LEN);
    let len = (end - position) as u32;
    read(file, RecordRange { position, len }).unwrap_or_default()
}
