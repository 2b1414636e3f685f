//! What differs between architectures in unwinding: registers, and how frames are chained.
//!
//! Registers are kept in slots. DWARF numbers below 32 are their own slots.

use gimli::{CfaRule, RegisterRule};

pub(super) const SLOTS: usize = 34;
/// The program counter's slot.
pub(super) const PC: u8 = 33;

#[derive(Debug)]
pub(super) struct Arch {
    /// For each register that is sampled: its bit in the kernel's mask, and its slot. Ascending.
    pub sampled: &'static [(u8, u8)],
    /// Slots for DWARF numbers from 32 up.
    pub high_registers: &'static [(u16, u8)],
    /// The size of an address in bytes.
    pub word: u64,
    /// The stack pointer's slot.
    pub sp: u8,
    /// How far the canonical frame address lies above the caller's stack pointer.
    pub cfa_above_sp: u64,
    /// The bits of a return address that remain without Arm's pointer-authentication signature.
    pub address_mask: u64,
    pub chain: Chain,
    /// The slot of the link register, or on x86 the one that stands for the return address.
    pub return_address: u8,
    /// Whether PLT stubs have no call-frame information.
    pub has_bare_stubs: bool,
    /// The signal trampolines for which the vDSO has no call-frame information.
    pub signal_returns: &'static [SignalReturn],
}

/// The code that a signal handler returns to.
#[derive(Debug)]
pub(super) struct SignalReturn {
    pub code: &'static [u8],
    /// How far above the stack pointer the kernel has saved a register, given its bit in the mask.
    pub position: fn(i64) -> i64,
}

/// How to find the caller of code that has no call-frame information.
#[derive(Clone, Copy, Debug)]
pub(super) enum Chain {
    /// The register in this slot points at its caller's value, and the return address follows.
    FramePointer(u8),
    /// Like `FramePointer`, but the pair may lie anywhere in the frame, and so does not tell
    /// where the frame ends.
    FrameRecord(u8),
    /// The stack pointer points at its caller's value. The return address lies this far up in
    /// the caller's frame.
    Back(u64),
    /// Like `Back`, but only in code that was built for it. Other code leaves any value there.
    OptionalBack(u64),
}

/// A list of sampled registers: 0 to `N - 3`, each in its own slot, and then the two in `last`.
const fn in_order_then<const N: usize>(last: [(u8, u8); 2]) -> [(u8, u8); N] {
    let mut sampled = [(0, 0); N];
    let mut i = 0;
    while i < N {
        sampled[i] = if i < N - 2 {
            (i as u8, i as u8)
        } else {
            last[i + 2 - N]
        };
        i += 1;
    }
    sampled
}

#[rustfmt::skip]
pub(super) const X86_64: Arch = Arch {
    sampled: &[
        (0, 0), (1, 3), (2, 2), (3, 1), (4, 4), (5, 5), (6, 6), (7, 7), (8, PC),
        (16, 8), (17, 9), (18, 10), (19, 11), (20, 12), (21, 13), (22, 14), (23, 15),
    ],
    high_registers: &[],
    word: 8,
    sp: 7,
    cfa_above_sp: 0,
    address_mask: u64::MAX,
    chain: Chain::FramePointer(6),
    return_address: 16,
    has_bare_stubs: false,
    signal_returns: &[],
};

const I386: Arch = Arch {
    sampled: &[
        (0, 0),
        (1, 3),
        (2, 1),
        (3, 2),
        (4, 6),
        (5, 7),
        (6, 5),
        (7, 4),
        (8, PC),
    ],
    word: 4,
    sp: 4,
    address_mask: u32::MAX as u64,
    chain: Chain::FramePointer(5),
    return_address: 8,
    ..X86_64
};

pub(super) const AARCH64: Arch = Arch {
    sampled: &in_order_then::<33>([(31, 31), (32, PC)]),
    sp: 31,
    address_mask: (1 << 48) - 1,
    chain: Chain::FrameRecord(29),
    return_address: 30,
    has_bare_stubs: true,
    signal_returns: &[SignalReturn {
        // mov x8, #__NR_rt_sigreturn; svc #0
        code: &[0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4],
        // After a `siginfo`, the start of a `ucontext` and a fault address.
        position: |bit| 128 + 176 + 8 + 8 * bit,
    }],
    ..X86_64
};

/// DWARF numbers the link register 65, and the return address of a signal frame 67.
pub(super) const POWERPC64: Arch = Arch {
    sampled: &in_order_then::<34>([(32, PC), (36, 32)]),
    high_registers: &[(65, 32), (67, PC)],
    sp: 1,
    chain: Chain::Back(16),
    return_address: 32,
    ..X86_64
};

