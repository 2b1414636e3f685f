//! Which code this machine's kernel can probe, and what it calls the registers.

use elf::Elf;
use instructions::InstructionSet::{self, Aarch64, Ppc64, Ppc64le, S390x, X86_64};
use object::elf as abi;

/// `None` unless `elf` has code of this machine's own kind.
pub(crate) fn native_set(elf: &Elf) -> Option<InstructionSet> {
    let (set, name) = match (elf.headers.machine, elf.is_big_endian()) {
        (abi::EM_X86_64, false) => (X86_64, "x86_64"),
        (abi::EM_AARCH64, false) => (Aarch64, "aarch64"),
        (abi::EM_PPC64, true) => (Ppc64, "powerpc64"),
        (abi::EM_PPC64, false) => (Ppc64le, "powerpc64"),
        (abi::EM_S390, true) => (S390x, "s390x"),
        _ => return None,
    };
    let is_native_order = elf.is_big_endian() == cfg!(target_endian = "big");
    (elf.headers.is_64 && is_native_order && name == std::env::consts::ARCH).then_some(set)
}

/// What the kernel's probes call the values that tell one call from another.
pub(crate) struct Registers {
    pub stack_pointer: &'static str,
    /// Where the return address is, both at the entry and at a return.
    pub return_address: &'static str,
    pub goroutine: &'static str,
}

impl Registers {
    pub fn of(set: InstructionSet) -> Self {
        let (stack_pointer, return_address, goroutine) = match set {
            X86_64 => ("%sp", "+0(%sp)", "%r14"),
            Aarch64 => ("%sp", "%x30", "%x28"),
            Ppc64 | Ppc64le => ("%gpr1", "%link", "%gpr30"),
            S390x => ("%r15", "%r14", "%r13"),
        };
        Self {
            stack_pointer,
            return_address,
            goroutine,
        }
    }
}
