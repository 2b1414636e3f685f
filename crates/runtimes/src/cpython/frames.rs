//! Follows a thread's frames from the innermost to the outermost.
//!
//! They lie on the heap and change within microseconds, so the thread must not run while they are
//! read. It may have been stopped at any instruction, also halfway through linking a frame. Links
//! that can then be stale are checked, and a stack that fails a check is refused.

use super::code::Codes;
use super::layout::{Layout, Version};
use super::threads::Threads;
use crate::{Anchor, Call, CallReader, Memory, Stack, Thread, Unreadable};

// The owners of a frame, since 3.11. Each higher number marks the evaluator's own frames, which
// lie on the thread's stack and run no code.
const OWNED_BY_THREAD: u8 = 0;
const OWNED_BY_EVALUATOR: u8 = 3;
/// The words that a frame of 3.11 has before its variables.
const FRAME_HEAD_WORDS: u64 = 9;
/// A thread's frames follow each other in chunks of whole pages, after a head of three words.
const CHUNK_ALIGNMENT: u64 = 4096;
const CHUNK_HEAD: u64 = 24;
/// Since 3.14 the lowest bits of a reference are tags.
const REFERENCE_TAGS: u64 = 3;

/// Reads the CPython of one process, and of its forks.
#[derive(Debug)]
pub struct FrameReader {
    layout: Layout,
    threads: Threads,
    codes: Codes,
}

impl FrameReader {
    pub fn new(layout: Layout, root: u64) -> Self {
        Self {
            layout,
            threads: Threads::new(root),
            codes: Codes::default(),
        }
    }

    /// Asks for the code objects of `frame` and its callers at once. They lie all over the heap.
    fn prefetch_codes(&self, memory: &dyn Memory, frame: u64, depth: usize) {
        let caller = |&frame: &u64| memory.u64(frame, self.layout.caller).ok();
        let frames = std::iter::successors(Some(frame), caller).take_while(|&frame| frame != 0);
        let codes = (frames.take(depth)).flat_map(|frame| memory.u64(frame, self.layout.code));
        let places = codes.flat_map(|code| self.codes.places_of(code & !REFERENCE_TAGS));
        memory.prefetch(&Vec::from_iter(places.cloned()));
    }

