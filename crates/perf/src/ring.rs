//! The buffers that the kernel writes records to, one for each CPU.
//!
//! A ring belongs to a silent event of this process. If a profiled thread's event owned it, the
//! ring would report `POLLHUP` for ever once that thread exits, while others still write there.

use std::ffi::c_void;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use perf_event_open_sys::bindings::perf_event_mmap_page;
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use rustix::param::page_size;

use crate::descriptor::Descriptor;
use crate::{Error, Features};

/// A record gives its size in 16 bits.
const LARGEST_RECORD: u64 = 1 << 16;

#[derive(Debug)]
pub struct Ring {
    pub cpu: u32,
    handle: RingHandle,
    pages: Arc<Pages>,
    was_full: bool,
}

/// A ring's memory: the control page, and then `size` bytes of data.
#[derive(Debug)]
struct Pages {
    base: *mut c_void,
    size: usize,
}

// SAFETY: the mapping is not tied to a thread.
unsafe impl Send for Pages {}
// SAFETY: the head and the tail are atomic, and only the one `Ring` reads the data.
unsafe impl Sync for Pages {}

impl Pages {
    fn head_and_tail(&self) -> (&AtomicU64, &AtomicU64) {
        let control = self.base.cast::<perf_event_mmap_page>();
        // SAFETY: the control page stays mapped as long as `self`, and both words are aligned.
        unsafe {
            let (head, tail) = (&raw mut (*control).data_head, &raw mut (*control).data_tail);
            (AtomicU64::from_ptr(head), AtomicU64::from_ptr(tail))
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `Ring::map`, and no borrow of it outlives `self`.
        let _ = unsafe { rustix::mm::munmap(self.base, page_size() + self.size) };
    }
}

/// Connects further events to a ring, also while another thread reads it.
#[derive(Clone, Debug)]
pub struct RingHandle {
    pub(crate) cpu: u32,
    pub(crate) owner: Arc<Descriptor>,
    pages: Weak<Pages>,
}

impl RingHandle {
    pub fn cpu(&self) -> u32 {
        self.cpu
    }

    /// How many bytes the kernel has written so far, or `None` if the ring has gone.
    pub fn written(&self) -> Option<u64> {
        let pages = self.pages.upgrade()?;
        Some(pages.head_and_tail().0.load(Ordering::Relaxed))
    }
}

impl Ring {
    /// A small ring that wakes its reader for every record.
    pub fn for_alerts(cpu: u32, features: Features) -> Result<Self, Error> {
        Self::map(Some(cpu), page_size(), 1, features)
    }

    /// A small ring for events of the calling thread that are tied to no CPU.
    pub(crate) fn of_this_thread(features: Features) -> Result<Self, Error> {
        Self::map(None, 4 * page_size(), page_size(), features)
    }

    /// The ring wakes its reader whenever `wakeup` more bytes have been written.
    fn map(
        cpu: Option<u32>,
        size: usize,
        wakeup: usize,
        features: Features,
    ) -> Result<Self, Error> {
        let mut attr = features.silent();
        attr.set_watermark(1);
        attr.wakeup_watermark = wakeup as u32;
        let task = cpu.map_or(0, |_| std::process::id());
        let owner = Descriptor::open(attr, Some(task), cpu)?;
        let (access, len) = (ProtFlags::READ | ProtFlags::WRITE, page_size() + size);
        // SAFETY: the kernel chooses the address, so no other memory is affected.
        let base = unsafe {
            rustix::mm::mmap(
                std::ptr::null_mut(),
                len,
                access,
                MapFlags::SHARED,
                &owner,
                0,
            )
        };
        let base = base.map_err(|errno| Error::Map(errno.into()))?;
        let (cpu, pages) = (cpu.unwrap_or(0), Arc::new(Pages { base, size }));
        Ok(Self {
            cpu,
            handle: RingHandle {
                cpu,
                owner: Arc::new(owner),
                pages: Arc::downgrade(&pages),
            },
            pages,
            was_full: false,
        })
    }

    pub fn handle(&self) -> RingHandle {
        self.handle.clone()
    }

    pub fn size(&self) -> usize {
        self.pages.size
    }

    /// Whether the last drain came so late that a record may not have fitted.
    pub fn was_full(&self) -> bool {
        self.was_full
    }

    /// Lends all waiting records to `copy`, and then frees their space. They come in the two parts
    /// that the ring's wrap-around cuts them into, and a record may span both.
    pub fn drain<T>(&mut self, copy: impl FnOnce([&[u8]; 2]) -> T) -> T {
        let (head, tail) = self.pages.head_and_tail();
        let (from, to) = (tail.load(Ordering::Relaxed), head.load(Ordering::Acquire));
        let parts = waiting(from, to, self.size()).map(|part| {
            // SAFETY: the part lies in the data area, and the kernel leaves the bytes between
            // tail and head alone until the tail moves.
            unsafe {
                let data = self.pages.base.cast::<u8>().add(page_size());
                std::slice::from_raw_parts(data.add(part.start), part.len())
            }
        });
        let copied = copy(parts);
        tail.store(to, Ordering::Release);
        // The kernel has written on while the records were copied.
        let used = head.load(Ordering::Acquire).wrapping_sub(from);
        self.was_full = used + LARGEST_RECORD >= self.size() as u64;
        copied
    }
}

/// Where the bytes from position `tail` to `head` lie in a ring of `size` bytes.
fn waiting(tail: u64, head: u64, size: usize) -> [std::ops::Range<usize>; 2] {
    let start = (tail % size as u64) as usize;
    let end = start + head.wrapping_sub(tail).min(size as u64) as usize;
    [start..end.min(size), 0..end.saturating_sub(size)]
}

impl AsFd for Ring {
    /// Readable when the ring should be drained: for a main ring, when it is a quarter full.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.handle.owner.as_fd()
    }
}

/// One ring for each CPU, all of one size.
#[derive(Debug)]
pub struct Rings {
    pub rings: Vec<Ring>,
    pub size: usize,
}

impl Rings {
    pub fn handles(&self) -> Vec<RingHandle> {
        self.rings.iter().map(Ring::handle).collect()
    }

    /// Rings of `wanted` bytes (a power of two), or the largest that may be locked in memory.
    pub fn map(cpus: &[u32], wanted: usize, features: Features) -> Result<Self, Error> {
        let over_limit = [Errno::PERM, Errno::NOMEM].map(Some);
        let mut size = wanted.max(page_size());
        loop {
            match cpus
                .iter()
                .map(|&cpu| Ring::map(Some(cpu), size, size / 4, features))
                .collect()
            {
                Err(Error::Map(error))
                    if size > page_size() && over_limit.contains(&Errno::from_io_error(&error)) =>
                {
                    size /= 2;
                }
                rings => {
                    return Ok(Self {
                        rings: rings?,
                        size,
                    });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_out_in_order_across_the_wrap_around() {
        let mut ring = [0; 64];
        let (mut tail, mut next) = (u64::MAX - 200, 0_u8);
        for len in [0, 24, 64, 40, 8, 56, 64, 48, 1, 63] {
            let written: Vec<_> = (0..len).map(|i| next.wrapping_add(i)).collect();
            for (i, &byte) in written.iter().enumerate() {
                ring[(tail.wrapping_add(i as u64) % 64) as usize] = byte;
            }
            let head = tail.wrapping_add(len.into());
            assert_eq!(
                waiting(tail, head, 64).map(|part| &ring[part]).concat(),
                written
            );
            (tail, next) = (head, next.wrapping_add(len));
        }
    }
}
