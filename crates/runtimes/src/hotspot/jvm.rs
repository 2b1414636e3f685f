//! One JVM, and the code that its samples have been in.

use std::fs::File;
use std::io::ErrorKind::PermissionDenied;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use profile::SourceFrame;

use super::blob::{Blob, BlobId};
use super::code_cache::Heap;
use super::flags::Flags;
use super::history::History;
use super::layout::Layout;
use super::metered::Metered;
use super::method::KnownMethods;
use super::unloads::Unloads;
use super::{CodeKind, FrameShape, GeneratedCode, InterpretedCall, InterpreterFrame};
use super::{Library, Machine, Method, Unsupported};
use crate::{Memory, Unreadable};

/// Checking a method takes a dozen reads, so that waits until its samples are named, or this long.
const METHOD_CHECK_INTERVAL: u64 = 1_000_000_000;
/// A sample that has no comparable time is taken to be this old.
const USUAL_DELAY: u64 = 100_000_000;

/// What a piece of the history is, and how to tell that it is still there.
enum Content {
    Code(BlobId, Arc<GeneratedCode>),
    /// The bytecodes of the `Method` at an address.
    Bytecodes(u64, Arc<Method>),
}

/// What ran at an address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    Code(Arc<GeneratedCode>),
    Interpreted(SourceFrame),
}

/// Call [`visit`](Self::visit) soon after each sample, and [`code_at`](Self::code_at) at leisure.
/// A sample's time is `None` if its clock cannot be read.
pub struct Jvm {
    memory: Box<dyn Memory + Send>,
    /// The clock of the samples, in nanoseconds.
    clock: fn() -> u64,
    layout: Layout,
    /// An address that can be read for as long as the JVM lives.
    sign_of_life: u64,
    has_ended: bool,
    heaps: Vec<Heap>,
    /// The flags are read with the first code, when the JVM has certainly set them.
    flags: Option<Flags>,
    /// The address that Java returns to when C has called it, or 0 until that is known.
    return_to_c: u64,
    unloads: Unloads,
    methods: KnownMethods,
    history: History<Content>,
}

impl Jvm {
    /// The JVM that has this `directory` in `/proc`.
    pub fn of_process(
        directory: &Path,
        library: &Library,
        clock: fn() -> u64,
    ) -> Result<Self, Unsupported> {
        // The file stays with the program, whatever has its pid later.
        match File::open(directory.join("mem")) {
            Ok(memory) => Self::open(Box::new(memory), library, clock),
            Err(error) if error.kind() == PermissionDenied => Err(Unsupported::Forbidden),
            Err(_) => Err(Unsupported::Unreadable),
        }
    }

    pub fn open(
        memory: Box<dyn Memory + Send>,
        library: &Library,
        clock: fn() -> u64,
    ) -> Result<Self, Unsupported> {
        Ok(Self {
            layout: Layout::read(&*memory, library)?,
            sign_of_life: library.exports.get("Structs").copied().unwrap_or(0),
            memory,
            clock,
            has_ended: false,
            heaps: Vec::new(),
            flags: None,
            return_to_c: 0,
            unloads: Unloads::default(),
            methods: KnownMethods::default(),
            history: History::new(),
        })
    }

    /// Whether compiled code has a position for each instruction, and not only at safepoints.
    pub fn has_exact_positions(&self) -> bool {
        self.flags.is_some_and(|flags| flags.has_exact_positions)
    }

    pub fn keeps_frame_pointers(&self) -> bool {
        self.flags.is_some_and(|flags| flags.keeps_frame_pointers)
    }

    /// Whether the JVM was replacing code at `time` faster than it is looked at.
    pub fn was_hasty(&self, time: Option<u64>) -> bool {
        self.history.is_in_doubt(self.time_of(time))
    }

    /// Lets go of the code that no sample has been in for a minute.
    pub fn forget_idle_code(&mut self) {
        self.history.forget_idle((self.clock)());
    }

    fn time_of(&self, time: Option<u64>) -> u64 {
        time.unwrap_or_else(|| (self.clock)().saturating_sub(USUAL_DELAY))
    }

    /// Reads the code that ran at `address` at `time`, unless it is known, and tells its kind.
    pub fn visit(&mut self, address: u64, time: Option<u64>) -> Option<CodeKind> {
        let time = self.time_of(time);
        let is_bytecode = match self.history.present_at(address) {
            Some(piece) => matches!(piece.code, Content::Bytecodes(..)),
            None => false,
        };
        if is_bytecode || !self.check(address, time, 0) && self.add_code(address, time).is_err() {
            return None;
        }
        let piece = self.history.present_at(address)?;
        piece.note_sample(time);
        match &piece.code {
            Content::Code(_, code) => Some(code.kind),
            Content::Bytecodes(..) => None,
        }
    }

    /// Reads the method of an interpreted `frame` that ran at `time`, unless it is known.
    pub fn visit_frame(
        &mut self,
        frame: &InterpreterFrame<'_>,
        time: Option<u64>,
    ) -> Option<InterpretedCall> {
        let time = self.time_of(time);
        frame.call(self.layout.frame, |address| self.method(address, time))
    }

