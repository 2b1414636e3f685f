//! Unpacks the records of `perf record -z`.
//!
//! All compressed records of a file are pieces of one zstd stream, which perf never ends. A piece
//! may stop in the middle of a block, and a block in the middle of a record. The decoder is given
//! one whole block at a time, so that little more than its window is ever in memory.

use decode::ByteOrder;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::framing::StoredRecord;
use crate::error::{Error, Result};

/// The window of the highest level, `-z22`.
const LARGEST_WINDOW: u64 = 128 << 20;
/// The bytes that may be unpacked whatever the size of the input.
const UNCHECKED_BYTES: u64 = 4 << 20;

/// From RFC 8878.
const LARGEST_FRAME_HEADER: usize = 18;
const BLOCK_HEADER: usize = 3;
const RUN_LENGTH_BLOCK: u32 = 1;
const CHECKSUM: usize = 4;
/// An empty last block, and a checksum in case the frame has one.
const END_OF_FRAME: [u8; BLOCK_HEADER + CHECKSUM] = [1, 0, 0, 0, 0, 0, 0];

/// Bytes that are added at the end and taken from the start.
#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    taken: usize,
}

impl Buffer {
    fn waiting(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    fn add(&mut self, more: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.taken));
        self.bytes.extend_from_slice(more);
    }
}

pub struct Unpacker {
    decoder: FrameDecoder,
    order: ByteOrder,
    packed: Buffer,
    unpacked: Buffer,
    largest_ratio: u64,
    /// How many more bytes the input so far may unpack to.
    allowance: u64,
    has_all_input: bool,
    has_partial_block: bool,
}

impl Unpacker {
    pub fn new(order: ByteOrder, largest_ratio: u64) -> Self {
        let mut decoder = FrameDecoder::new();
        decoder.set_max_window_size(LARGEST_WINDOW);
        Self {
            decoder,
            order,
            packed: Buffer::default(),
            unpacked: Buffer::default(),
            largest_ratio,
            allowance: UNCHECKED_BYTES,
            has_all_input: false,
            has_partial_block: false,
        }
    }

    pub fn add(&mut self, piece: &[u8]) {
        self.packed.add(piece);
        let more = piece.len() as u64 * self.largest_ratio;
        self.allowance = self.allowance.saturating_add(more);
    }

    /// Says that no piece will follow, so that the last records can be had.
    pub fn end_input(&mut self) {
        self.has_all_input = true;
    }

    /// Whether the stream stopped in the middle of something, once all records have been taken.
    pub fn is_cut_short(&self) -> bool {
        self.has_partial_block || !self.unpacked.waiting().is_empty()
    }

    /// Returns `None` when it needs another piece.
    pub fn next_record(&mut self) -> Result<Option<StoredRecord>> {
        loop {
            if let Some(record) = StoredRecord::at_start_of(self.unpacked.waiting(), self.order)? {
                self.unpacked.taken += record.size();
                return Ok(Some(record));
            }
            if !self.decode_more()? {
                return Ok(None);
            }
            let more = self.decoder.collect().unwrap_or_default();
            self.allowance = (self.allowance.checked_sub(more.len() as u64))
                .ok_or(Error::TooCompressed(self.largest_ratio))?;
            self.unpacked.add(&more);
        }
    }

    /// Decodes a frame's header or a block. Returns whether there was input for that.
    fn decode_more(&mut self) -> Result<bool> {
        let mut input = self.packed.waiting();
        let one_block = BlockDecodingStrategy::UptoBlocks(1);
        let decoded = if self.decoder.is_finished() {
            if input.is_empty() || (input.len() < LARGEST_FRAME_HEADER && !self.has_all_input) {
                return Ok(false);
            }
            self.decoder.reset(&mut input)
        } else if has_whole_block(input, self.has_all_input) {
            self.decoder.decode_blocks(&mut input, one_block).map(drop)
        } else if self.has_all_input {
            // The decoder keeps a window of its output back until the frame ends.
            self.has_partial_block = !std::mem::take(&mut input).is_empty();
            (self.decoder.decode_blocks(&END_OF_FRAME[..], one_block)).map(drop)
        } else {
            return Ok(false);
        };
        decoded.map_err(|error| Error::Compression(error.to_string()))?;
        self.packed.taken = self.packed.bytes.len() - input.len();
        Ok(true)
    }
}

fn has_whole_block(input: &[u8], is_all_input: bool) -> bool {
    let Some((&[low, middle, high], rest)) = input.split_first_chunk::<BLOCK_HEADER>() else {
        return false;
    };
    let header = u32::from_le_bytes([low, middle, high, 0]);
    let (is_last, kind, size) = (header & 1 == 1, header >> 1 & 3, header as usize >> 3);
    let size = if kind == RUN_LENGTH_BLOCK { 1 } else { size };
    let may_need_checksum = is_last && !is_all_input;
    rest.len() >= size + usize::from(may_need_checksum) * CHECKSUM
}
