//! The steps that need no rule: by the chain of frames, or by a frame's size.

use super::{Frame, Reached};
use crate::arch::{Chain, PC};
use crate::rule::FixedFrame;

impl Frame<'_> {
    /// Whether the link to the caller's frame is 0. A thread's outermost frame often has no
    /// call-frame information, and is recognised by this.
    pub fn is_at_end_of_chain(&self) -> bool {
        let back = || self.load(self.sp()?, self.arch.word);
        // Where a chain is optional, a zero means something only if the chain has led here.
        let link = match (self.arch.chain, self.reached) {
            (Chain::Back(_), _) | (Chain::OptionalBack(_), Reached::Chain) => back(),
            (Chain::FramePointer(slot) | Chain::FrameRecord(slot), Reached::Chain) => {
                self.get(slot)
            }
            _ => None,
        };
        link == Some(0)
    }

    /// Becomes the caller's frame, and returns its program counter, which is 0 at the end of the chain.
    pub fn step_by_chain(&mut self) -> Option<u64> {
        let word = self.arch.word;
        let mut frame_pointer = None;
        let (sp, pc) = match self.arch.chain {
            _ if self.is_at_end_of_chain() => (0, 0),
            Chain::FramePointer(slot) | Chain::FrameRecord(slot) => {
                let record = self.get(slot).filter(|&record| Some(record) >= self.sp())?;
                frame_pointer = self.load(record, word);
                (
                    record.checked_add(2 * word)?,
                    self.load(record + word, word)?,
                )
            }
            Chain::Back(return_address) | Chain::OptionalBack(return_address) => {
                let sp = self.load(self.sp()?, word).filter(|&sp| sp != 0)?;
                (sp, self.load(sp.checked_add(return_address)?, word)?)
            }
        };
        self.become_caller(sp, pc, frame_pointer);
        self.pc()
    }

    /// The stack pointer from which the positions in `fixed` count.
    fn bottom(&self, fixed: FixedFrame) -> Option<u64> {
        (self.sp_before_interpreter.filter(|_| fixed.is_java)).or(self.sp())
    }

    pub fn return_address(&self, fixed: FixedFrame) -> Option<u64> {
        let position = self.bottom(fixed)?.checked_add(fixed.return_at.into())?;
        self.load(position, self.arch.word)
    }

    pub fn step_by_size(&mut self, fixed: FixedFrame) -> Option<u64> {
        let (bottom, word) = (self.bottom(fixed)?, self.arch.word);
        let pointer = match fixed.pointer_at {
            Some(at) => self.load(bottom.checked_add(at.into())?, word),
            None => self.pointer(),
        };
        let sp = bottom.checked_add(u64::from(fixed.return_at) + word)?;
        self.become_caller(sp, self.return_address(fixed)?, pointer);
        self.pc()
    }

    pub(super) fn become_caller(&mut self, sp: u64, pc: u64, pointer: Option<u64>) {
        (self.known, self.sp_before_interpreter) = (0, None);
        self.reached = Reached::Chain;
        if let Chain::FramePointer(slot) | Chain::FrameRecord(slot) = self.arch.chain {
            self.set(slot, pointer);
        }
        self.set(self.arch.sp, Some(sp));
        self.set(PC, Some(pc));
    }

    /// The return addresses in the kernel's `chain` from the frame record at `pointer` on. The record
    /// belongs to a frame that begins at `sp`, and lies outside the copy. The chain must have
    /// come there through records in the copy, and agree with them.
    pub fn rest_of_chain<'c>(&self, chain: &'c [u64], pointer: u64, sp: u64) -> Option<&'c [u64]> {
        let word = self.arch.word;
        let return_address = |record: u64| self.load(record.checked_add(word)?, word);
        if return_address(pointer).is_some() || (self.stack_start..sp).contains(&pointer) {
            return None;
        }
        let (mut record, mut rest) = (self.first_pointer?, chain);
        while record != pointer {
            let entry = rest.split_off_first()?;
            if (return_address(record)? ^ entry) & self.arch.address_mask != 0 {
                return None;
            }
            record = self.load(record, word)?;
        }
        Some(rest)
    }
}
