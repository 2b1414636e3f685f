//! The section that divides a block's counts by slice and labels, in both directions.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use profile::{LabelKey, Labels, LabelsId, Profile, Slice, SliceId, Stamp};

use super::defect::Defect;
use super::wire::{OUT_OF_RANGE, Reader, Writer, entry};
use super::{encode, version_1};

/// A cell is one number: its distance from the slice before, with these two bits below it.
const MORE_CELLS: u64 = 2;
const COUNT_FOLLOWS: u64 = 1;
const FLAG_BITS: u32 = 2;

/// The cells of one context and its labels, as far as they have been written.
#[derive(Default)]
struct Group {
    stacks: u64,
    last_stack: usize,
    out: Writer,
}

pub fn write(out: &mut Writer, profile: &Profile) {
    let slices = write_stamps(out, profile);

    let (mut groups, mut last) = (IndexMap::<_, Group, RandomState>::default(), 0);
    profile.visit_cells(|context, stack, cells| {
        cells.sort_unstable_by_key(|(stamp, _)| (stamp.labels, slices[stamp.slice.index()]));
        for cells in cells.chunk_by(|(a, _), (b, _)| a.labels == b.labels) {
            let key = (context, cells[0].0.labels);
            if groups
                .get_index(last)
                .is_none_or(|(other, _)| *other != key)
            {
                let entry = groups.entry(key);
                last = entry.index();
                entry.or_default();
            }
            let group = &mut groups[last];
            group.out.number((stack.index() - group.last_stack) as u64);
            write_cells(&mut group.out, cells, &slices);
            (group.stacks, group.last_stack) = (group.stacks + 1, stack.index());
        }
    });
    groups.sort_unstable_by_key(|&(context, labels), _| (labels, context));
    out.list(groups, |out, ((of, labels), group)| {
        encode::context(out, of);
        out.number(labels.index() as u64);
        out.number(group.stacks);
        out.0.extend(group.out.0);
    });
}

/// Writes the slices and the sets of labels. Returns the position in the file of each slice. Position
/// 0 is that of samples without a time.
pub fn write_stamps(out: &mut Writer, profile: &Profile) -> Vec<u32> {
    let positions = write_slices(out, profile);
    write_labels(out, profile);
    positions
}

fn write_slices(out: &mut Writer, profile: &Profile) -> Vec<u32> {
    let sorted = Vec::from_iter(BTreeSet::from_iter(profile.slices().flatten()));
    let by_run = Vec::from_iter(sorted.chunk_by(|a, b| a.origin == b.origin));
    out.list(by_run, |out, slices| {
        out.number(slices[0].origin);
        let mut previous = 0;
        out.list(slices, |out, slice| {
            let start = slice.start / Slice::NARROWEST;
            out.number(start - previous);
            out.number((slice.width / Slice::NARROWEST).max(1).ilog2());
            previous = start;
        });
    });
    let position = |slice| sorted.partition_point(|&other| Some(other) <= slice) as u32;
    profile.slices().map(position).collect()
}

/// Writes the keys and values as one sorted list of texts, and each set of labels as pairs of
/// positions in that list.
fn write_labels(out: &mut Writer, profile: &Profile) {
    let pairs = profile.all_labels().flat_map(Labels::iter);
    let texts = pairs.flat_map(|(key, value)| [key.name(), value]);
    let mut texts = IndexSet::<&str, RandomState>::from_iter(texts);
    texts.sort_unstable();
    out.list(&texts, |out, text| out.text(text));
    let position = |text: &str| texts.get_index_of(text).expect("all texts are listed") as u64;
    out.list(profile.all_labels(), |out, labels| {
        out.list(Vec::from_iter(labels.iter()), |out, (key, value)| {
            out.number(position(key.name()));
            out.number(position(value));
        });
    });
}

