//! The vDSO has no file, so its bytes are copied from memory.

use decode::MappedKind;

/// A copy of this process's vDSO, which all 64-bit processes under one kernel share.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let ours = decode::parse_maps(0, &maps).find(|ours| ours.kind() == MappedKind::Vdso)?;
    // A program with file capabilities may not open its own `/proc/self/mem`.
    let start = std::ptr::with_exposed_provenance::<u8>(ours.start.0 as usize);
    // SAFETY: the kernel has mapped this range readable, and nothing changes or unmaps it.
    let bytes = unsafe { std::slice::from_raw_parts(start, (ours.end.0 - ours.start.0) as usize) };
    Some(bytes.to_vec())
}
