//! A function's instructions, each with the average samples of its basic block.

use std::ops::Range;

use instructions::Flow;
use profile::Offset;

use super::SAMPLE_WEIGHT;
use crate::view::SymbolRow;
use crate::{HashSet, ResolvedFunction};

pub(super) struct CountedFunction<'a> {
    pub function: &'a ResolvedFunction<'a>,
    pub samples: u64,
    /// The instructions in ascending order. There is at least one.
    pub instructions: Vec<CountedInstruction>,
}

pub(super) struct CountedInstruction {
    pub bytes: Range<Offset>,
    pub flow: Flow,
    pub samples: u64,
    /// How often the instruction ran, in proportion.
    pub count: u64,
}

impl<'a> CountedFunction<'a> {
    /// `None` if the code of `row` cannot be decoded.
    pub fn new(row: &SymbolRow<'a>) -> Option<Self> {
        let (symbol, symbols) = (&row.function.symbol, row.function.symbols());
        let set = symbols.binary()?.instruction_set()?;
        let decoded = set.decode(&symbols.bytes(symbol)?, symbol.start.0);
        let ends = decoded.iter().skip(1).map(|next| Offset(next.offset));
        let mut details = row.details.iter().peekable();
        let instructions = (decoded.iter().zip(ends.chain([symbol.end])))
            .filter(|(decoded, _)| decoded.flow != Flow::Invalid)
            .map(|(decoded, end)| {
                let within = std::iter::from_fn(|| details.next_if(|detail| detail.offset < end));
                CountedInstruction {
                    bytes: Offset(decoded.offset)..end,
                    flow: decoded.flow,
                    samples: sum(within.map(|detail| detail.counts.get(0))),
                    count: 0,
                }
            });
        let mut instructions = Vec::from_iter(instructions);
        average_by_block(&mut instructions);
        (!instructions.is_empty()).then(|| Self {
            function: row.function,
            samples: row.counts.get(0),
            instructions,
        })
    }

    /// How often the function was entered, in proportion.
    pub fn entries(&self) -> u64 {
        self.instructions[0].count
    }

    /// Whether `target` lies in the function, past its entry.
    pub fn continues_at(&self, target: Offset) -> bool {
        (self.instructions[0].bytes.end..self.function.symbol.end).contains(&target)
    }
}

/// A call does not end a block, since nearly every call returns, and a longer block averages better.
fn average_by_block(instructions: &mut [CountedInstruction]) {
    let targets = HashSet::from_iter(instructions.iter().filter_map(|at| match at.flow {
        Flow::Jump(target) => Some(Offset(target)),
        _ => None,
    }));
    let blocks = instructions.chunk_by_mut(|at, next| {
        use Flow::{Call, Delicate, IndirectCall, Next};
        matches!(at.flow, Next | Delicate | Call(_) | IndirectCall)
            && !targets.contains(&next.bytes.start)
    });
    for block in blocks {
        let weight = sum(block.iter().map(|at| at.samples)).saturating_mul(SAMPLE_WEIGHT);
        let count = weight.div_ceil(block.len() as u64);
        block.iter_mut().for_each(|at| at.count = count);
    }
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}
