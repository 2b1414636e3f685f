//! The memory of a living process.

use std::io;

use crate::{Memory, Unreadable};

/// Reads by `process_vm_readv`, which needs the right to trace the process and does not stop it.
#[derive(Clone, Copy, Debug)]
pub struct ProcessMemory {
    /// The id of any of the process's threads.
    pub tid: u32,
}

impl ProcessMemory {
    /// Fills `bytes` from the `(address, length)` ranges, of which the kernel takes 1,024. Returns
    /// how many bytes were read before the first range that failed.
    #[allow(unsafe_code)]
    pub fn gather(
        &self,
        ranges: impl IntoIterator<Item = (u64, usize)>,
        bytes: &mut [u8],
    ) -> io::Result<usize> {
        let vector = |(address, iov_len)| libc::iovec {
            iov_base: address as *mut libc::c_void,
            iov_len,
        };
        let remote = Vec::from_iter(ranges.into_iter().map(vector));
        let local = libc::iovec {
            iov_base: bytes.as_mut_ptr().cast(),
            iov_len: bytes.len(),
        };
        let (tid, count) = (self.tid.cast_signed(), remote.len() as libc::c_ulong);
        // SAFETY: the kernel writes only within `bytes`, and follows the remote addresses only in
        // the other process.
        let len = unsafe { libc::process_vm_readv(tid, &local, 1, remote.as_ptr(), count, 0) };
        usize::try_from(len).map_err(|_| io::Error::last_os_error())
    }

    /// An address within glibc's record of the thread: the head of its list of robust locks, which
    /// glibc tells the kernel of. So no layout of glibc's and no pid namespace has to be known.
    #[allow(unsafe_code)]
    pub fn thread_record(&self) -> Option<u64> {
        let (mut head, mut len) = (0_usize, 0_usize);
        let tid = libc::c_long::from(self.tid.cast_signed());
        // SAFETY: the kernel writes one word to each of the two variables.
        unsafe { libc::syscall(libc::SYS_get_robust_list, tid, &raw mut head, &raw mut len) };
        (head != 0).then_some(head as u64)
    }
}

impl Memory for ProcessMemory {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable> {
        match self.gather([(address, bytes.len())], bytes) {
            Ok(len) if len == bytes.len() => Ok(()),
            _ => Err(Unreadable),
        }
    }
}
