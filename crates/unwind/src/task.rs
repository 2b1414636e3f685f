//! What is known of a sampled thread.

use profile::RuntimeAddr;

use crate::space::AddressSpace;

/// The process that was sampled, at the time of the sample.
pub struct Task<'a> {
    pub pid: u32,
    pub time: u64,
    pub space: &'a AddressSpace,
}

/// The registers and the copy of the stack from which the user's stack is unwound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserState<'a> {
    pub is_32_bit: bool,
    /// The registers in [`register_mask`](crate::register_mask), lowest bit first. For a blocked
    /// thread that was read through `/proc`, only the stack pointer and the program counter.
    pub registers: &'a [u64],
    /// The memory from the stack pointer up.
    pub stack: &'a [u8],
}

impl UserState<'_> {
    pub(crate) fn is_of_blocked_thread(&self) -> bool {
        self.registers.len() == 2
    }
}

/// The address at which a frame's function will go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    pub pc: u64,
    /// Whether `pc` is a return address. If not, the function was interrupted there.
    pub is_caller: bool,
}

impl Link {
    pub fn interrupted(pc: u64) -> Self {
        let is_caller = false;
        Self { pc, is_caller }
    }

    pub fn caller(pc: u64) -> Self {
        let is_caller = true;
        Self { pc, is_caller }
    }

    /// An address inside the function. A return address can be the first byte of the next function,
    /// but the byte before it cannot.
    pub fn address(self) -> RuntimeAddr {
        RuntimeAddr(self.pc.wrapping_sub(self.is_caller.into()))
    }
}
