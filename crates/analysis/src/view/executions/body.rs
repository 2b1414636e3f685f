//! The counts of a function's lines, filed as LLVM looks them up.

use std::collections::BTreeMap;
use std::sync::Arc;

use symbols::SourcePosition;

use super::SAMPLE_WEIGHT;
use super::blocks::CountedInstruction;

/// The counts of a function, or of one inlined copy of it.
#[derive(Default)]
pub struct BodyCounts {
    /// The weight of all its samples, with those of its inlined calls.
    pub total: u64,
    /// How often it was called. An inlined copy has 0.
    pub entries: u64,
    pub lines: BTreeMap<BodyPlace, LineCount>,
    /// The inlined calls, by their places and their callees.
    pub inlined: BTreeMap<(BodyPlace, Arc<str>), BodyCounts>,
}

/// A place in a function, which edits outside the function do not move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BodyPlace {
    /// The distance from the function's first line. LLVM lets it wrap for a line before that one.
    pub line: u16,
    /// Which of the line's basic blocks is meant.
    pub discriminator: u32,
}

#[derive(Default)]
pub struct LineCount {
    pub count: u64,
    /// How often each function was called from here.
    pub callees: BTreeMap<Arc<str>, u64>,
}

impl BodyCounts {
    /// Adds an instruction that has these `positions`, innermost first.
    pub(super) fn add(
        &mut self,
        positions: &[SourcePosition],
        instruction: &CountedInstruction,
        callees: Vec<(Arc<str>, u64)>,
    ) {
        let weight = instruction.samples.saturating_mul(SAMPLE_WEIGHT);
        self.total = self.total.saturating_add(weight);
        match positions {
            [.., callee, caller] => {
                let call = (BodyPlace::of(caller), callee.function.clone());
                let inner = &positions[..positions.len() - 1];
                (self.inlined.entry(call).or_default()).add(inner, instruction, callees);
            }
            // Code that was merged from several lines has the line 0, and tells of none of them.
            [own] if own.line() > 0 => {
                let (_, copies) = split_discriminator(own.discriminator);
                let raise =
                    |count: &mut u64, to: u64| *count = to.saturating_mul(copies).max(*count);
                let line = self.lines.entry(BodyPlace::of(own)).or_default();
                raise(&mut line.count, instruction.count);
                for (callee, calls) in callees {
                    raise(line.callees.entry(callee).or_default(), calls);
                }
            }
            _ => {}
        }
    }
}

impl BodyPlace {
    fn of(position: &SourcePosition) -> Self {
        Self {
            line: position.line().wrapping_sub(position.first_line) as u16,
            discriminator: split_discriminator(position.discriminator).0,
        }
    }
}

/// The number of a line's basic block, and how many rounds of its loop one pass of the code does,
/// after unrolling and vectorising. LLVM packs both into DWARF's discriminator, from its lowest bit.
fn split_discriminator(packed: u32) -> (u32, u64) {
    // A number takes 1 bit if it is 0, 7 bits if it is below 32, and else 14.
    let first = |bits: u32| match (bits & 1, bits & 0x40) {
        (1, _) => (0, bits >> 1),
        (_, 0) => (bits >> 1 & 0x1f, bits >> 7),
        _ => (bits >> 1 & 0x1f | bits >> 2 & 0xfe0, bits >> 14),
    };
    let (block, rest) = first(packed);
    (block, first(rest).0.max(1).into())
}

#[cfg(test)]
mod tests {
    use super::split_discriminator;

    #[test]
    fn discriminators_hold_a_block_and_its_copies() {
        let packed = [0, 2, 62, 0xc0, 0x3ffe, 0x11, 0x404, 0x181, 0x2_00c2];
        let expected = [
            (0, 1),
            (1, 1),
            (31, 1),
            (32, 1),
            (4095, 1),
            (0, 4),
            (2, 4),
            (0, 32),
            (33, 4),
        ];
        assert_eq!(packed.map(split_discriminator), expected);
    }
}
