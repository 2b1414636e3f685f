//! One image's samples and arcs as a `gmon.out` file, for gprof.

use std::collections::BTreeMap;
use std::io::{self, Write};

use analysis::NamedCode;
use analysis::view::{SymbolList, SymbolRow};
use profile::ImageId;
use symbols::Binary;

const HISTOGRAM: u8 = 0;
const ARC: u8 = 1;
const FULL_BIN: u64 = u16::MAX as u64;
/// gprof adds up bins in an `int`.
const MOST_SAMPLES: u64 = i32::MAX as u64;

pub struct Gmon {
    /// The bytes of code for each bin.
    width: u64,
    /// The numbers of the first bin, and of the one after the last.
    range: std::ops::Range<u64>,
    bins: BTreeMap<u64, u64>,
    arcs: BTreeMap<(u64, u64), u64>,
    /// The samples that no bin could hold.
    pub excess: u64,
}

impl Gmon {
    /// Bins the samples of `image`, less those of functions below `threshold` percent.
    /// [`SymbolList::add_details`] must have run on `list`.
    pub fn new(code: &NamedCode, list: &SymbolList, image: ImageId, threshold: f64) -> Self {
        let rows = list.rows.iter().filter(|row| row.function.image == image);
        let width = if rows.clone().all(suits_wide_bins) {
            8
        } else {
            2
        };
        let (mut bins, mut sampled) = (BTreeMap::<_, u64>::new(), Vec::new());
        for row in rows {
            let is_binned = row.counts.reaches(threshold, &list.totals);
            for detail in &row.details {
                sampled.push(detail.address.0 / width);
                if is_binned {
                    let bin = bins.entry(detail.address.0 / width).or_default();
                    *bin = bin.saturating_add(detail.counts.get(0));
                }
            }
        }
        let mut excess = 0u64;
        for count in bins.values_mut() {
            excess = excess.saturating_add(count.saturating_sub(MOST_SAMPLES));
            *count = MOST_SAMPLES.min(*count);
        }

        let mut arcs = BTreeMap::<_, u64>::new();
        if let Some((_, symbols)) = code.images().find(|&(id, _)| id == image) {
            let all = code.selection.arcs.iter();
            for arc in all.filter(|arc| [arc.caller.image, arc.callee.image] == [image; 2]) {
                let [from, to] =
                    [arc.caller, arc.callee].map(|frame| symbols.address_of(frame.offset).0);
                let count = arcs.entry((from, to)).or_default();
                *count = count.saturating_add(arc.count);
            }
        }
        let (first, last) = (sampled.iter().min(), sampled.iter().max());
        Self {
            width,
            range: first.map_or(0, |&bin| bin)..last.map_or(0, |bin| bin + 1),
            bins,
            arcs,
            excess,
        }
    }

    /// The bytes of code from the first sample to the last.
    pub fn span(&self) -> u64 {
        (self.range.end - self.range.start).saturating_mul(self.width)
    }

    /// Writes in the byte order and address size of `binary`, as gprof expects.
    pub fn write(&self, out: &mut dyn Write, binary: &Binary) -> io::Result<()> {
        let mut out = NumberWriter { out, binary };
        out.out.write_all(b"gmon")?;
        out.number(1, 4)?;
        out.out.write_all(&[0; 12])?;

        // A bin holds 16 bits, but gprof adds up histograms of the very same range. So a fuller
        // bin gets a histogram of its own, as often as it takes.
        let mut next = self.range.start;
        for (&bin, &count) in self.bins.iter().filter(|(_, count)| **count > FULL_BIN) {
            if next < bin {
                self.write_histogram(&mut out, next..bin, 0)?;
            }
            for written in (0..count).step_by(FULL_BIN as usize) {
                self.write_histogram(&mut out, bin..bin + 1, written)?;
            }
            next = bin + 1;
        }
        if next < self.range.end || self.range.is_empty() {
            self.write_histogram(&mut out, next..self.range.end, 0)?;
        }

        for (&(caller, callee), &count) in &self.arcs {
            out.out.write_all(&[ARC])?;
            out.address(caller)?;
            out.address(callee)?;
            out.number(count.min(u32::MAX.into()), 4)?;
        }
        Ok(())
    }

    /// Writes a histogram of `bins`. Each gets as much of its count as fits, less the `written`
    /// samples that earlier histograms hold.
    fn write_histogram(
        &self,
        out: &mut NumberWriter,
        bins: std::ops::Range<u64>,
        written: u64,
    ) -> io::Result<()> {
        out.out.write_all(&[HISTOGRAM])?;
        out.address(bins.start * self.width)?;
        out.address(bins.end.wrapping_mul(self.width))?;
        out.number(bins.end - bins.start, 4)?;
        // The rate, the unit's name and its abbreviation.
        out.number(1, 4)?;
        write!(out.out, "{:\0<15}1", "samples")?;
        for bin in bins {
            let count = self.bins.get(&bin).map_or(0, |count| count - written);
            out.number(count.min(FULL_BIN), 2)?;
        }
        Ok(())
    }
}

/// Whether the samples are aligned as fixed-size instructions are, and no bin of eight bytes
/// would share them with a neighbouring function.
fn suits_wide_bins(row: &SymbolRow) -> bool {
    let symbol = &row.function.symbol;
    let size = symbol.end.0.saturating_sub(symbol.start.0);
    row.details.iter().all(|detail| {
        let into_function = (detail.address.0 / 8 * 8).checked_sub(symbol.address.0);
        detail.address.0 % 4 == 0 && into_function.is_some_and(|at| size.saturating_sub(at) >= 8)
    })
}

struct NumberWriter<'a> {
    out: &'a mut dyn Write,
    binary: &'a Binary,
}

impl NumberWriter<'_> {
    fn number(&mut self, value: u64, size: usize) -> io::Result<()> {
        match self.binary.big_endian {
            true => self.out.write_all(&value.to_be_bytes()[8 - size..]),
            false => self.out.write_all(&value.to_le_bytes()[..size]),
        }
    }

    fn address(&mut self, address: u64) -> io::Result<()> {
        self.number(address, self.binary.address_size.into())
    }
}