/// Writes the cells of one stack, which are in the order of their slices' `positions`.
fn write_cells(out: &mut Writer, cells: &[(Stamp, u64)], positions: &[u32]) {
    let mut by_slice = cells.chunk_by(|(a, _), (b, _)| a == b).peekable();
    let mut previous = 0;
    while let Some(same) = by_slice.next() {
        let count = (same.iter()).fold(0_u64, |sum, &(_, count)| sum.saturating_add(count));
        let more = by_slice.peek().map_or(0, |_| MORE_CELLS);
        let follows = if count == 1 { 0 } else { COUNT_FOLLOWS };
        let position = positions[same[0].0.slice.index()];
        out.number(u64::from(position - previous) << FLAG_BITS | more | follows);
        if count != 1 {
            out.number(count);
        }
        previous = position;
    }
}

/// What the section's indexes stand for in the profile.
pub struct TimelineReader {
    /// Whether a later release has added labels, which are left out.
    pub has_unknown_keys: bool,
    slices: Vec<SliceId>,
    labels: Vec<LabelsId>,
    /// Working space.
    cells: Vec<(Stamp, u64)>,
}

impl TimelineReader {
    /// Reads the slices and the labels into `profile`.
    pub fn new(input: &mut Reader, version: u32, profile: &mut Profile) -> Result<Self, Defect> {
        let mut slices = vec![profile.add_slice(None)];
        input.list(|input| {
            let (origin, mut start) = (input.number()?, 0_u64);
            input.list(|input| {
                start = start.saturating_add(input.number()?);
                let slice = slice(origin, start, input.narrow()?).ok_or(OUT_OF_RANGE)?;
                slices.push(profile.add_slice(Some(slice)));
                Ok(())
            })
        })?;

        let (mut texts, mut labels) = (Vec::<Arc<str>>::new(), Vec::new());
        input.list(|input| input.text().map(|text| texts.push(text.into())))?;
        let mut has_unknown_keys = false;
        input.list(|input| {
            let set = match version {
                1 => version_1::labels(input, &texts)?,
                _ => read_labels(input, &texts, &mut has_unknown_keys)?,
            };
            labels.push(profile.add_labels(&set));
            Ok(())
        })?;
        Ok(Self {
            has_unknown_keys,
            slices,
            labels,
            cells: Vec::new(),
        })
    }

    pub fn labels(&self, index: u64) -> Result<LabelsId, Defect> {
        entry(&self.labels, index)
    }

    pub fn slice(&self, position: u64) -> Result<SliceId, Defect> {
        entry(&self.slices, position)
    }

    /// Reads the cells of one stack.
    pub fn cells(
        &mut self,
        input: &mut Reader,
        labels: LabelsId,
    ) -> Result<impl Iterator<Item = (Stamp, u64)> + use<'_>, Defect> {
        let mut position = 0_u64;
        loop {
            let number = input.number()?;
            position = position.saturating_add(number >> FLAG_BITS);
            let slice = self.slice(position)?;
            let count = match number & COUNT_FOLLOWS {
                0 => 1,
                _ => input.number()?,
            };
            self.cells.push((Stamp { slice, labels }, count));
            if number & MORE_CELLS == 0 {
                return Ok(self.cells.drain(..));
            }
        }
    }
}

/// The slice at `start` times the narrowest width, whose width was doubled `doublings` times.
fn slice(origin: u64, start: u64, doublings: u32) -> Option<Slice> {
    let start = start.checked_mul(Slice::NARROWEST)?;
    let width = 2_u64
        .checked_pow(doublings)?
        .checked_mul(Slice::NARROWEST)?;
    origin.checked_add(start)?.checked_add(width)?;
    start.is_multiple_of(width).then_some(Slice {
        origin,
        start,
        width,
    })
}

fn read_labels(
    input: &mut Reader,
    texts: &[Arc<str>],
    has_unknown_keys: &mut bool,
) -> Result<Labels, Defect> {
    let text = |input: &mut Reader| texts.get(input.narrow::<usize>()?).ok_or(OUT_OF_RANGE);
    let mut pairs = Vec::new();
    input.list(|input| {
        match (LabelKey::named(text(input)?), text(input)?) {
            (Some(key), value) => pairs.push((key, value.clone())),
            (None, _) => *has_unknown_keys = true,
        }
        Ok(())
    })?;
    Ok(Labels::from_iter(pairs))
}
