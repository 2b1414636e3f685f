//! The lines of a function's source and assembly, each with the ids of its addresses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use analysis::view::{Detail, SymbolRow};
use analysis::{ColumnCounts, ResolvedFunction};
use profile::{Image, Offset};
use serde::Serialize;
use sources::{Assembly, Disassembly, LineKind, Objdump, SourceSearch, source_lines};

use super::costs::Cost;

/// How many lines are kept around each one that has a cost.
const SOURCE_CONTEXT: usize = 12;
const ASSEMBLY_CONTEXT: usize = 40;
/// Code without a name is shown around this many of its hottest addresses, up to `STRETCH_BYTES`
/// from each.
const MOST_STRETCHES: usize = 8;
const STRETCH_BYTES: u64 = 256;
const LEFT_OUT: &str =
    "This page was made with --no-sources, and holds no source text or machine code.";
const NO_BINARY: &str = "No file with this code was found. If you have the one that was profiled, \
                         name its directory with --image-path.";

/// Part of a file, or of a disassembly.
#[derive(Default, Serialize)]
pub struct Block {
    title: String,
    /// Why text is missing, or may be wrong.
    note: Option<String>,
    /// The lines. `None` stands for some that were left out.
    lines: Vec<Option<ListingLine>>,
}

#[derive(Serialize)]
struct ListingLine {
    /// A line number or an address.
    at: String,
    text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    addresses: Vec<u32>,
    /// The source position of an instruction, if it differs from that of the one before.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<String>,
}

pub struct AddressCost<'a> {
    pub cost: &'a Cost,
    pub id: u32,
}

/// Each offset of one function that is on a stack.
pub type FunctionCosts<'a> = BTreeMap<Offset, AddressCost<'a>>;

/// Makes the blocks of one function.
pub struct Lister<'a> {
    /// `None` leaves out all source text and machine code.
    pub sources: Option<&'a SourceSearch>,
    pub function: &'a ResolvedFunction<'a>,
    pub image: &'a Image,
}

impl<'a> Lister<'a> {
    /// The path to show for the source file `name`, its text, and why that is missing or may be wrong.
    fn read(&self, name: &Path) -> (PathBuf, Vec<u8>, Option<String>) {
        let Some(sources) = self.sources else {
            return (name.to_owned(), Vec::new(), Some(LEFT_OUT.to_owned()));
        };
        let file = sources.locate(name, self.image);
        let modified = || {
            let time = file.on_this_machine.as_ref()?.metadata().ok()?.modified();
            Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
        };
        let read = match file.is_secret_from(self.function.symbols().binary()) {
            true => Err("it is private, and the binary is another user's".to_owned()),
            false => file.read().map_err(|cause| cause.to_string()),
        };
        let (bytes, note) = match read {
            Ok(bytes) if self.image.mtime > 0 && modified() > Some(self.image.mtime) => {
                let note =
                    "This file is newer than the code that ran, so its lines may have moved.";
                (bytes, Some(note.to_owned()))
            }
            Ok(bytes) => (bytes, None),
            Err(cause) => (Vec::new(), Some(format!("Cannot read it: {cause}"))),
        };
        (file.path, bytes, note)
    }

    /// The part of the file `name` around the lines in `addresses`, which has their address ids.
    pub fn source(&self, name: &Arc<Path>, addresses: &BTreeMap<u32, Vec<u32>>) -> Block {
        let (path, bytes, note) = self.read(name);
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let text: Vec<_> = source_lines(bytes).map(|(line, _)| line).collect();

        let start = self.function.line().filter(|at| at.file == *name);
        let start = start.map(|at| at.line as usize);
        let anchors = addresses.keys().map(|&line| line as usize).chain(start);
        let mut numbers = around(anchors, SOURCE_CONTEXT);
        // What comes well before the function's first line is another function.
        let is_before = |number: usize| start.is_some_and(|start| (number + 4..).contains(&start));
        let first_cost = addresses
            .keys()
            .find(|&&line| line > 0)
            .map(|&l| l as usize);
        numbers.retain(|&number| {
            let has_text = (1..=text.len()).contains(&number);
            let is_context = !is_before(number) || first_cost < start;
            has_text && is_context
                || u32::try_from(number).is_ok_and(|n| addresses.contains_key(&n))
        });
        let line = |number: usize| ListingLine {
            at: number.to_string(),
            text: match number.checked_sub(1) {
                Some(index) => String::from_utf8_lossy(text.get(index).unwrap_or(&&[][..])).into(),
                None => "(code that belongs to no line)".to_owned(),
            },
            addresses: addresses.get(&(number as u32)).cloned().unwrap_or_default(),
            from: None,
        };
        Block {
            title: path.display().to_string(),
            note,
            lines: with_gaps(&numbers, line),
        }
    }

    pub fn no_source(&self) -> Block {
        let note = match self.function.symbols().binary() {
            Some(_) => "It has no line numbers: build with -g, or install its debug information.",
            None => NO_BINARY,
        };
        Block {
            note: Some(note.to_owned()),
            ..Block::default()
        }
    }

