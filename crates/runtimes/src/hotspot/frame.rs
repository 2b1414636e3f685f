//! The frames of HotSpot's interpreter on x86-64, as a copy of the stack has them.

use std::sync::Arc;

use super::Method;

/// The slots of a frame, in words below its frame pointer.
const CALLERS_SP: u64 = 1;
/// The stack pointer at the call that the method is making, or 0 if it makes none.
const SP_AT_CALL: u64 = 2;
const METHOD: u64 = 3;
/// A method's arguments and variables lie between its frame and its caller's.
const MOST_VARIABLES: u64 = 1 << 16;

/// A frame whose address is in the interpreter.
#[derive(Clone, Copy, Debug)]
pub struct InterpreterFrame<'a> {
    pub sp: u64,
    pub pointer: u64,
    /// The memory from `sp` up.
    pub stack: &'a [u8],
    /// `None` if the frame is at a call.
    pub registers: Option<FrameRegisters>,
}

/// The registers of a frame that was interrupted.
#[derive(Clone, Copy, Debug)]
pub struct FrameRegisters {
    /// Holds the method on entry to a method, and the caller's stack pointer on exit.
    pub rbx: u64,
    /// Holds the address of the bytecode, and during a call the caller's stack pointer.
    pub r13: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InterpretedCall {
    /// The address of the bytecode that runs, or the one before the method's first if that is
    /// unknown. [`Jvm::code_at`](super::Jvm::code_at) names it.
    pub address: u64,
    /// Whether the frame pointer leads to the method's caller.
    pub has_frame: bool,
}

impl InterpreterFrame<'_> {
    fn slot(&self, words: u64) -> Option<u64> {
        let position = self.pointer.checked_sub(8 * words)?.checked_sub(self.sp)?;
        let bytes = self.stack.get(usize::try_from(position).ok()?..)?;
        Some(u64::from_ne_bytes(*bytes.first_chunk()?))
    }

    /// Which call the frame runs. `method_at` reads a `Method`.
    pub(super) fn call(
        &self,
        version: u32,
        mut method_at: impl FnMut(u64) -> Option<Arc<Method>>,
    ) -> Option<InterpretedCall> {
        // Java 9 put the class's mirror in the frame.
        let bytecode_slot = if version == 8 { 7 } else { 8 };
        let saved = self.slot(bytecode_slot);
        let call = |method: &Method, bytecode: Option<u64>, has_frame| {
            let known = bytecode.filter(|bytecode| method.bytecodes.contains(bytecode));
            let address = known.unwrap_or(method.bytecodes.start - 1);
            InterpretedCall { address, has_frame }
        };
        let Some(registers) = self.registers else {
            return Some(call(&*method_at(self.slot(METHOD)?)?, saved, true));
        };
        // While a method is entered or left, the frame pointer is its caller's. A caller that is
        // compiled leaves anything there, such as the pointer of a frame further out.
        let mut own = || {
            let bytecode = match self.slot(SP_AT_CALL)? {
                0 => registers.r13,
                at_call if self.is_calling(at_call, registers) => saved?,
                _ => return None,
            };
            let method = method_at(self.slot(METHOD)?)?;
            let is_frame = method.bytecodes.is_empty() || method.bytecodes.contains(&saved?);
            (is_frame && saved.is_some()).then(|| call(&method, Some(bytecode), true))
        };
        own().or_else(|| {
            let entered = method_at(registers.rbx)?;
            let depth = self.pointer.wrapping_sub(self.sp);
            let is_just_above = |sp: u64| sp.wrapping_sub(self.pointer) <= 8 * MOST_VARIABLES;
            let has_frame =
                depth < 8 * bytecode_slot && self.slot(CALLERS_SP).is_some_and(is_just_above);
            Some(call(&entered, Some(entered.bytecodes.start), has_frame))
        })
    }

    /// Whether the interpreter is between this frame and the method that it calls.
    fn is_calling(&self, sp_at_call: u64, registers: FrameRegisters) -> bool {
        // Newer versions keep it as a number of words from the frame pointer.
        let sp_at_call = match sp_at_call.cast_signed() {
            words @ ..0 => self.pointer.wrapping_add_signed(words.wrapping_mul(8)),
            _ => sp_at_call,
        };
        [self.sp, registers.rbx, registers.r13].contains(&sp_at_call)
    }
}
