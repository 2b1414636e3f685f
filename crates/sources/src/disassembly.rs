//! The instructions of many functions from one run of objdump, for listings that are made one by one.

use std::ops::{ControlFlow, Range};

use analysis::view::SymbolRow;
use profile::{Image, ImageKind};
use symbols::Binary;

use crate::assembly::{CodeRange, leading_address};
use crate::excerpt::Excerpt;
use crate::{Assembly, Objdump};

/// For fewer pieces, a run for each is as quick as copying the binary.
const FEWEST_PIECES: usize = 8;

/// objdump's lines for instructions, each with its address, in ascending order.
pub struct Disassembly(Vec<(u64, Vec<u8>)>);

impl Disassembly {
    /// The instructions of `rows`, whose code may overlap. `None` where [`Assembly::new`] is to be
    /// asked for each row, which also tells why objdump fails.
    pub fn new(rows: &[&SymbolRow], image: &Image, binary: &Binary) -> Option<Self> {
        let pieces = rows.iter().flat_map(|row| CodeRange::of(row));
        let mut wanted = Vec::from_iter(pieces.map(|piece| piece.addresses));
        if wanted.len() < FEWEST_PIECES || image.kind != ImageKind::File {
            return None;
        }
        wanted.sort_by_key(|range| range.start);
        let end = wanted.iter().map(|range| range.end).max()?;
        let mut lines = Vec::new();
        let excerpt = Excerpt::new(binary, wanted.into_iter())?;
        let ran = excerpt.disassemble(&Objdump::default(), |text| {
            match leading_address(&text) {
                Some(at) if at.address >= end => return ControlFlow::Break(()),
                Some(at) if !at.is_label => lines.push((at.address, text)),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        let is_sound = ran.is_ok() && rows[0].function.symbols().check_binary().is_ok();
        (is_sound && lines.is_sorted_by_key(|(address, _)| *address)).then_some(Self(lines))
    }

    /// The assembly of `row`, which is one of those that were disassembled.
    pub fn of<'a>(&self, row: &'a SymbolRow<'a>) -> Assembly<'a> {
        Assembly::of_lines(row, |Range { start, end }| {
            let before = |bound| self.0.partition_point(|(address, _)| *address < bound);
            (self.0[before(start)..before(end)].iter()).map(|(_, text)| text.clone())
        })
    }
}
