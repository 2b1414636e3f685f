//! The heap of a tool that fills large tables once and exits.
//!
//! With pages of 4 KiB, the faults on fresh memory take a quarter of a large report's time.

use std::alloc::{GlobalAlloc, Layout, System};

use rustix::mm::{Advice, madvise};

/// The size of a huge page on x86-64, and the smallest on the other architectures.
const LARGE: usize = 2 << 20;

/// The system's allocator, which asks for huge pages under large blocks. A tool that never needs a large
/// block runs as it would without it.
pub struct HugePageHeap;

// SAFETY: every call goes to `System` unchanged, and advice changes no byte of a block.
unsafe impl GlobalAlloc for HugePageHeap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as for `alloc`.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as for `alloc`, and `block` came from `System`.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as for `realloc`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[inline]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        advise(block, size);
    }
    block
}

#[cold]
fn advise(block: *mut u8, size: usize) {
    let before = block.addr() % rustix::param::page_size();
    // SAFETY: the pages around a live block are mapped. A kernel without huge pages only refuses.
    let _ = unsafe {
        madvise(
            block.wrapping_sub(before).cast(),
            before + size,
            Advice::LinuxHugepage,
        )
    };

    // glibc grows a thread's heap by a system call for each page, unless it is told to keep some to
    // spare. Telling it so also fixes the size from which a block is mapped by itself.
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [
        (libc::M_TOP_PAD, 8 * LARGE),
        (libc::M_MMAP_THRESHOLD, LARGE),
    ] {
        // SAFETY: it takes no pointers, and glibc's allocator is not running on this thread.
        unsafe { libc::mallopt(setting, bytes as libc::c_int) };
    }
}
