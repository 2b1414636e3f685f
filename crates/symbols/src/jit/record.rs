//! What a record of a JIT file says, in terms that are the same for all three formats.

use std::io;

use gimli::{EndianSlice, NativeEndian};
use object::elf;

pub type RecordBytes<'a> = EndianSlice<'a, NativeEndian>;

pub fn bytes(slice: &[u8]) -> RecordBytes<'_> {
    EndianSlice::new(slice, NativeEndian)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timestamp {
    /// Nanoseconds on the writer's `CLOCK_MONOTONIC`.
    Monotonic(u64),
    SecondsSince1970(u64),
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub struct CodeLoad<'a> {
    pub address: u64,
    pub size: u32,
    pub name: &'a [u8],
    pub code: Option<&'a [u8]>,
    /// The number by which a record of lines refers to this code.
    pub key: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum JitRecord<'a> {
    Load(CodeLoad<'a>),
    Unload {
        address: u64,
    },
    Move {
        from: u64,
        to: u64,
    },
    /// The lines of the latest load with this key.
    LinesOfLast {
        key: u64,
    },
    /// The lines of the next load with this key.
    LinesOfNext {
        key: u64,
    },
    Other,
}

/// The source line of the code from `address` up to the next entry.
#[derive(Debug, PartialEq, Eq)]
pub struct LineEntry<'a> {
    pub address: u64,
    pub line: u32,
    pub file: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet {
    pub number: elf::Machine,
    pub is_64: bool,
}

impl InstructionSet {
    pub fn host() -> Self {
        Self::native(cfg!(target_pointer_width = "64"))
    }

    /// This processor in its 64-bit or its 32-bit mode.
    pub fn native(is_64: bool) -> Self {
        let (wide, narrow) = match std::env::consts::ARCH {
            "x86_64" | "x86" => (elf::EM_X86_64, elf::EM_386),
            "aarch64" | "arm" => (elf::EM_AARCH64, elf::EM_ARM),
            "powerpc64" | "powerpc" => (elf::EM_PPC64, elf::EM_PPC),
            "s390x" => (elf::EM_S390, elf::EM_S390),
            _ => (elf::EM_NONE, elf::EM_NONE),
        };
        let number = if is_64 { wide } else { narrow };
        Self { number, is_64 }
    }
}

pub fn damaged(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}
