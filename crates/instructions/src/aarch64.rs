//! AArch64, whose instructions are words.

use super::{Flow, Instruction, target, words};

const RET: u32 = 0xd65f_03c0;

pub(super) fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let decode = |(offset, word): (u64, u32)| {
        let is = |mask: u32, bits: u32| word & mask == bits;
        let flow = match word {
            RET => Flow::Return,
            // b and bl
            _ if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(target(offset, word, 26, 4)),
            _ if is(0xfc00_0000, 0x9400_0000) => Flow::Call(target(offset, word, 26, 4)),
            // b.cond, and cbz with cbnz
            _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
                Flow::Jump(target(offset, word >> 5, 19, 4))
            }
            // tbz and tbnz
            _ if is(0x7e00_0000, 0x3600_0000) => Flow::Jump(target(offset, word >> 5, 14, 4)),
            // br, blr and ret, each also with pointer authentication
            _ if is(0xfeff_0000, 0xd61f_0000) => Flow::IndirectJump,
            _ if is(0xfeff_0000, 0xd63f_0000) => Flow::IndirectCall,
            _ if is(0xffff_0000, 0xd65f_0000) => Flow::UnsureReturn,
            // bti, which older kernels refuse, and exclusive loads and stores
            _ if is(0xffff_ff3f, 0xd503_241f) || is(0x3f00_0000, 0x0800_0000) => Flow::Delicate,
            _ => Flow::Next,
        };
        Instruction { offset, flow }
    };
    words(code, start, u32::from_le_bytes).map(decode).collect()
}
