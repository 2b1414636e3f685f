//! The frames of HotSpot's interpreter, as a copy of the stack has them.

use std::sync::Arc;

use super::{Machine, Method};

/// Slots of a frame on x86-64 and aarch64, in words below its frame pointer.
const CALLERS_SP: u64 = 1;
/// The stack pointer at the call that the method is making, or 0 if it makes none.
const SP_AT_CALL: u64 = 2;
const CALLERS_SP_ON_S390X: u64 = 5;
/// A method's arguments and variables lie between its frame and its caller's.
const MOST_VARIABLES: u64 = 1 << 16;

/// A frame whose address is in the interpreter.
#[derive(Clone, Copy, Debug)]
pub struct InterpreterFrame<'a> {
    pub sp: u64,
    /// The frame pointer, or on POWER and s390x the back chain.
    pub pointer: u64,
    /// The memory from `sp` up.
    pub stack: &'a [u8],
    /// By their DWARF numbers. `None` if the frame is at a call.
    pub registers: Option<&'a [u64; 32]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InterpretedCall {
    /// The address of the bytecode that runs, or the one before the method's first if that is
    /// unknown. [`Jvm::code_at`](super::Jvm::code_at) names it.
    pub address: u64,
    /// If the method is being entered or left, and has no frame, the register that should hold its
    /// caller's stack pointer.
    pub callers_sp: Option<u64>,
}

/// Where the interpreter keeps what it runs.
#[derive(Clone, Copy)]
pub(super) struct FrameLayout {
    machine: Machine,
    /// In words below the frame pointer.
    method_slot: u64,
    bytecode_slot: u64,
    /// Holds the method on entry to it. On POWER and aarch64 it mostly does so until the exit.
    method_register: usize,
    bytecode_register: usize,
    /// Holds the caller's stack pointer on entry to a method.
    callers_sp_register: usize,
}

impl FrameLayout {
    pub fn of(machine: Machine, version: u32) -> Self {
        // Java 9 put the class's mirror in the frame, on aarch64 with a word of padding.
        let mirror = u64::from(version > 8);
        let (slots, registers) = match machine {
            Machine::X86_64 => ([3, 7 + mirror], [3, 13, 13]),
            Machine::Aarch64 if version < 20 => ([3, 7 + 2 * mirror], [12, 22, 13]),
            Machine::Aarch64 => ([3, 9], [12, 22, 19]),
            Machine::Power => ([12 + mirror, 8], [19, 14, 21]),
            Machine::S390x => ([13, 8], [9, 13, 10]),
        };
        Self {
            machine,
            method_slot: slots[0],
            bytecode_slot: slots[1],
            method_register: registers[0],
            bytecode_register: registers[1],
            callers_sp_register: registers[2],
        }
    }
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
        layout: FrameLayout,
        mut method_at: impl FnMut(u64) -> Option<Arc<Method>>,
    ) -> Option<InterpretedCall> {
        let (in_frame, saved) = (
            self.slot(layout.method_slot),
            self.slot(layout.bytecode_slot),
        );
        let call = |method: &Method, bytecode: Option<u64>, callers_sp| {
            let known = bytecode.filter(|bytecode| method.bytecodes.contains(bytecode));
            let address = known.unwrap_or(method.bytecodes.start - 1);
            InterpretedCall {
                address,
                callers_sp,
            }
        };
        let Some(registers) = self.registers else {
            return Some(call(&*method_at(in_frame?)?, saved, None));
        };
        let in_register = registers[layout.method_register];
        let running = registers[layout.bytecode_register];
        let callers_sp = registers[layout.callers_sp_register];
        // While a method is entered or left, the frame is its caller's. A caller that is compiled
        // leaves anything there, such as the pointer of a frame further out.
        let mut own = || {
            let (in_frame, saved) = in_frame.zip(saved)?;
            let is_calling = match (layout.machine, self.slot(SP_AT_CALL)?) {
                (Machine::Power | Machine::S390x, _) | (_, 0) => false,
                (Machine::X86_64, at_call) if self.is_between(at_call, [in_register, running]) => {
                    true
                }
                (Machine::Aarch64, _) if in_register == in_frame && running == saved => true,
                _ => return None,
            };
            let method = method_at(in_frame)?;
            let is_running = method.bytecodes.contains(&running);
            let is_own = match layout.machine {
                Machine::X86_64 | Machine::Aarch64 => true,
                Machine::Power => is_running || in_register == in_frame,
                // Except on entry, that register holds the frame pointer.
                Machine::S390x => is_running || in_register == self.pointer,
            };
            let is_frame = method.bytecodes.is_empty() || method.bytecodes.contains(&saved);
            let bytecode = if is_calling { saved } else { running };
            (is_own && is_frame).then(|| call(&method, Some(bytecode), None))
        };
        own().or_else(|| {
            let entered = method_at(in_register)?;
            let has_frame = self.is_being_filled(layout, callers_sp);
            let callers_sp = (!has_frame).then_some(callers_sp);
            Some(call(&entered, Some(entered.bytecodes.start), callers_sp))
        })
    }

    /// Whether the frame is that of the method that is being entered, and is not yet complete.
    fn is_being_filled(&self, layout: FrameLayout, callers_sp: u64) -> bool {
        match layout.machine {
            Machine::X86_64 => {
                let is_just_above = |sp: u64| sp.wrapping_sub(self.pointer) <= 8 * MOST_VARIABLES;
                self.pointer.wrapping_sub(self.sp) < 8 * layout.bytecode_slot
                    && self.slot(CALLERS_SP).is_some_and(is_just_above)
            }
            Machine::S390x => self.slot(CALLERS_SP_ON_S390X) == Some(callers_sp),
            // These fill a frame before they link it.
            Machine::Aarch64 | Machine::Power => false,
        }
    }

    /// Whether x86-64's interpreter is between this frame and the method that it calls. On the way
    /// in or out, one of `registers` holds the stack pointer.
    fn is_between(&self, sp_at_call: u64, registers: [u64; 2]) -> bool {
        // Newer versions keep it as a number of words from the frame pointer.
        let sp_at_call = match sp_at_call.cast_signed() {
            words @ ..0 => self.pointer.wrapping_add_signed(words.wrapping_mul(8)),
            _ => sp_at_call,
        };
        self.sp == sp_at_call || registers.contains(&sp_at_call)
    }
}
