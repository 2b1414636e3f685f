//! POWER, whose instructions are words, some of them with a word as a prefix.

use super::{Flow, Instruction, target};

const PREFIX: u32 = 1;
/// The bits of a branch that make it independent of any condition.
const ALWAYS: u32 = 0x14 << 21;

pub(super) fn decode(words: impl Iterator<Item = (u64, u32)>) -> Vec<Instruction> {
    // A word of zeros begins the traceback table, which a function's size includes.
    let words = Vec::from_iter(words.take_while(|&(_, word)| word != 0));
    // Callers in the same image skip two instructions, of which the second is `addi r2, r2, N` or
    // `add r2, r2, r12`.
    let sets_table = |&(_, word): &(u64, u32)| word >> 16 == 0x3842 || word == 0x7c42_6214;
    let skipped = if words.get(1).is_some_and(sets_table) {
        2
    } else {
        0
    };
    let mut words = words.into_iter().skip(skipped);
    let mut instructions = Vec::new();
    while let Some((offset, word)) = words.next() {
        let links = word & 1 == 1;
        let flow = match (word >> 26, word >> 1 & 0x3ff) {
            (PREFIX, _) => {
                words.next();
                Flow::Delicate
            }
            // b, bc, bclr and bcctr
            (18, _) if links => Flow::Call(target(offset, word >> 2, 24, 4)),
            (16, _) if links => Flow::Call(target(offset, word >> 2, 14, 4)),
            (19, 16 | 528) if links => Flow::IndirectCall,
            (18, _) => Flow::Jump(target(offset, word >> 2, 24, 4)),
            (16, _) => Flow::Jump(target(offset, word >> 2, 14, 4)),
            (19, 16) if word & ALWAYS == ALWAYS => Flow::Return,
            (19, 16) => Flow::UnsureReturn,
            (19, 528) => Flow::IndirectJump,
            _ => Flow::Next,
        };
        instructions.push(Instruction { offset, flow });
    }
    instructions
}
