//! The vDSO has no file, so its bytes are copied from memory.

/// A copy of this process's vDSO, which all 64-bit processes under one kernel share.
pub fn own_vdso() -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    // A file's name begins with a slash, so no file can pass for the vDSO.
    let mut lines = maps.split(|&byte| byte == b'\n');
    let line = lines.find(|line| line.ends_with(b" [vdso]") && !line.contains(&b'/'))?;
    let (range, _) = str::from_utf8(line).ok()?.split_once(' ')?;
    let (start, end) = range.split_once('-')?;
    let [start, end] = [start, end].map(|digits| usize::from_str_radix(digits, 16).ok());
    // A program with file capabilities may not open its own `/proc/self/mem`.
    let (first, size) = (
        std::ptr::with_exposed_provenance::<u8>(start?),
        end? - start?,
    );
    // SAFETY: the kernel has mapped this range readable, and nothing changes or unmaps it.
    let bytes = unsafe { std::slice::from_raw_parts(first, size) };
    Some(bytes.to_vec())
}
