//! Finds the block of HotSpot's code cache that holds an address.
//!
//! The cache is a few heaps of segments. A heap's map has a byte for each segment, which says how
//! many segments to go back towards the first of its block.

use std::ops::Range;

use super::Unsupported;
use super::tables::{Field, Tables};
use crate::{Memory, Unreadable};

const MOST_HEAPS: u64 = 8;
/// The byte in the map for a segment that no block has.
const UNUSED_SEGMENT: u8 = 0xff;
/// How many bytes of the map are read at a time.
const MAP_WINDOW: u64 = 512;
/// This many windows cover a block of 32 MiB or more.
const MOST_WINDOWS: usize = 1024;

/// Java 8 has one heap, and later versions a growable array.
#[derive(Clone, Copy)]
enum HeapList {
    One(Field),
    Array {
        array: Field,
        len: Field,
        data: Field,
    },
}

pub(super) struct CodeCacheLayout {
    heaps: HeapList,
    /// The positions of a heap's two `VirtualSpace`s.
    memory: u64,
    map: u64,
    low: Field,
    high: Field,
    segment_bits: Field,
}

pub(super) struct Heap {
    addresses: Range<u64>,
    map: u64,
    segment_bits: u32,
}

impl CodeCacheLayout {
    pub fn of(tables: &Tables) -> Result<Self, Unsupported> {
        let heaps = match tables.field("CodeCache::_heap") {
            Ok(heap) => HeapList::One(heap),
            Err(_) => HeapList::Array {
                array: tables.field("CodeCache::_heaps")?,
                len: tables.field("GrowableArrayBase::_len|GenericGrowableArray::_len")?,
                data: tables.field("GrowableArray<int>::_data")?,
            },
        };
        Ok(Self {
            heaps,
            memory: tables.field("CodeHeap::_memory")?.offset,
            map: tables.field("CodeHeap::_segmap")?.offset,
            low: tables.field("VirtualSpace::_low_boundary")?,
            high: tables.field("VirtualSpace::_high_boundary")?,
            segment_bits: tables.field("CodeHeap::_log2_segment_size")?,
        })
    }

    /// A JVM that has yet to start has no heaps, or only some.
    pub fn heaps(&self, memory: &dyn Memory) -> Result<Vec<Heap>, Unreadable> {
        let heap = |heap: u64| {
            let space = heap.wrapping_add(self.memory);
            Ok(Heap {
                addresses: self.low.read(memory, space)?..self.high.read(memory, space)?,
                map: self.low.read(memory, heap.wrapping_add(self.map))?,
                segment_bits: self.segment_bits.read(memory, heap)?.min(32) as u32,
            })
        };
        match self.heaps {
            HeapList::One(pointer) => Ok(vec![heap(pointer.read(memory, 0)?)?]),
            HeapList::Array { array, len, data } => {
                let array = array.read(memory, 0)?;
                let (len, data) = (len.read(memory, array)?, data.read(memory, array)?);
                let indexes = 0..len.min(MOST_HEAPS);
                indexes.map(|i| heap(memory.u64(data, 8 * i)?)).collect()
            }
        }
    }
}

impl Heap {
    pub fn contains(&self, address: u64) -> bool {
        self.addresses.contains(&address)
    }

    /// The start of the block, used or free, that holds `address`, which the heap contains.
    pub fn block_at(&self, memory: &dyn Memory, address: u64) -> Result<u64, Unreadable> {
        let mut segment = (address - self.addresses.start) >> self.segment_bits;
        for _ in 0..MOST_WINDOWS {
            let first = segment.saturating_sub(MAP_WINDOW - 1);
            let window = memory.bytes(self.map, first, segment - first + 1)?;
            while segment >= first {
                segment = match window[(segment - first) as usize] {
                    0 => return Ok(self.addresses.start + (segment << self.segment_bits)),
                    UNUSED_SEGMENT => return Err(Unreadable),
                    back => segment.checked_sub(back.into()).ok_or(Unreadable)?,
                };
            }
        }
        Err(Unreadable)
    }
}
