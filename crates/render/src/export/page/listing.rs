//! Chooses the hottest functions, whose source and assembly the page lists.

use std::collections::BTreeMap;

use analysis::view::{StackWalk, SymbolRow};
use analysis::{FunctionId, NamedCode, share};
use profile::{Frame, ImageId};
use rayon::prelude::*;
use serde::Serialize;
use sources::{Disassembly, SourceSearch};
use symbols::SourceLine;

use super::addresses::AddressIds;
use super::blocks::{AddressCost, Block, Lister};
use super::costs::{Cost, costs};
use crate::export::Export;
use crate::export::samples::Side;
use crate::{HashMap, HashSet, IndexMap};

/// A page has to be small enough to mail.
const MOST_SOURCES: usize = 400;
const MOST_DISASSEMBLIES: usize = 60;

#[derive(Serialize)]
pub struct FunctionListing {
    frame: usize,
    /// How many builds or compilations of the function were sampled. The other fields describe the
    /// hottest of them.
    versions: usize,
    /// The first of the function's [address ids](AddressIds), and the one after its last.
    addresses: [u32; 2],
    source: Vec<Block>,
    /// The disassembly, or `None` if the function is not among the hottest.
    assembly: Option<Block>,
}

/// The listings of one side, and the ids of their addresses. Without `sources`, they have only the
/// numbers of the lines that have samples.
pub fn listings(
    export: &Export,
    index: usize,
    sources: Option<&SourceSearch>,
) -> (Vec<FunctionListing>, AddressIds) {
    let side = &export.sides[index];
    let walk = StackWalk::new(side.code);
    let totals = costs(side, &walk, |function, _| Some(function));
    // Of the versions that share a frame, the hottest stands for it.
    let mut versions = HashMap::<_, usize>::default();
    let mut hottest = by_heat(side, &totals);
    hottest.retain(|&function| {
        let seen = versions.entry(export.frames.of_function(index, function));
        *seen.and_modify(|count| *count += 1).or_insert(1) == 1
    });
    hottest.truncate(MOST_SOURCES);
    let listed: HashSet<_> = hottest.iter().copied().collect();

    let by_frame = costs(side, &walk, |id, frame| {
        listed.contains(&id).then_some((id, frame))
    });
    let mut frames: Vec<_> = by_frame.keys().copied().collect();
    frames.sort_unstable();
    let addresses = AddressIds::from_iter(frames.iter().copied().zip(0..));
    let mut by_offset = HashMap::<_, BTreeMap<_, _>>::default();
    for (at @ &(function, frame), cost) in &by_frame {
        (by_offset.entry(function).or_default()).insert(
            frame.offset,
            AddressCost {
                cost,
                id: addresses[at],
            },
        );
    }
    let line_of = |&(id, frame): &(FunctionId, Frame)| {
        Some((id, line_in(side.code, id, frame)?, addresses[&(id, frame)]))
    };
    let lines: Vec<_> = frames.par_iter().filter_map(line_of).collect();
    let mut by_file = HashMap::<_, BTreeMap<_, BTreeMap<_, Vec<_>>>>::default();
    for (function, at, address) in &lines {
        let lines = by_file.entry(*function).or_default().entry(&at.file);
        lines
            .or_default()
            .entry(at.line)
            .or_default()
            .push(*address);
    }

    let lister = |id: &FunctionId| {
        let function = side.code.function(*id);
        Lister {
            sources,
            function,
            image: side.code.selection.profile.image(function.image),
        }
    };
    let disassembled = hottest
        .iter()
        .take(MOST_DISASSEMBLIES)
        .filter(|_| sources.is_some());
    let rows = Vec::from_iter(disassembled.map(|id| lister(id).row(&by_offset[id])));
    let ready = disassemblies(side.code, &rows);

    let listings = hottest.par_iter().enumerate().map(|(rank, id)| {
        let (lister, function) = (lister(id), side.code.function(*id));
        let mut files: Vec<_> = by_file.get(id).into_iter().flatten().collect();
        files.sort_by_key(|(file, _)| function.line().map(|at| &at.file) != Some(file));
        let frame = export.frames.of_function(index, *id);
        FunctionListing {
            frame,
            versions: versions[&frame],
            addresses: [
                frames.partition_point(|(other, _)| other < id) as u32,
                frames.partition_point(|(other, _)| other <= id) as u32,
            ],
            source: match files.is_empty() {
                true => vec![lister.no_source()],
                false => files.iter().map(|(f, l)| lister.source(f, l)).collect(),
            },
            assembly: (rank < MOST_DISASSEMBLIES)
                .then(|| lister.assembly(&by_offset[id], ready.get(&function.image))),
        }
    });
    (listings.collect(), addresses)
}

/// Disassembles the `rows` of each image at once, where that saves time: at each start objdump reads
/// all of an image's code and sorts its symbols.
fn disassemblies(code: &NamedCode, rows: &[SymbolRow]) -> HashMap<ImageId, Disassembly> {
    let mut by_image = BTreeMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| !row.details.is_empty()) {
        by_image.entry(row.function.image).or_default().push(row);
    }
    let all = by_image.into_par_iter().filter_map(|(id, rows)| {
        let (image, binary) = (
            code.selection.profile.image(id),
            rows[0].function.symbols().binary()?,
        );
        Some((id, Disassembly::new(&rows, image, binary)?))
    });
    all.collect()
}

/// The line of `function` at `frame`. Where a call was inlined into it, that is the line of the call.
fn line_in(code: &NamedCode, function: FunctionId, frame: Frame) -> Option<SourceLine> {
    let symbols = code.function(function).symbols();
    let mut outwards = code.functions_at(frame).iter().rev();
    match outwards.position(|&id| id == function)?.checked_sub(1) {
        Some(call) => (symbols.inlined_calls_at(frame.offset).into_iter().nth(call))?.called_from,
        None => symbols.line_at(frame.offset),
    }
}

/// Functions by their highest share of any event. Their calls weigh little, since every outer
/// frame of a deep stack has nearly all samples in its calls.
fn by_heat(side: &Side, costs: &HashMap<FunctionId, Cost>) -> Vec<FunctionId> {
    const WEIGHT_OF_CALLS: f64 = 0.02;
    let totals = side.totals.regrouped(&side.event_of_column);
    let heat = |cost: &Cost| {
        let of_event = |(event, total): (usize, u64)| {
            share(cost.own.get(event), total)
                + WEIGHT_OF_CALLS * share(cost.calls.get(event), total)
        };
        totals.iter().map(of_event).fold(0.0, f64::max)
    };
    let mut heats: IndexMap<_, _> = costs.iter().map(|(&id, cost)| (id, heat(cost))).collect();
    heats.sort_by(|a, heat_a, b, heat_b| heat_b.total_cmp(heat_a).then(a.cmp(b)));
    heats.into_keys().collect()
}
