//! Samples by instruction, in objdump's text.

use std::collections::HashMap;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;

use analysis::ColumnCounts;
use analysis::view::{Detail, SymbolRow};
use profile::{Image, ImageKind, Offset};
use rayon::prelude::*;
use symbols::Binary;

use crate::excerpt::Excerpt;
use crate::{Objdump, ObjdumpError, SourceSearch, source_lines};

/// With more pieces than this, one run over the image is quicker than a run for each.
const MOST_RUNS: usize = 50;
/// Unnamed code is shown around its samples; those that lie further apart get a piece each.
const WIDEST_GAP: u64 = 256;

/// The disassembly of some functions of one image.
#[derive(Default)]
pub struct Assembly<'a> {
    pub lines: Vec<AssemblyLine<'a>>,
    /// The samples for which objdump showed no instruction.
    pub unplaced: ColumnCounts,
    /// What objdump wrote to stderr.
    pub complaint: String,
}

pub struct AssemblyLine<'a> {
    /// The line's text, without its newline.
    pub text: Vec<u8>,
    pub kind: LineKind<'a>,
    pub counts: ColumnCounts,
}

#[derive(Clone, Copy)]
pub enum LineKind<'a> {
    /// A label, with the function that it starts, if it starts one.
    Label(Option<&'a SymbolRow<'a>>),
    /// An instruction, with its address.
    Instruction(u64),
    /// Titles, blank lines and source.
    Other,
}

/// Code to show: a function, or a stretch of unnamed code.
pub(crate) struct CodeRange<'a> {
    row: &'a SymbolRow<'a>,
    pub addresses: Range<u64>,
    details: &'a [Detail],
}

impl<'a> Assembly<'a> {
    /// Disassembles `rows`, which need their details and lie in `image`, found as `binary`. Up
    /// to 50 keep their order; more come in the order of their addresses.
    pub fn new(
        rows: &[&'a SymbolRow<'a>],
        image: &Image,
        binary: &Binary,
        objdump: &Objdump,
        sources: &SourceSearch,
    ) -> Result<Self, ObjdumpError> {
        let mut objdump = objdump.clone();
        if image.kind == ImageKind::Module {
            // All sections of a module start at address 0.
            objdump.params.push("--section=.text".into());
        }

        let mut pieces: Vec<_> = rows.iter().flat_map(|row| CodeRange::of(row)).collect();
        let runs: Vec<_> = if pieces.len() > MOST_RUNS {
            pieces.sort_by_key(|piece| piece.addresses.start);
            vec![(&pieces[..], None)]
        } else {
            pieces
                .chunks(1)
                .map(|one| (one, Some(one[0].addresses.clone())))
                .collect()
        };
        // objdump would show the source of one of several folded functions.
        let has_folded = pieces.iter().any(CodeRange::is_folded);
        // Left to itself, objdump reads any file that the debug information names.
        let adds_source = objdump.source
            && !objdump.names_source_directory()
            && (has_folded
                || sources.is_archived(image)
                || sources.container_of(image).is_some()
                || sources.has_directories()
                || (runs.par_iter()).any(|(_, range)| objdump.could_block(binary, range.clone())));
        objdump.source &= !adds_source;
        let has_debug_info = || rows[0].function.symbols().has_debug_info();
        let wanted = pieces.iter().map(|piece| piece.addresses.clone());
        let excerpt = (pieces.len() > MOST_RUNS && !objdump.may_need_context(has_debug_info()))
            .then(|| Excerpt::new(binary, wanted))
            .flatten();
        let listings = runs.into_par_iter().map(|(pieces, range)| {
            let mut listing = ObjdumpOutput::new(pieces);
            let read = |line| listing.read(line);
            let complaint = match &excerpt {
                Some(excerpt) => excerpt.disassemble(&objdump, read),
                None => objdump.run(binary, range, read),
            }?;
            Ok((listing, complaint))
        });
        let listings = listings.collect::<Result<Vec<_>, ObjdumpError>>();
        // objdump has opened the binary by its path, and may have read another one.
        if let Some(Err(problem)) = rows
            .first()
            .map(|row| row.function.symbols().check_binary())
        {
            return Err(ObjdumpError::Failed(problem.notice().to_string()));
        }
        let mut assembly = Self::default();
        let mut source = adds_source.then(|| SourceLines::new(image, sources));
        for (listing, complaint) in listings? {
            listing.finish(&mut assembly, source.as_mut());
            if !assembly.complaint.contains(&complaint) {
                assembly.complaint += &complaint;
            }
        }
        Ok(assembly)
    }

