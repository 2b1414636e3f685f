//! In many x86 kernels `clock_gettime` and other functions of the vDSO are just a jump to code
//! that has no symbol. That code is the function, and its call-frame information tells its size.

use std::ops::Range;

use elf::Elf;
use gimli::{BaseAddresses, EhFrame, LittleEndian, UnwindSection};
use object::elf as abi;
use profile::{LinkAddr, Offset};

use crate::address_map::AddressMap;

/// The offsets of the code to which the function at the offsets `function` only jumps.
pub(super) fn body(
    vdso: &Elf,
    function: &Range<u64>,
    address_map: &AddressMap,
) -> Option<Range<u64>> {
    const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
    if vdso.headers.machine != abi::EM_X86_64 {
        return None;
    }
    let code = vdso
        .input
        .read(function.start, function.end - function.start)
        .ok()?;
    let distance = match *code.strip_prefix(ENDBR64).unwrap_or(&code) {
        [0xe9, a, b, c, d] => i32::from_le_bytes([a, b, c, d]),
        [0xeb, short] => short.cast_signed().into(),
        _ => return None,
    };
    let target = function.end.checked_add_signed(distance.into())?;
    let section = vdso.section(".eh_frame")?;
    let frames = vdso.contents(section).ok()?;
    let frames = EhFrame::new(&frames, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address);
    let LinkAddr(address) = address_map.address_of(Offset(target))?;
    let frame = frames
        .fde_for_address(&bases, address, EhFrame::cie_from_offset)
        .ok()?;
    (frame.initial_address() == address).then(|| target..target.saturating_add(frame.len()))
}
