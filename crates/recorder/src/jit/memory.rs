//! Reads generated code from its process, for the unwinder.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;

use profile::RuntimeAddr;

thread_local! {
    /// The memory of the process that was read last. Reads come in runs.
    static LAST: RefCell<Option<(u32, File)>> = const { RefCell::new(None) };
}

/// Fills `bytes` from `address` in the process `pid`, and returns how many could be read. That is
/// none if it has ended, or if we may not trace it.
pub(super) fn read(pid: u32, address: RuntimeAddr, bytes: &mut [u8]) -> usize {
    let mut read = |open: &Option<(u32, File)>| {
        let (_, memory) = open.as_ref().filter(|&&(owner, _)| owner == pid)?;
        memory.read_at(bytes, address.0).ok().filter(|&len| len > 0)
    };
    let open = || Some((pid, File::open(host::proc_dir(pid)?.join("mem")).ok()?));
    LAST.with_borrow_mut(|last| {
        // The file stays with a program, and is empty after an exec.
        let len = read(last).or_else(|| {
            *last = open();
            read(last)
        });
        len.unwrap_or(0)
    })
}
