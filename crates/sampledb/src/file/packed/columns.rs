//! The columns of the packed section, and their compression.

use std::ops::{Index, IndexMut};

use zlib_rs::{DeflateConfig, InflateConfig, ReturnCode, Strategy};

use crate::file::defect::{Defect, within};
use crate::file::limits::{MAX_FILE_SIZE, MAX_PACKING_RATIO};
use crate::file::wire::{OUT_OF_RANGE, Reader, Writer};

/// The columns in the order in which they are stored. Those from `Timeline` on are the timeline's.
#[derive(Clone, Copy)]
pub enum Column {
    Sections,
    Names,
    Alignments,
    Addresses,
    GapsLow,
    GapsHigh,
    SizesLow,
    SizesHigh,
    Shapes,
    Choices,
    RegionsLow,
    RegionsHigh,
    Places,
    OffsetsLow,
    OffsetsHigh,
    DistancesLow,
    DistancesHigh,
    OwnerList,
    MoreParts,
    Owners,
    Counts,
    Timeline,
    SlicesLow,
    SlicesHigh,
}

const COLUMNS: usize = Column::SlicesHigh as usize + 1;

/// The two columns of numbers whose lowest byte is close to random, and whose rest is not.
#[derive(Clone, Copy)]
pub struct Split(Column, Column);

pub const GAPS: Split = Split(Column::GapsLow, Column::GapsHigh);
pub const SIZES: Split = Split(Column::SizesLow, Column::SizesHigh);
pub const REGIONS: Split = Split(Column::RegionsLow, Column::RegionsHigh);
pub const OFFSETS: Split = Split(Column::OffsetsLow, Column::OffsetsHigh);
pub const DISTANCES: Split = Split(Column::DistancesLow, Column::DistancesHigh);
pub const SLICES: Split = Split(Column::SlicesLow, Column::SlicesHigh);

/// Deflate with a window of 32 KiB, and without zlib's header and checksum.
const RAW_DEFLATE: i32 = -15;

#[derive(Default)]
pub struct PerColumn<T>([T; COLUMNS]);

pub type ColumnWriters = PerColumn<Writer>;
pub type ColumnReaders<'a> = PerColumn<Reader<'a>>;

impl<T> Index<Column> for PerColumn<T> {
    type Output = T;

    fn index(&self, column: Column) -> &T {
        &self.0[column as usize]
    }
}

impl<T> IndexMut<Column> for PerColumn<T> {
    fn index_mut(&mut self, column: Column) -> &mut T {
        &mut self.0[column as usize]
    }
}

impl ColumnWriters {
    pub fn split(&mut self, Split(low, high): Split, value: u64) {
        self[low].0.push(value as u8);
        self[high].number(value >> 8);
    }

    pub fn deflate(&self, out: &mut Writer) {
        for Writer(column) in &self.0 {
            // In most columns a repeat is chance, and costs more as a match than as its bytes.
            let tries = [Strategy::Default, Strategy::HuffmanOnly].map(|by| deflated(column, by));
            let shortest = tries.into_iter().min_by_key(Vec::len).unwrap_or_default();
            out.number(column.len() as u64);
            out.number(shortest.len() as u64);
            out.0.extend(shortest);
        }
        let size: usize = self.0.iter().map(|column| column.0.len()).sum();
        let least = size.div_ceil(MAX_PACKING_RATIO);
        out.0.resize(out.0.len().max(least), 0);
    }
}

fn deflated(bytes: &[u8], strategy: Strategy) -> Vec<u8> {
    let config = DeflateConfig {
        level: 7,
        window_bits: RAW_DEFLATE,
        strategy,
        ..DeflateConfig::default()
    };
    let mut room = vec![0; zlib_rs::compress_bound(bytes.len())];
    let (written, status) = zlib_rs::compress_slice(&mut room, bytes, config);
    assert_eq!(status, ReturnCode::Ok, "the bound leaves enough room");
    written.to_vec()
}

/// Columns that are skipped stay empty. What follows the last column is padding.
pub fn inflate(mut input: Reader, skips_timeline: bool) -> Result<PerColumn<Vec<u8>>, Defect> {
    let most = (input.0.len().saturating_mul(MAX_PACKING_RATIO)).min(MAX_FILE_SIZE as usize);
    let (mut columns, mut total) = (PerColumn::<Vec<u8>>::default(), 0_usize);
    for (index, column) in columns.0.iter_mut().enumerate() {
        // The length and the deflated bytes have the form of a section's tag and contents.
        let (size, Reader(deflated)) = input.section()?;
        let size = usize::try_from(size).map_err(|_| OUT_OF_RANGE)?;
        total = total.saturating_add(size);
        within("bytes when unpacked", total, most)?;
        if size == 0 || skips_timeline && index >= Column::Timeline as usize {
            continue;
        }
        *column = vec![0; size];
        let window_bits = RAW_DEFLATE;
        let (read, status) =
            zlib_rs::decompress_slice(column, deflated, InflateConfig { window_bits });
        if (read.len(), status) != (size, ReturnCode::Ok) {
            return Err(Defect::Malformed("a column cannot be unpacked"));
        }
    }
    Ok(columns)
}

impl<'a> ColumnReaders<'a> {
    pub fn new(inflated: &'a PerColumn<Vec<u8>>) -> Self {
        Self(inflated.0.each_ref().map(|column| Reader(column)))
    }

    #[inline]
    pub fn split(&mut self, Split(low, high): Split) -> Result<u64, Defect> {
        let low = self[low].byte()?;
        Ok(self[high].number()? << 8 | u64::from(low))
    }

    pub fn are_used_up(&self) -> bool {
        self.0.iter().all(|column| column.0.is_empty())
    }
}

/// A wrapping difference as a number that is small if the difference is near 0: 0, -1, 1, -2 and so on.
pub fn zigzag(difference: u64) -> u64 {
    difference << 1 ^ (difference as i64 >> 63) as u64
}

pub fn unzigzag(number: u64) -> u64 {
    number >> 1 ^ (number & 1).wrapping_neg()
}
