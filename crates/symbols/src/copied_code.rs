//! Code that a program has copied out of its file, to memory at the same addresses.
//!
//! node and several databases do that to run from huge pages. The kernel then reports anonymous
//! memory, but the file's other mappings still tell where its code belongs.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use elf::{Elf, ElfInput};
use profile::{Offset, RuntimeAddr};

/// Code is compared in blocks, so that a breakpoint or a patch costs only its own.
const BLOCK: u64 = 4096;
const READ_AT_ONCE: u64 = 64 * BLOCK;
/// Linkers write one or two segments of code, and a file may claim hundreds.
const MAX_SEGMENTS: usize = 8;

/// Addresses of a process, and where their code lies in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadedCode {
    pub addresses: Range<RuntimeAddr>,
    pub offset: Offset,
}

impl LoadedCode {
    /// Where the code of `file` belongs in a process that has its `offset` mapped at `start`. If
    /// several segments share that page, there is an answer for each.
    pub fn of(file: &File, start: RuntimeAddr, offset: Offset) -> Vec<Self> {
        let Ok(elf) = ElfInput::of_file(file).and_then(Elf::parse) else {
            return Vec::new();
        };
        let (segments, page) = (&elf.headers.segments, rustix::param::page_size() as u64);
        let mapped = segments.iter().filter(|segment| {
            let end = segment.offset.saturating_add(segment.file_size);
            (segment.offset - segment.offset % page..end).contains(&offset.0)
        });
        let mut biases = Vec::from_iter(mapped.map(|segment| {
            let linked = segment.address.wrapping_sub(segment.offset);
            start.0.wrapping_sub(offset.0).wrapping_sub(linked)
        }));
        biases.dedup();
        let code = segments.iter().filter(|segment| segment.is_code);
        let places = code.flat_map(|code| biases.iter().map(move |&bias| (code, bias)));
        let places = places.filter_map(|(code, bias)| {
            let start = code.address.wrapping_add(bias);
            Some(Self {
                addresses: RuntimeAddr(start)..RuntimeAddr(start.checked_add(code.file_size)?),
                offset: Offset(code.offset),
            })
        });
        places.take(MAX_SEGMENTS).collect()
    }

    /// The part of the code that lies in `addresses`, unless that is empty.
    pub fn within(&self, addresses: Range<RuntimeAddr>) -> Option<Self> {
        let start = self.addresses.start.max(addresses.start);
        let end = self.addresses.end.min(addresses.end);
        let offset = self
            .offset
            .0
            .checked_add(start.0 - self.addresses.start.0)?;
        (start < end).then_some(Self {
            addresses: start..end,
            offset: Offset(offset),
        })
    }

    /// The parts of the code where `memory`, a process's `/proc/PID/mem`, has the bytes of `file`.
    pub fn unchanged_parts(&self, file: &File, memory: &File) -> Vec<Self> {
        let Range { start, end } = self.addresses;
        let end = end.0.min(start.0.saturating_add(elf::limits::READ));
        let mut parts = Vec::<Range<u64>>::new();
        let (mut stored, mut running) = (Vec::new(), Vec::new());
        for first in (start.0..end).step_by(READ_AT_ONCE as usize) {
            let size = READ_AT_ONCE.min(end - first) as usize;
            stored.resize(size, 0);
            running.resize(size, 0);
            let offset = self.offset.0.saturating_add(first - start.0);
            if file.read_exact_at(&mut stored, offset).is_err()
                || memory.read_exact_at(&mut running, first).is_err()
            {
                break;
            }
            let blocks = (stored.chunks(BLOCK as usize)).zip(running.chunks(BLOCK as usize));
            for (i, (block, _)) in blocks.enumerate().filter(|(_, (a, b))| a == b) {
                let block_start = first + i as u64 * BLOCK;
                let block_end = block_start + block.len() as u64;
                match parts.last_mut() {
                    Some(last) if last.end == block_start => last.end = block_end,
                    _ => parts.push(block_start..block_end),
                }
            }
        }
        let part = |part: Range<u64>| self.within(RuntimeAddr(part.start)..RuntimeAddr(part.end));
        parts.into_iter().filter_map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_blocks_with_the_files_bytes_are_its_code() {
        let (file, memory) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        let code = Vec::from_iter((0..100 * BLOCK + 7).map(|i| (i % 251) as u8));
        file.write_all_at(&code, 0x1000).unwrap();
        memory.write_all_at(&code, 0x40_0000).unwrap();
        memory
            .write_all_at(&[0xff], 0x40_0000 + 70 * BLOCK)
            .unwrap();
        let part = |start: u64, end: u64| LoadedCode {
            addresses: RuntimeAddr(0x40_0000 + start)..RuntimeAddr(0x40_0000 + end),
            offset: Offset(0x1000 + start),
        };
        let size = code.len() as u64;
        assert_eq!(
            part(0, size).unchanged_parts(&file, &memory),
            [part(0, 70 * BLOCK), part(71 * BLOCK, size)]
        );
    }
}