    /// `ready` has the instructions of [`row`](Self::row), unless objdump is still to be run for them.
    pub fn assembly(&self, costs: &FunctionCosts, ready: Option<&Disassembly>) -> Block {
        let title = self.function.image_name.resolved.display().to_string();
        let (lines, note) = match self.instructions(costs, ready) {
            Ok(lines) => (lines, None),
            Err(cause) => (Vec::new(), Some(cause)),
        };
        Block { title, note, lines }
    }

    fn instructions(
        &self,
        costs: &FunctionCosts,
        ready: Option<&Disassembly>,
    ) -> Result<Vec<Option<ListingLine>>, String> {
        let (sources, symbols) = (self.sources.ok_or(LEFT_OUT)?, self.function.symbols());
        let binary = symbols.binary().ok_or(NO_BINARY)?;
        let row = self.row(costs);
        let Some(known) = row.details.first() else {
            return Err("Nothing tells where the instructions of this code begin.".to_owned());
        };
        let assembly = match ready {
            Some(ready) => Ok(ready.of(&row)),
            None => Assembly::new(&[&row], self.image, binary, &Objdump::default(), sources),
        };
        let lines = assembly.map_err(|error| error.to_string())?.lines;
        let instructions = lines.iter().filter_map(|line| match line.kind {
            LineKind::Instruction(address) => Some((address, line)),
            _ => None,
        });
        let instructions: Vec<_> = instructions.collect();

        let is_costly = |&index: &usize| !instructions[index].1.counts.is_zero();
        let mut kept = around((0..instructions.len()).filter(is_costly), ASSEMBLY_CONTEXT);
        kept.retain(|&index| index < instructions.len());
        // A caller's address lies inside its call.
        let addresses_in = |index: usize| {
            let first = row
                .details
                .partition_point(|d| d.address.0 < instructions[index].0);
            let end = instructions
                .get(index + 1)
                .map_or(u64::MAX, |&(next, _)| next);
            let inside = row.details[first..]
                .iter()
                .take_while(|d| d.address.0 < end);
            Vec::from_iter(
                inside
                    .filter(|_| is_costly(&index))
                    .map(|d| costs[&d.offset].id),
            )
        };
        let mut previous = None;
        Ok(with_gaps(&kept, |index| {
            let (address, line) = instructions[index];
            let offset = (known.offset.0).wrapping_add(address.wrapping_sub(known.address.0));
            let from = symbols.line_at(Offset(offset)).map(|at| {
                let file = analysis::shown(&at.file, false).display();
                format!("{file}:{}", at.line)
            });
            let text = String::from_utf8_lossy(&line.text);
            ListingLine {
                at: format!("{address:x}"),
                text: text.split_once('\t').map_or("", |(_, t)| t).to_owned(),
                addresses: addresses_in(index),
                from: from.filter(|from| previous.replace(from.clone()).as_ref() != Some(from)),
            }
        }))
    }

    /// The code that the function's assembly shows.
    pub fn row(&self, costs: &FunctionCosts) -> SymbolRow<'a> {
        SymbolRow {
            function: self.function,
            app: self.function.image_name,
            counts: ColumnCounts::default(),
            inclusive: None,
            details: self.details(costs),
            change: None,
        }
    }

    /// The addresses that objdump can be asked about.
    fn details(&self, costs: &FunctionCosts) -> Vec<Detail> {
        let symbol = &self.function.symbol;
        let mut offsets: Vec<_> = costs.keys().copied().collect();
        if symbol.is_placeholder || symbol.start == symbol.end {
            // A caller's frame lies inside its instruction, so a disassembly cannot start there.
            let own = |at: &Offset| costs[at].cost.own.iter().map(|(_, count)| count).max();
            offsets.retain(|at| own(at).is_some());
            let mut hottest = offsets.clone();
            hottest.sort_by_key(|at| std::cmp::Reverse(own(at)));
            hottest.truncate(MOST_STRETCHES);
            offsets.retain(|at| hottest.iter().any(|h| h.0.abs_diff(at.0) <= STRETCH_BYTES));
        } else {
            // The function may also have samples elsewhere, where it was inlined.
            offsets.retain(|at| (symbol.start..symbol.end).contains(at));
        }
        let details = offsets.into_iter().map(|offset| Detail {
            offset,
            address: self.function.symbols().address_of(offset),
            counts: [&costs[&offset].cost.own, &costs[&offset].cost.calls]
                .into_iter()
                .sum(),
            line: None,
        });
        details.collect()
    }
}

/// The numbers within `context` of any of `anchors`, in ascending order.
fn around(anchors: impl Iterator<Item = usize>, context: usize) -> Vec<usize> {
    let near = anchors.flat_map(|at| at.saturating_sub(context)..=at.saturating_add(context));
    let mut numbers: Vec<_> = near.collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

fn with_gaps(
    numbers: &[usize],
    mut line: impl FnMut(usize) -> ListingLine,
) -> Vec<Option<ListingLine>> {
    let mut lines = Vec::new();
    for run in numbers.chunk_by(|a, b| a + 1 == *b) {
        lines.extend(run.iter().map(|&number| Some(line(number))));
        lines.push(None);
    }
    lines.pop();
    lines
}
