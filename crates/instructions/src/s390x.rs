//! z/Architecture, where the first two bits of an instruction give its length.

use super::{Flow, Instruction, target};

pub(super) fn decode(mut code: &[u8], mut offset: u64) -> Vec<Instruction> {
    let (mut instructions, mut previous) = (Vec::new(), &[][..]);
    while let [first, ..] = code {
        let length = [2, 4, 4, 6][usize::from(first >> 6)];
        let Some((bytes, rest)) = code.split_at_checked(length) else {
            let flow = Flow::Invalid;
            instructions.push(Instruction { offset, flow });
            break;
        };
        let flow = flow(bytes, previous, offset);
        instructions.push(Instruction { offset, flow });
        (code, previous, offset) = (rest, bytes, offset.wrapping_add(length as u64));
    }
    instructions
}

fn flow(bytes: &[u8], previous: &[u8], offset: u64) -> Flow {
    let near = |high, low| target(offset, u16::from_be_bytes([high, low]).into(), 16, 2);
    let far = |field| target(offset, u32::from_be_bytes(field), 32, 2);
    let short = |high, low| Flow::Jump(near(high, low));
    // Most branches have a mask of conditions, and then a register or more of their code.
    let (mask, low_half) = (bytes[1] >> 4, bytes[1] & 0xf);
    match *bytes {
        // br %r14, and GCC's br %r4 after the lmg that has restored %r14 and %r15
        [0x07, 0xfe] => Flow::Return,
        [0x07, 0xf4] if matches!(previous, [0xeb, .., 0x04]) => Flow::Return,
        // bcr
        [0x07, _] if mask == 0 || low_half == 0 => Flow::Next,
        [0x07, _] if low_half == 14 => Flow::UnsureReturn,
        [0x07, _] => Flow::IndirectJump,
        // bc and bic
        [0x47, ..] | [0xe3, .., 0x47] if mask != 0 => Flow::IndirectJump,
        // basr, bras and brasl
        [0x0d, _] => Flow::IndirectCall,
        [0xa7, _, high, low] if low_half == 5 => Flow::Call(near(high, low)),
        [0xc0, _, a, b, c, d] if low_half == 5 => Flow::Call(far([a, b, c, d])),
        // A trap is a jump into its own second half.
        [0xa7, _, 0x00, 0x01] if low_half == 4 => Flow::Next,
        // brc and brcl
        [0xa7, _, high, low] if low_half == 4 && mask != 0 => short(high, low),
        [0xc0, _, a, b, c, d] if low_half == 4 && mask != 0 => Flow::Jump(far([a, b, c, d])),
        // Those that count or compare, and then branch by a distance
        [0xa7, _, high, low] if low_half == 6 || low_half == 7 => short(high, low),
        [0x84 | 0x85, _, high, low]
        | [
            0xec,
            _,
            high,
            low,
            _,
            0x44 | 0x45 | 0x64 | 0x65 | 0x76 | 0x77 | 0x7c..=0x7f,
        ] => short(high, low),
        // Those that compare, and then branch to a register
        [0xec, .., 0xe4 | 0xe5 | 0xf6 | 0xf7 | 0xfc..=0xff] => Flow::UnsureReturn,
        _ => Flow::Next,
    }
}
