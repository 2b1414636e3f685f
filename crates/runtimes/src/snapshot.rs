//! A process's memory at one moment, in few system calls.
//!
//! A stack takes hundreds of small reads. So memory is copied in blocks, and many blocks at once:
//! those that the reader announces, and those that the last stack needed unannounced.

use std::cell::RefCell;
use std::ops::Range;

use crate::{HashMap, Memory, ProcessMemory, Unreadable};

const BLOCK: usize = 1024;
/// Bounds the time for which one stack can keep a thread from its CPU.
const MAX_BLOCKS: usize = 4096;
/// The most ranges that the kernel takes in one call.
const MAX_RANGES: usize = 1024;

#[derive(Debug, Default)]
pub struct Snapshot {
    tid: u32,
    blocks: RefCell<Blocks>,
}

#[derive(Debug, Default)]
struct Blocks {
    /// By the block's address.
    copies: HashMap<u64, BlockCopy>,
    /// The copies, one after the other. The buffer never shrinks, so it need not be cleared.
    bytes: Vec<u8>,
}

#[derive(Debug)]
struct BlockCopy {
    start: usize,
    was_announced: bool,
    was_used: bool,
}

impl Blocks {
    /// Copies as many of the blocks at the ascending `addresses` as can be read in one call.
    fn fetch(&mut self, tid: u32, addresses: &[u64], was_announced: bool) {
        if addresses.is_empty() {
            return;
        }
        let start = self.copies.len() * BLOCK;
        let end = start + addresses.len() * BLOCK;
        self.bytes.resize(end.max(self.bytes.len()), 0);
        let runs = addresses.chunk_by(|&a, &b| b - a == BLOCK as u64);
        let ranges = runs.take(MAX_RANGES).map(|run| (run[0], run.len() * BLOCK));
        let len = ProcessMemory { tid }.gather(ranges, &mut self.bytes[start..end]);
        let starts = (start..).step_by(BLOCK).take(len.unwrap_or(0) / BLOCK);
        let was_used = false;
        let copies = starts.map(|start| BlockCopy {
            start,
            was_announced,
            was_used,
        });
        self.copies.extend(addresses.iter().copied().zip(copies));
    }
}

impl Snapshot {
    /// Forgets all copies, and reads through the thread `tid` from now on.
    pub fn renew(&mut self, tid: u32) {
        self.tid = tid;
        let blocks = self.blocks.get_mut();
        let used = blocks
            .copies
            .drain()
            .filter(|(_, copy)| copy.was_used && !copy.was_announced);
        let mut addresses = Vec::from_iter(used.map(|(address, _)| address));
        addresses.sort_unstable();
        // Room is left for a stack that shares nothing with the last.
        addresses.truncate(MAX_BLOCKS / 2);
        blocks.fetch(tid, &addresses, false);
    }
}

impl Memory for Snapshot {
    fn read(&self, mut address: u64, mut bytes: &mut [u8]) -> Result<(), Unreadable> {
        let blocks = &mut *self.blocks.borrow_mut();
        while !bytes.is_empty() {
            let within = address as usize % BLOCK;
            let block = address - within as u64;
            let Some(copy) = blocks.copies.get_mut(&block) else {
                let known = blocks.copies.len();
                if known < MAX_BLOCKS {
                    blocks.fetch(self.tid, &[block], false);
                }
                if blocks.copies.len() == known {
                    return Err(Unreadable);
                }
                continue;
            };
            copy.was_used = true;
            let (part, rest) = bytes.split_at_mut(bytes.len().min(BLOCK - within));
            part.copy_from_slice(&blocks.bytes[copy.start + within..][..part.len()]);
            (address, bytes) = (address.wrapping_add(part.len() as u64), rest);
        }
        Ok(())
    }

    fn prefetch(&self, places: &[Range<u64>]) {
        let blocks = &mut *self.blocks.borrow_mut();
        let blocks_of = |place: &Range<u64>| {
            (place.start - place.start % BLOCK as u64..place.end).step_by(BLOCK)
        };
        let mut addresses = Vec::from_iter(places.iter().flat_map(blocks_of).take(4 * MAX_BLOCKS));
        addresses.sort_unstable();
        addresses.dedup();
        addresses.retain(|block| !blocks.copies.contains_key(block));
        // Room is left for what was not announced.
        addresses.truncate((MAX_BLOCKS / 2).saturating_sub(blocks.copies.len()));
        blocks.fetch(self.tid, &addresses, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_renewed_snapshot_has_the_new_bytes() {
        let mut bytes = Vec::from_iter((0..5000_u32).map(|i| (i % 251) as u8));
        let mut snapshot = Snapshot::default();
        for is_announced in [true, false, false, true] {
            snapshot.renew(std::process::id());
            let memory: &dyn Memory = &snapshot;
            let address = bytes.as_ptr() as u64;
            if is_announced {
                memory.prefetch(&[address + 2000..address + 5000, u64::MAX - 9..u64::MAX]);
            }
            assert_eq!(memory.bytes(address, 7, 4000).unwrap(), bytes[7..4007]);
            assert_eq!(memory.u64(8, 0), Err(Unreadable));
            bytes.rotate_left(13);
            std::hint::black_box(&mut bytes);
        }
    }
}