    /// Up to 3.10, each frame is an object and has a frame of the evaluator to itself.
    fn frame_objects(
        &mut self,
        memory: &dyn Memory,
        mut frame: u64,
        depth: usize,
        calls: &mut Vec<Call>,
    ) -> Result<bool, Unreadable> {
        self.prefetch_codes(memory, frame, depth);
        let layout = &self.layout;
        let unit = if layout.version == Version(3, 10) {
            2
        } else {
            1
        };
        for _ in 0..depth {
            let code = memory.u64(frame, layout.code)?;
            let position = u64::try_from(memory.u32(frame, layout.position)?.cast_signed());
            let position = position.ok().map(|position| position * unit);
            calls.push(Call {
                frame: self
                    .codes
                    .at(memory, layout, code)?
                    .frame(layout.version, position),
                anchor: Anchor::Holding([frame, code]),
            });
            frame = memory.u64(frame, layout.caller)?;
            if frame == 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Since 3.11, one frame of the evaluator runs all calls that follow each other in Python.
    fn light_frames(
        &mut self,
        memory: &dyn Memory,
        current: u64,
        depth: usize,
        calls: &mut Vec<Call>,
    ) -> Result<bool, Unreadable> {
        let layout = self.layout;
        let has_entry_frames = layout.version >= Version(3, 12);
        let (mut evaluator, mut frame) = (current, current);
        if layout.version <= Version(3, 12) {
            frame = memory.u64(evaluator, layout.evaluator_frame)?;
        }
        self.prefetch_codes(memory, frame, depth);
        if depth > 1 {
            self.check_new_frame(memory, frame)?;
        }
        let (first, mut anchored) = (calls.len(), calls.len());
        // Each call can have a shim and a frame of the evaluator beside it.
        for _ in 0..depth.saturating_mul(4) {
            let caller = memory.u64(frame, layout.caller)?;
            let mut anchor = None;
            if memory.u8(frame, layout.owner)? >= OWNED_BY_EVALUATOR {
                anchor = Some(frame);
            } else {
                let (code, position) = self.code_and_position(memory, frame)?;
                let code = self.codes.at(memory, &layout, code)?;
                calls.extend((!code.is_shim()).then(|| Call {
                    frame: code.frame(layout.version, position),
                    anchor: Anchor::At(u64::MAX),
                }));
                if !has_entry_frames && memory.u8(frame, layout.is_entry)? != 0 {
                    anchor = Some(evaluator);
                }
            }
            if let Some(anchor) = anchor {
                calls[anchored..]
                    .iter_mut()
                    .for_each(|call| call.anchor = Anchor::At(anchor));
                anchored = calls.len();
                // An evaluator's record is published before it is filled in.
                if layout.version <= Version(3, 12) {
                    evaluator = memory.u64(evaluator, layout.evaluator_frame + 8)?;
                    if memory.u64(evaluator, layout.evaluator_frame)? != caller {
                        return Err(Unreadable);
                    }
                }
            }
            if caller == 0 {
                // A generator loses its caller as it yields, and is no outermost frame for that.
                return anchor.map(|_| true).ok_or(Unreadable);
            }
            if calls.len() - first >= depth {
                break;
            }
            frame = caller;
        }
        Ok(false)
    }

    fn code_and_position(
        &self,
        memory: &dyn Memory,
        frame: u64,
    ) -> Result<(u64, Option<u64>), Unreadable> {
        let code = memory.u64(frame, self.layout.code)? & !REFERENCE_TAGS;
        let start = code.wrapping_add(self.layout.bytecode);
        Ok((
            code,
            memory.u64(frame, self.layout.position)?.checked_sub(start),
        ))
    }

    /// A frame that has not begun to run may still have the caller of the last frame in its place.
    /// With its true caller, it lies right after the thread's next frame.
    fn check_new_frame(&self, memory: &dyn Memory, new: u64) -> Result<(), Unreadable> {
        let layout = &self.layout;
        let is_threads = |frame| Ok(memory.u8(frame, layout.owner)? == OWNED_BY_THREAD);
        let has_run = || Ok(self.code_and_position(memory, new)?.1 > Some(0));
        if !is_threads(new)? || has_run()? || new % CHUNK_ALIGNMENT == CHUNK_HEAD {
            return Ok(());
        }
        let mut frame = new;
        // Generators and the evaluator's frames lie elsewhere.
        for _ in 0..256 {
            frame = memory.u64(frame, layout.caller)?;
            if frame == 0 {
                return Ok(());
            }
            if is_threads(frame)? {
                let (code, _) = self.code_and_position(memory, frame)?;
                let mut words = u64::from(memory.u32(code, layout.frame_size)?);
                if layout.version == Version(3, 11) {
                    words += u64::from(memory.u32(code, layout.locals)?) + FRAME_HEAD_WORDS;
                }
                return (frame.wrapping_add(8 * words) == new)
                    .then_some(())
                    .ok_or(Unreadable);
            }
        }
        Err(Unreadable)
    }
}

impl CallReader for FrameReader {
    fn for_root(&self, root: u64) -> Box<dyn CallReader> {
        Box::new(Self::new(self.layout, root))
    }

    fn calls(&mut self, thread: Thread<'_>) -> Result<Stack, Unreadable> {
        let (memory, depth, mut calls) = (thread.memory, thread.depth, Vec::new());
        self.codes.begin_stack();
        let current = (self.threads).current(memory, &self.layout, thread.record, thread.stack)?;
        let is_whole = match current {
            None => true,
            Some(frame) if self.layout.version < Version(3, 11) => {
                self.frame_objects(memory, frame, depth, &mut calls)?
            }
            Some(current) => self.light_frames(memory, current, depth, &mut calls)?,
        };
        Ok(Stack { calls, is_whole })
    }
}
