//! The counts of each stack, packed. A count is stored as its parts: its cells, and whatever it has
//! beyond those. Each part has an owner, which is a context and, for a cell, its labels.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use profile::{Context, LabelsId, Profile, StackId, Stamp};

use super::columns::{Column, ColumnReaders, ColumnWriters, SLICES};
use crate::file::decode::{Block, Sections};
use crate::file::defect::Defect;
use crate::file::encode;
use crate::file::timeline::{self, TimelineReader};
use crate::file::wire::OUT_OF_RANGE;

struct Part {
    stack: StackId,
    owner: u32,
    /// The position of a cell's slice, less that of its owner's first slice.
    slice: Option<u32>,
    count: u64,
}

pub struct PartWriter {
    /// In the order of their stacks, owners and slices.
    parts: Vec<Part>,
    /// The position of each stack's first part.
    firsts: Vec<u32>,
}

impl PartWriter {
    /// Writes the slices, the labels and the owners.
    pub fn new(out: &mut ColumnWriters, profile: &Profile) -> Self {
        let positions = timeline::write_stamps(&mut out[Column::Timeline], profile);
        // Each owner has the position of its first slice.
        let mut owners = IndexMap::<(Context, Option<LabelsId>), u32, RandomState>::default();
        let mut parts = Vec::new();
        let mut add = |owner, stack, slice: Option<u32>, count| {
            let entry = owners.entry(owner);
            let (owner, position) = (entry.index() as u32, slice.unwrap_or(0));
            let first = entry.or_insert(position);
            *first = position.min(*first);
            parts.push(Part {
                stack,
                owner,
                slice,
                count,
            });
        };
        let mut in_cells = HashMap::<_, u64>::default();
        for profile::Cell { sample, stamp } in profile.cells() {
            let owner = (sample.context, Some(stamp.labels));
            add(
                owner,
                sample.stack,
                Some(positions[stamp.slice.index()]),
                sample.count,
            );
            let sum = in_cells.entry((sample.context, sample.stack)).or_default();
            *sum = sum.saturating_add(sample.count);
        }
        for sample in profile.samples() {
            let sum = in_cells.get(&(sample.context, sample.stack));
            if sum.is_none_or(|&sum| sum < sample.count) {
                let rest = sample.count - sum.unwrap_or(&0);
                add((sample.context, None), sample.stack, None, rest);
            }
        }
        out[Column::OwnerList].list(&owners, |out, (&(context, labels), &first)| {
            encode::context(out, context);
            out.optional(labels.map(|labels| labels.index() as u32));
            out.number(first);
        });

        let key = |part: &Part| (part.stack, part.owner, part.slice);
        parts.sort_unstable_by_key(key);
        parts.dedup_by(|next, kept| {
            let is_same = key(next) == key(kept);
            kept.count = kept
                .count
                .saturating_add(if is_same { next.count } else { 0 });
            is_same
        });
        let mut firsts = vec![parts.len() as u32; profile.stacks.id_count()];
        for (position, part) in parts.iter_mut().enumerate().rev() {
            part.slice = part.slice.map(|slice| slice - owners[part.owner as usize]);
            firsts[part.stack.index()] = position as u32;
        }
        Self { parts, firsts }
    }

    /// Returns whether `stack` has any counts.
    pub fn write(&self, out: &mut ColumnWriters, stack: StackId) -> bool {
        let from_first = &self.parts[self.firsts[stack.index()] as usize..];
        let Some(parts) = from_first.chunk_by(|a, b| a.stack == b.stack).next() else {
            return false;
        };
        out[Column::MoreParts].number(parts.len() as u64 - 1);
        for of_owner in parts.chunk_by(|a, b| a.owner == b.owner) {
            let mut previous = 0;
            for part in of_owner {
                out[Column::Owners].number(part.owner);
                out[Column::Counts].number(part.count);
                if let Some(slice) = part.slice {
                    out.split(SLICES, (slice - previous).into());
                    previous = slice;
                }
            }
        }
        true
    }
}

#[derive(Clone, Copy)]
struct Owner {
    context: Context,
    /// `None` for parts that are no cells, and for all if the timeline is skipped.
    labels: Option<LabelsId>,
    first_slice: u64,
}

pub struct PartReader {
    timeline: Option<TimelineReader>,
    owners: Vec<Owner>,
}

impl PartReader {
    pub fn new(
        input: &mut ColumnReaders,
        block: &mut Block,
        options: &mut Sections,
    ) -> Result<Self, Defect> {
        let timeline = match options.skips_timeline {
            true => None,
            false => Some(block.stamps(&mut input[Column::Timeline], options)?),
        };
        let mut owners = Vec::new();
        input[Column::OwnerList].list(|input| {
            let context = block.context(input)?;
            let labels = timeline.as_ref().zip(input.optional()?);
            let labels = labels.map(|(timeline, index)| timeline.labels(index.into()));
            owners.push(Owner {
                context,
                labels: labels.transpose()?,
                first_slice: input.number()?,
            });
            Ok(())
        })?;
        Ok(Self { timeline, owners })
    }

    /// Reads the parts of `stack`, which has at least one.
    pub fn read(
        &self,
        input: &mut ColumnReaders,
        profile: &mut Profile,
        stack: StackId,
    ) -> Result<(), Defect> {
        let (mut last_owner, mut position) = (None, 0_u64);
        for _ in 0..=input[Column::MoreParts].number()? {
            let index = input[Column::Owners].narrow::<usize>()?;
            let Some(&owner) = self.owners.get(index) else {
                return Err(OUT_OF_RANGE);
            };
            let count = input[Column::Counts].number()?;
            profile.add_samples(owner.context, stack, count);
            if let Some((timeline, labels)) = self.timeline.as_ref().zip(owner.labels) {
                if last_owner.replace(index) != Some(index) {
                    position = owner.first_slice;
                }
                position = position.saturating_add(input.split(SLICES)?);
                let slice = timeline.slice(position)?;
                profile.divide_count(owner.context, stack, [(Stamp { slice, labels }, count)]);
            }
        }
        Ok(())
    }
}