    /// The frame of the code that has just been visited for `pc`, where that is no x86-64's. The
    /// address is a return address if the code `is_calling`.
    pub fn frame_at(&mut self, pc: u64, is_calling: bool) -> Option<FrameShape> {
        if let (0, Some(field)) = (self.return_to_c, self.layout.return_to_c) {
            self.return_to_c = field.read(&*self.memory, 0).unwrap_or(0);
        }
        let address = pc.wrapping_sub(is_calling.into());
        match &self.history.present_at(address)?.code {
            _ if is_calling && pc == self.return_to_c => Some(FrameShape::EntryFromC),
            Content::Code(_, code) => Some(code.frame_at(Machine::THIS, pc, is_calling)),
            Content::Bytecodes(..) => None,
        }
    }

    /// What ran at an `address` that was visited, or that an [`InterpretedCall`] gave. `None` also
    /// if other code may have been there at `time`.
    pub fn code_at(&mut self, address: u64, time: Option<u64>) -> Option<Found> {
        self.check(address, self.time_of(time), 0);
        let now = (self.clock)();
        let content = match time {
            Some(time) => self.history.at(address, time, now, self.has_ended),
            None => self.history.only_at(address, now),
        };
        Some(match content? {
            Content::Code(_, code) => Found::Code(code.clone()),
            Content::Bytecodes(_, method) => {
                let bytecode = address.checked_sub(method.bytecodes.start);
                Found::Interpreted(SourceFrame {
                    function: method.function.clone(),
                    line: bytecode.map_or(0, |index| method.line_of(index as u32)),
                })
            }
        })
    }

    /// Whether a known piece is still at `address`. It is looked at again if the last look was
    /// more than `interval` before `time`.
    fn check(&mut self, address: u64, time: u64, interval: u64) -> bool {
        let Some(piece) = self.history.present_at(address) else {
            return false;
        };
        if self.has_ended || time <= piece.seen.end.saturating_add(interval) {
            return true;
        }
        let (memory, now): (&dyn Memory, _) = (&*self.memory, (self.clock)());
        let is_there = match &piece.code {
            Content::Code(id, _) => id.is_still_there(&self.layout, memory),
            Content::Bytecodes(at, method) => self.layout.method.is_at(memory, *at, method),
        };
        if is_there {
            piece.seen.end = now;
            return true;
        }
        self.has_ended = memory.u8(self.sign_of_life, 0).is_err();
        if !self.has_ended {
            self.history.remove(address, time);
        }
        self.has_ended
    }

    fn add_code(&mut self, address: u64, time: u64) -> Result<(), Unreadable> {
        if self.has_ended || self.history.is_full() {
            return Err(Unreadable);
        }
        let (layout, memory) = (&self.layout, &Metered::new(&*self.memory));
        // The JVM makes all its heaps before it runs any code of its own.
        if self.flags.is_none() {
            self.heaps = layout.code_cache.heaps(memory)?;
        }
        let heap = self.heaps.iter().find(|heap| heap.contains(address));
        let block = heap.ok_or(Unreadable)?.block_at(memory, address)?;
        if self.flags.is_none() {
            self.flags = Some(layout.flags.read(memory).unwrap_or_default());
            let counters = layout.counters.as_ref().map(|all| all.find(memory));
            self.unloads = counters.and_then(Result::ok).unwrap_or_default();
        }
        let Some(blob) = Blob::in_block(layout, memory, block)? else {
            self.history.note_haste(time);
            return Err(Unreadable);
        };
        let now = (self.clock)();
        let method_at = |at| self.methods.at(&layout.method, memory, at, time..now);
        let (id, code) = blob.code_at(address, method_at)?;
        if !id.is_still_there(layout, &*self.memory) {
            return Err(Unreadable);
        }
        let addresses = code.start..code.start + u64::from(code.size);
        let content = Content::Code(id, Arc::new(code));
        self.add(content, addresses, memory.spent(), time, now);
        Ok(())
    }

    /// Adds `content`, which took `bytes` to read and was found `now` for a sample at `time`.
    fn add(&mut self, content: Content, addresses: Range<u64>, bytes: usize, time: u64, now: u64) {
        if self.unloads.are_new(&*self.memory) {
            self.history.note_unloading((self.clock)());
        }
        let seen = match &content {
            Content::Code(_, code) if code.kind == CodeKind::Interpreter => 0..u64::MAX,
            _ => now..now,
        };
        self.history.add(content, addresses, bytes, time, seen);
    }

    /// The method at `address`, whose bytecodes are then in the history.
    fn method(&mut self, address: u64, time: u64) -> Option<Arc<Method>> {
        if let Some(known) = self.methods.last_at(address)
            && let before_first = known.bytecodes.start - 1
            && self.check(before_first, time, METHOD_CHECK_INTERVAL)
            && let Some(piece) = self.history.present_at(before_first)
            && matches!(&piece.code, Content::Bytecodes(at, _) if *at == address)
        {
            piece.note_sample(time);
            return Some(known);
        }
        if self.has_ended || self.history.is_full() || !address.is_multiple_of(8) {
            return None;
        }
        let (memory, now) = (&Metered::new(&*self.memory), (self.clock)());
        let method = (self.methods).at(&self.layout.method, memory, address, now..now);
        let method = method.ok()?;
        let addresses = method.bytecodes.start - 1..method.bytecodes.end;
        let content = Content::Bytecodes(address, method.clone());
        match self.history.present_at(addresses.start) {
            Some(piece) if matches!(&piece.code, Content::Bytecodes(_, same) if *same == method) => {
                piece.code = content;
                piece.note_sample(time);
            }
            _ => self.add(content, addresses, memory.spent(), time, now),
        }
        Some(method)
    }
}
