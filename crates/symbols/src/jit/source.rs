//! Follows one JIT file while its process appends to it, or writes it anew.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use foldhash::HashMap;
use rustix::time::ClockId;

use super::clock::{SECOND, Time, epoch, from_seconds, now};
use super::format::{Format, LineEntry, Load, Machine, Record, Stamp, damaged};
use super::layout::{Code, Line};
use super::timeline::{Piece, PieceId, Span, Timeline};

/// These bound the time and the memory that one file can cost.
const MAX_FILE_LEN: u64 = 16 << 30;
const MAX_RECORDS: u32 = 4 << 20;
/// Longer names of code and of source files are cut.
const MAX_NAME_LEN: usize = 64 << 10;
/// How much of what was read last is compared, to notice that a file was written anew.
const WITNESS_LEN: u64 = 256;

pub struct Source {
    file: File,
    /// How far the writer's `CLOCK_MONOTONIC` is ahead, in a time namespace of its own.
    clock_lead: Time,
    /// Taken once, so that equal seconds give equal times.
    pub epoch: Time,
    /// `None` until the header is there.
    contents: Option<Contents>,
}

struct Contents {
    format: Format,
    /// The end of the last whole record.
    position: u64,
    witness: Vec<u8>,
    records: u32,
    timeline: Timeline,
    is_timed: bool,
    last_loads: HashMap<u64, PieceId>,
    /// LLVM writes the lines of all functions of a module before the first of them.
    waiting_lines: HashMap<u64, Span>,
    /// A map's last line if it has no line end: it is either whole or still being written.
    open_line: Option<Piece>,
}

impl Source {
    pub fn new(file: File, clock_lead: Time) -> Self {
        Self {
            file,
            clock_lead,
            epoch: epoch(),
            contents: None,
        }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn is_agent_dump(&self) -> bool {
        let format = self.contents.as_ref().map(|contents| contents.format);
        matches!(format, Some(Format::AgentDump(_)))
    }

    pub fn machine(&self) -> Machine {
        let contents = self.contents.as_ref();
        contents.map_or_else(Machine::host, |contents| contents.format.machine())
    }

    pub fn pieces(&self) -> &[Piece] {
        let contents = self.contents.as_ref();
        contents.map_or(&[], |contents| contents.timeline.pieces())
    }

    /// Reads what is new. After an error, what came before it is still known.
    pub fn read_on(&mut self) -> io::Result<()> {
        let file = &self.file;
        self.contents
            .take_if(|read| witness(file, read.position) != read.witness);
        if self.contents.is_none() {
            let mut head = Vec::new();
            (&self.file).rewind()?;
            file.take(Format::HEAD_LEN as u64).read_to_end(&mut head)?;
            self.contents = Format::detect(&head)?.map(|(format, at)| Contents::new(format, at));
        }
        let Some(contents) = &mut self.contents else {
            return Ok(());
        };
        let result = contents.read_on(file, self.clock_lead, self.epoch);
        contents.witness = witness(file, contents.position);
        result
    }

    /// The code that had `address` at `time`. Without a time, which is the last resort, only code
    /// that cannot be mistaken for other code of this source.
    pub fn find(&self, address: u64, time: Option<Time>) -> Option<Piece> {
        let contents = self.contents.as_ref()?;
        let timeline = &contents.timeline;
        let id = match time {
            _ if !contents.is_timed => timeline.latest(address),
            Some(time) => timeline.at(address, time),
            None => timeline.only(address),
        };
        let open_line = contents.open_line.filter(|line| line.covers(address));
        id.map(|id| *timeline.piece(id))
            .or(open_line.filter(|_| time.is_none()))
    }

    /// Fetches a piece's name, bytes and lines. `None` if the file no longer holds them.
    pub fn code(&self, piece: &Piece) -> Option<Code> {
        let format = self.contents.as_ref()?.format;
        let record = read(&self.file, piece.record)?;
        let (_, Record::Load(load)) = format.parse(&record)? else {
            return None;
        };
        if load.size != piece.size {
            return None;
        }
        let lines = piece.lines.and_then(|span| read(&self.file, span));
        let entries = lines.as_deref().and_then(|lines| format.parse_lines(lines));
        let (lines, files) = lines_of(&load, &entries.unwrap_or_default());
        Some(Code {
            start: piece.start,
            size: piece.size,
            name: match text(load.name) {
                name if name.is_empty() => "(unnamed)".to_owned(),
                name => name,
            },
            bytes: load.code.map(<[u8]>::to_vec),
            lines,
            files,
        })
    }
}

impl Contents {
    fn new(format: Format, position: u64) -> Self {
        let is_coarse = matches!(format, Format::AgentDump(header) if header.has_whole_seconds);
        Self {
            format,
            position,
            witness: Vec::new(),
            records: 0,
            timeline: Timeline::new(if is_coarse { SECOND } else { 0 }),
            is_timed: true,
            last_loads: HashMap::default(),
            waiting_lines: HashMap::default(),
            open_line: None,
        }
    }