/// Compilers save general registers in floating-point ones, which DWARF numbers evens first.
/// The return address of a signal frame has the number 65.
#[rustfmt::skip]
pub(super) const S390X: Arch = Arch {
    sampled: &[
        (0, 0), (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7),
        (8, 8), (9, 9), (10, 10), (11, 11), (12, 12), (13, 13), (14, 14), (15, 15),
        (16, 16), (17, 20), (18, 17), (19, 21), (20, 18), (21, 22), (22, 19), (23, 23),
        (24, 24), (25, 28), (26, 25), (27, 29), (28, 26), (29, 30), (30, 27), (31, 31), (33, PC),
    ],
    high_registers: &[(65, PC)],
    sp: 15,
    cfa_above_sp: 160,
    chain: Chain::OptionalBack(112),
    return_address: 14,
    has_bare_stubs: true,
    signal_returns: &[
        // svc __NR_sigreturn, with the registers after the callee's save area and a `sigcontext`.
        SignalReturn { code: &[0x0a, 119], position: |bit| 160 + 16 + in_sigregs(bit) },
        // svc __NR_rt_sigreturn, with an instruction, a `siginfo` and the start of a `ucontext`.
        SignalReturn { code: &[0x0a, 173], position: |bit| 160 + 8 + 128 + 40 + in_sigregs(bit) },
    ],
    ..X86_64
};

/// s390x's `_sigregs` has the PSW's mask and address, the general and the access registers, a
/// control word and the floating-point registers.
fn in_sigregs(bit: i64) -> i64 {
    match bit {
        0..16 => 16 + 8 * bit,
        16..32 => 16 + 128 + 64 + 8 + 8 * (bit - 16),
        _ => 8,
    }
}

impl Arch {
    /// The architecture of a process on this machine, if its stacks can be unwound.
    pub fn of_process(is_32_bit: bool) -> Option<&'static Self> {
        match (std::env::consts::ARCH, is_32_bit) {
            ("x86_64", false) => Some(&X86_64),
            ("x86_64", true) => Some(&I386),
            ("aarch64", false) => Some(&AARCH64),
            ("powerpc64", false) => Some(&POWERPC64),
            ("s390x", false) => Some(&S390X),
            _ => None,
        }
    }

    /// The architecture of an ELF file, by its `e_machine`.
    pub fn of_file(machine: u16, is_64: bool) -> Option<&'static Self> {
        match (machine, is_64) {
            (3, false) => Some(&I386),
            (21, true) => Some(&POWERPC64),
            (22, true) => Some(&S390X),
            (62, true) => Some(&X86_64),
            (183, true) => Some(&AARCH64),
            _ => None,
        }
    }

    pub fn is_x86(&self) -> bool {
        matches!(self.chain, Chain::FramePointer(_))
    }

    pub fn is_x86_64(&self) -> bool {
        self.is_x86() && self.word == 8
    }

    pub fn has_back_chain(&self) -> bool {
        matches!(self.chain, Chain::Back(_) | Chain::OptionalBack(_))
    }

    /// Whether a function with this rule has its frame in the chain that the kernel follows.
    pub fn is_chained(&self, cfa: &CfaRule<usize>, saved: &[(u8, RegisterRule<usize>)]) -> bool {
        let rule_for = |wanted| {
            saved
                .iter()
                .find(|&&(slot, _)| slot == wanted)
                .map(|(_, at)| at)
        };
        let (Chain::FramePointer(pointer) | Chain::FrameRecord(pointer)) = self.chain else {
            return true;
        };
        let word = self.word.cast_signed();
        match (self.chain, cfa, rule_for(pointer)) {
            (Chain::FrameRecord(_), _, Some(&RegisterRule::Offset(at))) => {
                rule_for(self.return_address) == Some(&RegisterRule::Offset(at.wrapping_add(word)))
            }
            (_, &CfaRule::RegisterAndOffset { register, offset }, Some(_)) => {
                register.0 == pointer.into() && offset == 2 * word
            }
            // A function that aligns its stack has a frame record with a copy of the return address.
            (_, _, rule) => matches!(rule, Some(RegisterRule::Expression(_))),
        }
    }

    /// Like [`slot`](Self::slot), in a function whose return address is in that column. Older
    /// `.debug_frame` on POWER has it in 108, which is otherwise a vector register.
    pub fn slot_of_saved(
        &self,
        register: gimli::Register,
        return_address: gimli::Register,
    ) -> Option<u8> {
        let is_old_link =
            matches!(self.chain, Chain::Back(_)) && register == return_address && register.0 == 108;
        self.slot(if is_old_link {
            gimli::Register(65)
        } else {
            register
        })
    }

    pub fn slot(&self, register: gimli::Register) -> Option<u8> {
        let high = || {
            self.high_registers
                .iter()
                .find(|&&(number, _)| number == register.0)
        };
        if register.0 < 32 {
            Some(register.0 as u8)
        } else {
            high().map(|&(_, slot)| slot)
        }
    }
}

/// The user registers that samples must hold, if stacks can be unwound on this machine.
pub fn register_mask() -> Option<u64> {
    Some(
        Arch::of_process(false)?
            .sampled
            .iter()
            .map(|&(bit, _)| 1 << bit)
            .sum(),
    )
}
