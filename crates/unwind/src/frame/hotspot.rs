//! The steps out of the frames of HotSpot's code.

use runtimes::hotspot::{FrameShape, InterpreterFrame, Machine};

use super::{Frame, Reached};
use crate::arch::Chain;

/// The most arguments and local variables that a Java method can have.
const MOST_JAVA_VARIABLES: u64 = 1 << 16;
/// On s390x, the stub by which C calls Java saves the registers from 6 to 14 so far up in its
/// caller's frame.
const SAVED_ON_ENTRY: u64 = 16;

impl Frame<'_> {
    /// This frame, whose address is in the interpreter.
    pub fn of_interpreter(&self) -> Option<InterpreterFrame<'_>> {
        let sp = self.sp()?;
        let pointer = match self.arch.has_back_chain() {
            true => self.load(sp, self.arch.word)?,
            false => self.pointer()?,
        };
        let registers = match self.reached {
            // Of a blocked thread no such register is known.
            Reached::Interrupt => Some(self.get(13).and(self.values.first_chunk())?),
            Reached::Rule | Reached::Chain => None,
        };
        let above = usize::try_from(sp.checked_sub(self.stack_start)?).ok()?;
        Some(InterpreterFrame {
            sp,
            pointer,
            stack: self.stack.get(above..)?,
            registers,
        })
    }

    /// Like [`step_by_chain`](Self::step_by_chain). The interpreter extends its caller's frame, and
    /// keeps the caller's original stack pointer below its own frame record.
    pub fn step_from_interpreter(&mut self) -> Option<u64> {
        if self.arch.has_back_chain() {
            return self.step_by_java_chain();
        }
        let word = self.arch.word;
        let kept = self.load(self.pointer()?.wrapping_sub(word), word);
        self.step_by_chain()?;
        let sp = self.sp()?;
        let is_near = |kept: &u64| kept.wrapping_sub(sp) <= MOST_JAVA_VARIABLES * word;
        self.sp_before_interpreter = kept.filter(is_near);
        self.pc()
    }

    /// Steps out of a method that the interpreter is entering or leaving, while it has no frame.
    pub fn step_from_entry(
        &mut self,
        callers_sp: u64,
        is_code: impl Fn(u64) -> bool,
    ) -> Option<u64> {
        let (sp, pointer) = (self.sp()?, self.pointer());
        let is_near = callers_sp.wrapping_sub(sp) <= MOST_JAVA_VARIABLES * self.arch.word;
        let (sp, pc) = match self.arch.chain {
            // The return address is on top of the stack, or in rax while variables are pushed.
            Chain::FramePointer(_) => {
                let places = [self.load(sp, self.arch.word), self.get(0)];
                let pc = places.into_iter().flatten().find(|&pc| is_code(pc));
                (callers_sp, pc.filter(|_| is_near && pointer != Some(sp))?)
            }
            Chain::FrameRecord(_) if is_near => (callers_sp, self.link_register()?),
            _ => (sp, self.link_register()?),
        };
        is_code(pc).then(|| self.become_caller(sp, pc, pointer))?;
        self.pc()
    }

    /// The step on an architecture with a link register. On aarch64, whole frames of a known size
    /// are stepped out of [by that](Self::step_by_size).
    pub fn step_by_shape(&mut self, shape: &FrameShape) -> Option<u64> {
        let (sp, word) = (self.sp()?, self.arch.word);
        match shape {
            &FrameShape::InRegister(rise) => {
                let (sp, pc) = (sp.checked_add(rise.into())?, self.link_register()?);
                self.become_caller(sp, pc, self.pointer());
            }
            FrameShape::Removed => self.become_caller(sp, self.saved_return_address(sp)?, None),
            FrameShape::Uncertain(stub) => {
                let link = self.link_register()?;
                let saved = match self.pointer() {
                    Some(record) => self.return_address_above(record),
                    None => (self.load(sp, word)).and_then(|up| self.saved_return_address(up)),
                };
                let saved = saved.map(|pc| pc & self.arch.address_mask);
                return match saved == Some(link) || stub.contains(&link) {
                    true => self.step_by_java_chain(),
                    false => self.step_by_shape(&FrameShape::InRegister(0)),
                };
            }
            FrameShape::EntryFromC if Machine::THIS == Machine::S390x => {
                let sp = self.load(sp, word)?;
                let at = |register: u8| sp.checked_add(SAVED_ON_ENTRY + word * u64::from(register));
                let saved = [0, 1, 2, 3, 4, 5, 6, 7, 8].map(|i| self.load(at(i)?, word));
                self.become_caller(sp, saved[8]?, None);
                (6..14)
                    .zip(saved)
                    .for_each(|(slot, value)| self.set(slot, value));
            }
            FrameShape::Whole(_) | FrameShape::EntryFromC => return self.step_by_java_chain(),
            FrameShape::Unknown => return None,
        }
        self.pc()
    }

    fn link_register(&self) -> Option<u64> {
        Some(self.get(self.arch.return_address)? & self.arch.address_mask)
    }

    /// The return address that a callee has put in the frame at `sp`, on POWER or s390x.
    fn saved_return_address(&self, sp: u64) -> Option<u64> {
        let position = match self.arch.chain {
            Chain::Back(position) => position,
            // HotSpot always keeps the back chain, and has a place of its own for the address.
            _ => self.arch.word,
        };
        self.load(sp.checked_add(position)?, self.arch.word)
    }

    fn step_by_java_chain(&mut self) -> Option<u64> {
        if !self.arch.has_back_chain() {
            return self.step_by_chain();
        }
        let sp = self.load(self.sp()?, self.arch.word)?;
        let pc = self.saved_return_address(sp).filter(|&pc| pc != 0)?;
        self.become_caller(sp, pc, None);
        self.pc()
    }
}
