//! Rules for code that the linker or the kernel makes without call-frame information.

use gimli::{CfaRule, Register, RegisterRule};
use profile::Offset;

use crate::arch::{Arch, PC};
use crate::rule::{Rule, Section};

/// A rule in which the caller's stack pointer is `rise` bytes higher.
pub(super) fn rule(
    arch: &Arch,
    rise: i64,
    saved: &[(u8, RegisterRule<usize>)],
    return_address: u8,
) -> Rule {
    Rule {
        cfa: CfaRule::RegisterAndOffset {
            register: Register(arch.sp.into()),
            offset: rise + arch.cfa_above_sp.cast_signed(),
        },
        saved: saved.into(),
        return_address,
        is_signal_frame: return_address == PC,
        keeps_chain: arch.has_back_chain(),
        go_role: None,
        encoding: gimli::Encoding {
            address_size: arch.word as u8,
            format: gimli::Format::Dwarf32,
            version: 1,
        },
        section: Section::EhFrame,
    }
}

/// The rule in a PLT stub. It only jumps on, so its caller's address is still in the link register.
pub(super) fn in_stub(arch: &Arch) -> Option<Rule> {
    (arch.has_bare_stubs).then(|| rule(arch, 0, &[], arch.return_address))
}

/// The rule at `offset` of the `vdso`, if a signal handler returns there. In a caller, the offset
/// is the one before the return address.
pub(super) fn at_signal_return(arch: &Arch, vdso: &[u8], offset: Offset) -> Option<Rule> {
    let offset = usize::try_from(offset.0).ok()?;
    let found = arch.signal_returns.iter().find(|candidate| {
        let start = offset.checked_next_multiple_of(candidate.code.len().min(4));
        let code = start.and_then(|start| vdso.get(start..));
        code.is_some_and(|code| code.starts_with(candidate.code))
    })?;
    let saved = arch.sampled.iter().map(|&(bit, slot)| {
        let offset = (found.position)(bit.into()) - arch.cfa_above_sp.cast_signed();
        (slot, RegisterRule::Offset(offset))
    });
    Some(rule(arch, 0, &Vec::from_iter(saved), PC))
}
