//! Where control goes after each instruction, on each architecture.

mod aarch64;
mod ppc64le;
mod s390x;
mod x86_64;

use elf::Elf;
use object::elf as abi;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    X86_64,
    Aarch64,
    Ppc64le,
    S390x,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// Goes on to the next instruction, and the kernel refuses or mishandles a probe here.
    Delicate,
    Call,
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
pub(crate) struct Instruction {
    pub offset: u64,
    pub flow: Flow,
}

/// What the kernel's probes call the values that tell one call from another.
pub(crate) struct Registers {
    pub stack_pointer: &'static str,
    /// Where the return address is, both at the entry and at a return.
    pub return_address: &'static str,
    pub goroutine: &'static str,
}

impl InstructionSet {
    /// `None` unless `elf` has code of this machine's own kind.
    pub(crate) fn of_native(elf: &Elf) -> Option<Self> {
        let (set, name) = match (elf.headers.machine, elf.is_big_endian()) {
            (abi::EM_X86_64, false) => (Self::X86_64, "x86_64"),
            (abi::EM_AARCH64, false) => (Self::Aarch64, "aarch64"),
            (abi::EM_PPC64, false) => (Self::Ppc64le, "powerpc64"),
            (abi::EM_S390, true) => (Self::S390x, "s390x"),
            _ => return None,
        };
        (elf.headers.is_64 && name == std::env::consts::ARCH).then_some(set)
    }

    /// The instructions of a function whose `code` lies at the offset `start`, from the first one
    /// that every call passes.
    pub(crate) fn decode(self, code: &[u8], start: u64) -> Vec<Instruction> {
        match self {
            Self::X86_64 => x86_64::decode(code, start),
            Self::Aarch64 => aarch64::decode(code, start),
            Self::Ppc64le => ppc64le::decode(code, start),
            Self::S390x => s390x::decode(code, start),
        }
    }

    pub(crate) fn registers(self) -> Registers {
        let (stack_pointer, return_address, goroutine) = match self {
            Self::X86_64 => ("%sp", "+0(%sp)", "%r14"),
            Self::Aarch64 => ("%sp", "%x30", "%x28"),
            Self::Ppc64le => ("%gpr1", "%link", "%gpr30"),
            Self::S390x => ("%r15", "%r14", "%r13"),
        };
        Registers {
            stack_pointer,
            return_address,
            goroutine,
        }
    }
}

/// The words of `code`, which lies at `start`, each with its offset.
fn little_endian_words(code: &[u8], start: u64) -> impl Iterator<Item = (u64, u32)> {
    let words = code.as_chunks().0.iter().zip(0_u64..);
    words.map(move |(&word, index)| (start.wrapping_add(4 * index), u32::from_le_bytes(word)))
}

/// A jump from `offset` by the signed number in the lowest `bits` of `field`, in units of `unit`.
fn jump(offset: u64, field: u32, bits: u32, unit: i64) -> Flow {
    let distance = (field << (32 - bits)).cast_signed() >> (32 - bits);
    Flow::Jump(offset.wrapping_add_signed(i64::from(distance) * unit))
}