    /// The assembly of `row`, from what objdump has printed for each range of its addresses.
    pub(crate) fn of_lines<I: Iterator<Item = Vec<u8>>>(
        row: &'a SymbolRow<'a>,
        lines_in: impl Fn(Range<u64>) -> I,
    ) -> Self {
        let mut assembly = Self::default();
        for piece in CodeRange::of(row).chunks(1) {
            let mut listing = ObjdumpOutput::new(piece);
            let _ = lines_in(piece[0].addresses.clone()).try_for_each(|line| listing.read(line));
            listing.finish(&mut assembly, None);
        }
        assembly
    }
}

impl<'a> AssemblyLine<'a> {
    fn new(text: impl Into<Vec<u8>>, kind: LineKind<'a>) -> Self {
        Self {
            text: text.into(),
            kind,
            counts: ColumnCounts::default(),
        }
    }
}

impl<'a> CodeRange<'a> {
    pub fn of(row: &'a SymbolRow<'a>) -> Vec<Self> {
        let symbol = &row.function.symbol;
        let piece = |start: u64, size: u64, details| Self {
            row,
            addresses: start..start.saturating_add(size),
            details,
        };
        let size = symbol.end.0.saturating_sub(symbol.start.0);
        if !symbol.is_placeholder && size > 0 {
            return vec![piece(symbol.address.0, size, &row.details)];
        }
        // A sampled address is the only place where an instruction is known to begin. objdump
        // cuts one short at its stop address, so the range includes the longest there is.
        let is_near = |a: &Detail, b: &Detail| b.address.0.wrapping_sub(a.address.0) <= WIDEST_GAP;
        let stretches = row.details.chunk_by(is_near).map(|near| {
            let (first, last) = (near[0].address.0, near[near.len() - 1].address.0);
            piece(first, last.wrapping_sub(first) + 16, near)
        });
        stretches.collect()
    }

    fn is_folded(&self) -> bool {
        symbols::is_folded(&self.row.function.symbol.name)
    }

    /// The offset of `address`, if that is in the same segment.
    fn offset_of(&self, address: u64) -> Option<Offset> {
        let known = self.details.first()?;
        let distance = address.wrapping_sub(known.address.0);
        Some(Offset(known.offset.0.wrapping_add(distance)))
    }

    /// `line` with a better name for the address that it ends in, as in `jmp 11d7 <f@plt+0x147>`.
    /// objdump takes no symbols from a debug file, and counts from the nearest one that it has. Of
    /// folded functions it names only one.
    fn renamed(&self, line: &[u8]) -> Option<Vec<u8>> {
        let (before, rest) = str::from_utf8(line).ok()?.rsplit_once(" <")?;
        let (name, after) = rest.rsplit_once('>')?;
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let address = hex(before.rsplit([' ', '\t', ',']).next()?)?;
        let symbols = self.row.function.symbols();
        let symbol = symbols.symbol_at(self.offset_of(address)?)?;
        let within = address.checked_sub(symbol.address.0)?;
        let counts_from_outside = match name.rsplit_once("+0x") {
            Some((base, distance)) => base == ".text" || hex(distance)? > within,
            None => name == ".text" || name.contains("-0x"),
        };
        let size = symbol.end.0.saturating_sub(symbol.start.0);
        let is_misnamed = counts_from_outside || symbols::is_folded(&symbol.name);
        (is_misnamed && !symbol.is_placeholder && within < size).then(|| {
            let name = symbols::demangle(&symbol.name, symbols::Demangling::None);
            let name = profile::printable(&name);
            match within {
                0 => format!("{before} <{name}>{after}").into(),
                _ => format!("{before} <{name}+{within:#x}>{after}").into(),
            }
        })
    }
}

/// The lines of one run of objdump that belong to `pieces`.
struct ObjdumpOutput<'a, 'p> {
    /// The code to show, in ascending order of address.
    pieces: &'p [CodeRange<'a>],
    /// The lines so far. Each label and instruction has the index of its piece.
    lines: Vec<(AssemblyLine<'a>, Option<usize>)>,
    /// The last address that objdump printed, and the piece that holds it.
    position: Option<(u64, Option<usize>)>,
}

