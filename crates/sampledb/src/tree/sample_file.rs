//! One sample file: a header, and a hash table from keys to counts.

use std::io::{self, BufReader, Read};

use super::layout::{self, BUCKET_SIZE, DESCRIPTOR_SIZE, NODE_SIZE, SampleFileLayout};

/// The largest sample file that is read: 2^25 nodes.
const MAX_SIZE: u64 = 1 << 30;
const MIN_CAPACITY: usize = 128;
/// How much is read to find the layout: the longest header and its descriptor.
const START_SIZE: u64 = 120;

/// The event, the CPU and the images that a sample file is about.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleFileHeader {
    /// The CPU type's number, which depends on the file's format version.
    pub cpu_type: u32,
    pub code: u32,
    pub unit_mask: u32,
    pub count: u32,
    pub is_kernel: bool,
    pub mhz: f64,
    pub mtime: u64,
    pub callee_is_kernel: bool,
    pub anon_start: u64,
    pub callee_anon_start: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SampleFile {
    pub header: SampleFileHeader,
    /// A key may come more than once.
    pub nodes: Vec<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    /// An offset in the image, or two offsets in a file of arcs.
    pub key: u64,
    pub count: u32,
}

/// The key of a node in a file of arcs. OProfile stores the caller in the high half.
pub(super) struct ArcKey {
    pub caller_offset: u32,
    pub callee_offset: u32,
}

impl From<u64> for ArcKey {
    fn from(key: u64) -> Self {
        Self {
            caller_offset: (key >> 32) as u32,
            callee_offset: key as u32,
        }
    }
}

impl From<ArcKey> for u64 {
    fn from(key: ArcKey) -> Self {
        u64::from(key.caller_offset) << 32 | u64::from(key.callee_offset)
    }
}

impl SampleFile {
    /// Reads a file of `size` bytes, whichever release and architecture wrote it.
    pub fn read(file: impl Read, size: u64) -> io::Result<(Self, SampleFileLayout)> {
        if size > MAX_SIZE {
            return Err(too_large(MAX_SIZE));
        }
        let mut file = BufReader::new(file);
        let mut start = Vec::new();
        file.by_ref().take(START_SIZE).read_to_end(&mut start)?;
        let layout = SampleFileLayout::of_file(&start, size).map_err(io::Error::other)?;
        let header = SampleFileHeader {
            cpu_type: layout.word(&start, layout::CPU_TYPE),
            code: layout.word(&start, layout::CODE),
            unit_mask: layout.word(&start, layout::UNIT_MASK),
            count: layout.word(&start, layout::COUNT),
            is_kernel: layout.word(&start, layout::IS_KERNEL) != 0,
            mhz: f64::from_bits(layout.long(&start, layout.cpu_speed())),
            mtime: layout.read_mtime(&start),
            callee_is_kernel: layout.read_callee_is_kernel(&start),
            anon_start: layout.long(&start, layout.anon_start()),
            callee_anon_start: layout.long(&start, layout.anon_start() + 8),
        };

        let first_node = start.get(layout.header_size() + DESCRIPTOR_SIZE..);
        let mut table = first_node.unwrap_or_default().chain(file);
        let mut nodes = Vec::new();
        for index in 0..layout.word(&start, layout.header_size() + 4) {
            let mut node = [0; NODE_SIZE];
            table.read_exact(&mut node)?;
            let (key, count) = (layout.long(&node, 0), layout.word(&node, 8));
            // Node 0 is never used, because its index ends a chain.
            if index > 0 && count > 0 {
                nodes.push(Node { key, count });
            }
        }
        Ok((Self { header, nodes }, layout))
    }

    /// Gives a file that was read in `layout` today's number for its CPU. `event` is its event's
    /// name, if that is known. A CPU that has no number any more becomes the timer.
    pub fn renumber(&mut self, layout: SampleFileLayout, event: &str) {
        if let Some(cpu) = events::cpu_of_number(self.header.cpu_type, layout.version, event) {
            let event = profile::Event {
                code: Some(self.header.code),
                cpu,
                ..Default::default()
            };
            self.header.cpu_type = events::classic_type(&event).0;
        }
    }

    /// Adds a count, over several nodes if it needs more than 32 bits.
    pub(super) fn push(&mut self, key: u64, mut count: u64) {
        // No recording comes near this, but a forged count must not fill the disk.
        count = count.min(u64::from(u32::MAX) << 10);
        while count > 0 {
            let part = u32::try_from(count).unwrap_or(u32::MAX);
            self.nodes.push(Node { key, count: part });
            count -= u64::from(part);
        }
    }

    /// Like [`to_bytes`](Self::to_bytes), but fails if the file has more than `limit` bytes.
    pub(crate) fn to_bytes_within(&self, limit: u64) -> io::Result<Vec<u8>> {
        let bytes = Some(self.to_bytes()).filter(|bytes| bytes.len() as u64 <= limit);
        bytes.ok_or_else(|| too_large(limit))
    }

    /// The file as today's OProfile would write it on this machine.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (layout, header) = (SampleFileLayout::NATIVE, &self.header);
        let used = self.nodes.len() + 1;
        let capacity = used.next_power_of_two().max(MIN_CAPACITY);
        let nodes_at = layout.header_size() + DESCRIPTOR_SIZE;
        let buckets_at = nodes_at + capacity * NODE_SIZE;

        let mut bytes = vec![0; buckets_at];
        let mut put = |at: usize, value: &[u8]| bytes[at..][..value.len()].copy_from_slice(value);
        put(0, b"DAE\n");
        for (at, word) in [
            (layout::VERSION, layout.version),
            (layout::CPU_TYPE, header.cpu_type),
            (layout::CODE, header.code),
            (layout::UNIT_MASK, header.unit_mask),
            (layout::COUNT, header.count),
            (layout::IS_KERNEL, header.is_kernel.into()),
            (layout.callee_is_kernel(), header.callee_is_kernel.into()),
            (layout.header_size(), capacity as u32),
            (layout.header_size() + 4, used as u32),
        ] {
            put(at, &word.to_ne_bytes());
        }
        for (at, long) in [
            (layout.cpu_speed(), header.mhz.to_bits()),
            (layout.mtime(), header.mtime),
            (layout.anon_start(), header.anon_start),
            (layout.anon_start() + 8, header.callee_anon_start),
        ] {
            put(at, &long.to_ne_bytes());
        }

        let mut buckets = vec![0u32; capacity];
        for (index, &Node { key, count }) in (1u32..).zip(&self.nodes) {
            let folded = (key >> 32) as u32 ^ key as u32;
            let bucket = &mut buckets[(folded ^ folded >> 8) as usize & (capacity - 1)];
            let at = nodes_at + index as usize * NODE_SIZE;
            put(at, &key.to_ne_bytes());
            put(at + 8, &count.to_ne_bytes());
            put(at + 12, &std::mem::replace(bucket, index).to_ne_bytes());
        }
        bytes.reserve_exact(capacity * BUCKET_SIZE);
        bytes.extend(buckets.iter().flat_map(|head| head.to_ne_bytes()));
        bytes
    }
}

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("larger than the limit of {limit} bytes"))
}