    fn read_on(&mut self, mut file: &File, clock_lead: Time, epoch: Time) -> io::Result<()> {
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
            let span = Span {
                position: self.position,
                len: bytes.len() as u32,
            };
            let parsed = self.format.parse(&bytes);
            if !is_whole {
                self.open_line = None;
                if let (Format::PerfMap, Some((_, Record::Load(load)))) = (self.format, parsed) {
                    self.open_line = Some(new_piece(&load, span, Time::MIN));
                }
                return Ok(());
            }
            if self.records == MAX_RECORDS {
                return Err(damaged(format!("it has over {MAX_RECORDS} records")));
            }
            self.format.learn_from(&bytes);
            self.records += 1;
            self.position += u64::from(span.len);
            if let Some((stamp, record)) = parsed {
                let time = match stamp {
                    // A time in the future is from some other clock.
                    Stamp::Monotonic(nanoseconds) => Time::try_from(nanoseconds)
                        .ok()
                        .map(|time| time.saturating_sub(clock_lead))
                        .filter(|&time| time <= present + SECOND),
                    Stamp::SecondsSince1970(seconds) => Some(from_seconds(seconds, epoch)),
                    Stamp::Unknown => None,
                };
                self.apply(&record, span, time);
            }
        }
    }

    fn apply(&mut self, record: &Record<'_>, span: Span, stated: Option<Time>) {
        let time = stated.unwrap_or(Time::MIN);
        match *record {
            Record::Load(ref load) => {
                self.is_timed &= stated.is_some();
                let mut piece = new_piece(load, span, time);
                piece.lines = self.waiting_lines.remove(&load.key);
                match (self.timeline.load(piece), self.format) {
                    (Some(id), Format::AgentDump(_)) => self.last_loads.insert(load.key, id),
                    _ => self.last_loads.remove(&load.key),
                };
            }
            Record::Unload { address } => {
                self.timeline.unload(address, time);
            }
            Record::Move { from, to } => {
                if let Some(mut piece) = self.timeline.unload(from, time) {
                    (piece.start, piece.loaded) = (to, time);
                    self.timeline.load(piece);
                }
            }
            Record::LinesOfLast { key } => {
                if let Some(id) = self.last_loads.remove(&key) {
                    self.timeline.set_lines(id, span);
                }
            }
            Record::LinesOfNext { key } => _ = self.waiting_lines.insert(key, span),
            Record::Other => {}
        }
    }
}

fn new_piece(load: &Load<'_>, record: Span, loaded: Time) -> Piece {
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
fn lines_of(load: &Load<'_>, entries: &[LineEntry<'_>]) -> (Vec<Line>, Vec<String>) {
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
            (offset < load.size && !name.is_empty()).then_some(Line { offset, line, file })
        }));
    }
    lines.sort_by_key(|line| line.offset);
    (lines, files)
}

/// A name as it can stand in an ELF file.
fn text(name: &[u8]) -> String {
    let name = &name[..name.len().min(MAX_NAME_LEN)];
    String::from_utf8_lossy(name).replace('\0', "\u{fffd}")
}

fn read(file: &File, span: Span) -> Option<Vec<u8>> {
    let mut bytes = vec![0; span.len as usize];
    file.read_exact_at(&mut bytes, span.position).ok()?;
    Some(bytes)
}

/// The bytes just before `end`; none if the file is shorter.
fn witness(file: &File, end: u64) -> Vec<u8> {
    let position = end.saturating_sub(WITNESS_LEN);
    let len = (end - position) as u32;
    read(file, Span { position, len }).unwrap_or_default()
}
