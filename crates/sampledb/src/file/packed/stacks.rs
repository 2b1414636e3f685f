//! The tree of stacks, packed: depth first, each stack with its number of callees and its counts.

use profile::{Frame, Profile, StackId};

use super::cells::{PartReader, PartWriter};
use super::columns::{Column, ColumnReaders, ColumnWriters};
use super::frames::{FrameNumber, FrameReader, FrameWriter};
use crate::file::decode::{Block, Sections};
use crate::file::defect::Defect;

const EMPTY_STACKS: [StackId; 2] = [StackId::ROOT, StackId::CUT];

pub fn write(out: &mut ColumnWriters, profile: &Profile, regions: &[Frame]) {
    let callees = Callees::new(profile);
    let (mut frames, parts) = (FrameWriter::new(regions), PartWriter::new(out, profile));
    for empty in EMPTY_STACKS {
        out[Column::Shapes].number(callees.of(empty).len() as u64);
        let mut open = vec![(FrameNumber::NONE, callees.of(empty).iter())];
        while let Some((caller, rest)) = open.last_mut() {
            let Some(&(frame, stack)) = rest.next() else {
                open.pop();
                continue;
            };
            let number = frames.write(out, *caller, frame);
            let has_counts = parts.write(out, stack);
            out[Column::Shapes].number(2 * callees.of(stack).len() as u64 + u64::from(has_counts));
            open.push((number, callees.of(stack).iter()));
        }
    }
}

pub fn read(
    input: &mut ColumnReaders,
    block: &mut Block,
    regions: Vec<Frame>,
    options: &mut Sections,
) -> Result<(), Defect> {
    let (mut frames, parts) = (
        FrameReader::new(regions),
        PartReader::new(input, block, options)?,
    );
    for empty in EMPTY_STACKS {
        let mut open = vec![(empty, FrameNumber::NONE, input[Column::Shapes].number()?)];
        while let Some(&mut (callers, caller, ref mut rest)) = open.last_mut() {
            if *rest == 0 {
                open.pop();
                continue;
            }
            *rest -= 1;
            let (number, frame) = frames.read(input, caller)?;
            let stack = block.add_stack(callers, frame)?;
            let shape = input[Column::Shapes].number()?;
            if shape % 2 == 1 {
                parts.read(input, &mut block.profile, stack)?;
            }
            open.push((stack, number, shape / 2));
        }
    }
    Ok(())
}

/// For each stack, the stacks that have one more frame, in the order of those frames.
struct Callees {
    all: Vec<(Frame, StackId)>,
    /// Where each stack's callees begin in `all`, and then where the last stack's end.
    starts: Vec<u32>,
}

impl Callees {
    fn new(profile: &Profile) -> Self {
        let stacks = &profile.stacks;
        let mut starts = vec![0_u32; stacks.id_count() + 1];
        stacks
            .iter()
            .for_each(|(_, callers, _)| starts[callers.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut all = Vec::from_iter(stacks.iter().map(|(stack, _, frame)| (frame, stack)));
        for (stack, callers, frame) in stacks.iter() {
            starts[callers.index()] -= 1;
            all[starts[callers.index()] as usize] = (frame, stack);
        }
        for ends in starts.windows(2) {
            all[ends[0] as usize..ends[1] as usize].sort_unstable();
        }
        Self { all, starts }
    }

    fn of(&self, stack: StackId) -> &[(Frame, StackId)] {
        &self.all[self.starts[stack.index()] as usize..self.starts[stack.index() + 1] as usize]
    }
}