impl<'a, 'p> ObjdumpOutput<'a, 'p> {
    fn new(pieces: &'p [CodeRange<'a>]) -> Self {
        Self {
            pieces,
            lines: Vec::new(),
            position: None,
        }
    }

    fn read(&mut self, text: Vec<u8>) -> ControlFlow<()> {
        let previous = self.position.and_then(|(_, piece)| piece);
        // A source line can look like an instruction, as `add:` and a tab does, but addresses rise.
        let rises = |next: &LeadingAddress| self.position.is_none_or(|(at, _)| next.address >= at);
        let Some(LeadingAddress { address, is_label }) = leading_address(&text).filter(rises)
        else {
            if previous.is_some() || self.position.is_none() {
                self.lines
                    .push((AssemblyLine::new(text, LineKind::Other), None));
            }
            return ControlFlow::Continue(());
        };
        let after = self
            .pieces
            .partition_point(|piece| piece.addresses.start <= address);
        let index = after
            .checked_sub(1)
            .filter(|&i| address < self.pieces[i].addresses.end);
        self.position = Some((address, index));
        let Some(piece) = index.map(|index| &self.pieces[index]) else {
            return match after == self.pieces.len() {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            };
        };

        let starts = index != previous;
        if starts && !is_label {
            self.end_paragraph();
            let label = format!("{address:016x} <{}>:", piece.row.function.symbol.name);
            let label = profile::printable(&label).into_owned();
            self.lines.push((
                AssemblyLine::new(label, LineKind::Label(Some(piece.row))),
                index,
            ));
        } else if starts && previous.is_none() {
            self.end_paragraph();
        }
        let kind = match is_label {
            true => LineKind::Label(starts.then_some(piece.row)),
            false => LineKind::Instruction(address),
        };
        let text = piece.renamed(&text).unwrap_or(text);
        self.lines.push((AssemblyLine::new(text, kind), index));
        ControlFlow::Continue(())
    }

    fn end_paragraph(&mut self) {
        if self
            .lines
            .last()
            .is_some_and(|(line, _)| !line.text.is_empty())
        {
            self.lines
                .push((AssemblyLine::new("", LineKind::Other), None));
        }
    }

    /// Credits each sample to the instruction that it lies in, and adds the lines to `assembly`.
    fn finish(mut self, assembly: &mut Assembly<'a>, mut source: Option<&mut SourceLines>) {
        let mut uncredited: Vec<_> = self.pieces.iter().map(|piece| piece.details).collect();
        for (line, piece) in self.lines.iter_mut().rev() {
            if let (LineKind::Instruction(address), Some(piece)) = (line.kind, *piece) {
                let details = uncredited[piece];
                let (before, within) =
                    details.split_at(details.partition_point(|d| d.address.0 < address));
                line.counts = within.iter().map(|detail| &detail.counts).sum();
                uncredited[piece] = before;
            }
        }
        for detail in uncredited.into_iter().flatten() {
            assembly.unplaced.add_all(&detail.counts);
        }
        for (line, piece) in self.lines {
            if let (Some(source), Some(piece)) = (&mut source, piece) {
                assembly
                    .lines
                    .extend(source.before(&line, &self.pieces[piece]));
            }
            assembly.lines.push(line);
        }
    }
}

/// The address that starts an instruction (`  11a9:<tab>`) or a label (`000011a9 <f>:`).
pub(crate) struct LeadingAddress {
    pub address: u64,
    pub is_label: bool,
}

pub(crate) fn leading_address(line: &[u8]) -> Option<LeadingAddress> {
    let text = line.trim_ascii_start();
    let (digits, rest) = text.split_at(text.iter().position(|b| !b.is_ascii_hexdigit())?);
    let address = u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    let is_label = digits.len() >= 8 && rest.starts_with(b" <") && rest.ends_with(b">:");
    (is_label || rest.starts_with(b":\t")).then_some(LeadingAddress { address, is_label })
}

/// Supplies the source line that goes before an instruction, where objdump must not.
struct SourceLines<'s> {
    image: &'s Image,
    search: &'s SourceSearch,
    files: HashMap<Arc<Path>, Vec<Vec<u8>>>,
    last_shown: Option<(Arc<Path>, u32)>,
}

impl<'s> SourceLines<'s> {
    fn new(image: &'s Image, search: &'s SourceSearch) -> Self {
        Self {
            image,
            search,
            files: HashMap::default(),
            last_shown: None,
        }
    }

    fn before<'a>(&mut self, line: &AssemblyLine, piece: &CodeRange) -> Option<AssemblyLine<'a>> {
        let LineKind::Instruction(address) = line.kind else {
            self.last_shown = None;
            return None;
        };
        let symbols = piece.row.function.symbols();
        let at = symbols.line_at(piece.offset_of(address)?)?;
        let position = (at.file.clone(), at.line);
        if self.last_shown.replace(position.clone()) == Some(position) {
            return None;
        }
        let lines = self.files.entry(at.file.clone()).or_insert_with(|| {
            let text = self
                .search
                .locate(&at.file, self.image)
                .read()
                .unwrap_or_default();
            source_lines(&text).map(|(line, _)| line.to_vec()).collect()
        });
        let text = lines
            .get((at.line as usize).checked_sub(1)?)
            .filter(|text| !text.is_empty())?;
        Some(AssemblyLine::new(text.clone(), LineKind::Other))
    }
}
