//! How often each line of one binary ran, in proportion, as a compiler wants to know it.
//!
//! A timer's samples measure time, and gather behind slow instructions. All instructions of a basic
//! block run equally often, so each gets the block's average. A line has the largest count among its
//! instructions, apart for each chain of inlined calls that leads to it.

mod blocks;
mod body;

use std::collections::BTreeMap;
use std::sync::Arc;

use instructions::Flow;
use profile::{ImageId, Offset};
use symbols::{ImageSymbols, SourcePosition};

use super::SymbolRow;
use crate::{FunctionId, HashMap, NamedCode};
use blocks::{CountedFunction, CountedInstruction};

pub use body::{BodyCounts, BodyPlace, LineCount};

/// What one sample counts as. Compilers take whole numbers, and most averages are below one sample.
const SAMPLE_WEIGHT: u64 = 100;
/// No compiler inlines more deeply, and the counts are nested by recursion.
const DEEPEST_INLINING: usize = 500;

/// The counts of the sampled functions of one build.
#[derive(Default)]
pub struct Executions {
    /// The functions by the names that the compiler had for them.
    pub functions: BTreeMap<Arc<str>, BodyCounts>,
    /// The samples that the counts were made from. The others lie in code without lines.
    pub placed_samples: u64,
}

impl Executions {
    /// Counts `rows`, which need their details and lie in `image`.
    pub fn new(code: &NamedCode, image: ImageId, rows: &[&SymbolRow]) -> Self {
        let counted = rows.iter().filter_map(|row| CountedFunction::new(row));
        let counted = Vec::from_iter(counted);
        let mut executions = Self::default();
        let Some(first) = counted.first() else {
            return executions;
        };
        let mut callees = Callees {
            symbols: first.function.symbols(),
            names: HashMap::default(),
            by_stacks: calls_by_stacks(code, image, &counted),
        };
        for function in &counted {
            for instruction in &function.instructions {
                let positions = callees.symbols.positions_at(instruction.bytes.start);
                let Some(outermost) = positions.last().filter(|_| are_usable(&positions)) else {
                    continue;
                };
                let called = callees.of(function, &outermost.function, instruction);
                let body = executions.functions.entry(outermost.function.clone());
                let body = body.or_default();
                body.entries = body.entries.max(function.entries());
                body.add(&positions, instruction, called);
                let placed = &mut executions.placed_samples;
                *placed = placed.saturating_add(instruction.samples);
            }
        }
        executions
    }
}

/// Whether a compiler can find these positions again, by names and by distances from first lines.
fn are_usable(positions: &[SourcePosition]) -> bool {
    positions.len() <= DEEPEST_INLINING
        && positions.last().is_some_and(|outer| outer.first_line > 0)
        && positions.iter().all(|at| is_symbol(&at.function))
}

/// Whether `name` is like the symbols that compilers make. Others would break a profile's syntax.
fn is_symbol(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || "_$.".contains(c))
        && !name.contains(|c: char| c.is_whitespace() || c.is_control())
}

/// How often a caller's frame called a function, by that frame and the function's start.
type CallsByStacks = BTreeMap<(Offset, Offset), u64>;

/// Divides each function's entries among its callers, as its own samples are divided.
fn calls_by_stacks(code: &NamedCode, image: ImageId, all: &[CountedFunction]) -> CallsByStacks {
    let stacks = &code.selection.profile.stacks;
    let mut samples = HashMap::<(Offset, FunctionId), u64>::default();
    for (sample, callee) in code.samples_of(&code.selection.whole) {
        let caller = stacks.frames(sample.stack).nth(1);
        if let Some(caller) = caller.filter(|caller| caller.image == image) {
            let sum = samples.entry((caller.offset, callee.id)).or_default();
            *sum = sum.saturating_add(sample.count);
        }
    }
    let by_id = HashMap::from_iter(all.iter().map(|counted| (counted.function.id, counted)));
    let calls = samples.into_iter().filter_map(|((caller, id), samples)| {
        let callee = by_id.get(&id)?;
        let calls = callee.entries() as f64 * crate::share(samples, callee.samples);
        Some(((caller, callee.function.symbol.start), calls.round() as u64))
    });
    calls.collect()
}

/// Finds what instructions call.
struct Callees<'a> {
    symbols: &'a ImageSymbols,
    /// The name of the function at each target so far.
    names: HashMap<Offset, Option<Arc<str>>>,
    by_stacks: CallsByStacks,
}

impl Callees<'_> {
    /// The functions that `instruction` calls, each with its count. It lies in `function`, which the
    /// compiler knows as `caller`.
    fn of(
        &mut self,
        function: &CountedFunction,
        caller: &str,
        instruction: &CountedInstruction,
    ) -> Vec<(Arc<str>, u64)> {
        let targets = match instruction.flow {
            Flow::Call(target) | Flow::Jump(target) if !function.continues_at(Offset(target)) => {
                vec![(Offset(target), instruction.count)]
            }
            Flow::IndirectCall => {
                let bytes = &instruction.bytes;
                let seen = (self.by_stacks).range((bytes.start, Offset(0))..(bytes.end, Offset(0)));
                Vec::from_iter(seen.map(|(&(_, callee), &calls)| (callee, calls)))
            }
            _ => return Vec::new(),
        };
        let is_jump = matches!(instruction.flow, Flow::Jump(_));
        let named = targets.into_iter().filter(|&(_, calls)| calls > 0);
        let named = named.filter_map(|(target, calls)| Some((self.name_at(target)?, calls)));
        // A jump is a tail call, unless it leads to another part of the same function.
        Vec::from_iter(named.filter(|(name, _)| !is_jump || **name != *caller))
    }

    fn name_at(&mut self, target: Offset) -> Option<Arc<str>> {
        let find = || {
            let described = self.symbols.positions_at(target).pop();
            let described = described.filter(|outermost| outermost.first_line > 0);
            let name = described.map(|outermost| outermost.function).or_else(|| {
                let symbol = self.symbols.symbol_at(target)?;
                // Big-endian POWER has a dot before the name of a function's code.
                let name = symbol.name.trim_start_matches('.').trim_end_matches("@plt");
                (!self.symbols.is_unnamed(&symbol)).then(|| name.into())
            });
            name.filter(|name| is_symbol(name))
        };
        self.names.entry(target).or_insert_with(find).clone()
    }
}
