//! Where control goes after each instruction, on each architecture.
//!
//! ```
//! use oprofile_instructions::{Flow, InstructionSet};
//!
//! let code = InstructionSet::X86_64.decode(&[0xe8, 0x0b, 0, 0, 0, 0xc3], 0x1000);
//! assert_eq!([code[0].flow, code[1].flow], [Flow::Call(0x1010), Flow::Return]);
//! ```

#![forbid(unsafe_code)]

mod aarch64;
mod ppc64;
mod s390x;
mod x86_64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    Aarch64,
    Ppc64,
    Ppc64le,
    S390x,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Goes on to the next instruction, and the kernel refuses or mishandles a probe here.
    Delicate,
    /// Calls this offset.
    Call(u64),
    /// Calls through a pointer.
    IndirectCall,
    /// Jumps to this offset, always or on a condition.
    Jump(u64),
    /// Jumps through a table or a pointer.
    IndirectJump,
    Return,
    /// A return that depends on a condition, or that the kernel cannot probe.
    UnsureReturn,
    /// The bytes are no instruction. Nothing after them is decoded.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub offset: u64,
    pub flow: Flow,
}

impl InstructionSet {
    /// The instructions of a function whose `code` lies at the offset `start`, from the first one
    /// that every call passes.
    pub fn decode(self, code: &[u8], start: u64) -> Vec<Instruction> {
        match self {
            Self::X86_64 => x86_64::decode(code, start),
            Self::Aarch64 => aarch64::decode(code, start),
            Self::Ppc64 => ppc64::decode(words(code, start, u32::from_be_bytes)),
            Self::Ppc64le => ppc64::decode(words(code, start, u32::from_le_bytes)),
            Self::S390x => s390x::decode(code, start),
        }
    }
}

/// The words of `code`, which lies at `start`, each with its offset.
fn words(code: &[u8], start: u64, read: fn([u8; 4]) -> u32) -> impl Iterator<Item = (u64, u32)> {
    let words = code.as_chunks().0.iter().zip(0_u64..);
    words.map(move |(&word, index)| (start.wrapping_add(4 * index), read(word)))
}

/// `offset` moved by the signed number in the lowest `bits` of `field`, in units of `unit`.
fn target(offset: u64, field: u32, bits: u32, unit: i64) -> u64 {
    let distance = (field << (32 - bits)).cast_signed() >> (32 - bits);
    offset.wrapping_add_signed(i64::from(distance) * unit)
}
