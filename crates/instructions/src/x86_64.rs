//! x86-64, whose instructions have any length up to 15 bytes.

use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

use super::{Flow, Instruction};

/// The first bytes of VEX, EVEX and XOP. Most kernels take such an instruction for another one, and
/// emulate that.
const VECTOR_PREFIXES: [u8; 4] = [0xc4, 0xc5, 0x62, 0x8f];

pub(super) fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let mut decoder = Decoder::with_ip(64, code, start, DecoderOptions::NONE);
    let mut instructions = Vec::new();
    while decoder.can_decode() {
        let first_byte = code[decoder.position()];
        let decoded = decoder.decode();
        let is_delicate = decoded.has_lock_prefix()
            || VECTOR_PREFIXES.contains(&first_byte)
            || ![Register::None, Register::FS, Register::GS].contains(&decoded.segment_prefix());
        let is_direct = decoded.op0_kind() == OpKind::NearBranch64;
        let flow = match decoded.mnemonic() {
            Mnemonic::INVALID => Flow::Invalid,
            Mnemonic::Call if is_direct => Flow::Call(decoded.near_branch64()),
            Mnemonic::Call => Flow::IndirectCall,
            Mnemonic::Ret if is_delicate => Flow::UnsureReturn,
            Mnemonic::Ret => Flow::Return,
            _ if is_direct => Flow::Jump(decoded.near_branch64()),
            Mnemonic::Jmp => Flow::IndirectJump,
            Mnemonic::Int3 | Mnemonic::Hlt | Mnemonic::Ud2 => Flow::Delicate,
            _ if is_delicate => Flow::Delicate,
            _ => Flow::Next,
        };
        let offset = decoded.ip();
        instructions.push(Instruction { offset, flow });
        if flow == Flow::Invalid {
            break;
        }
        // glibc jumps over a lock prefix while a process has one thread.
        if decoded.has_lock_prefix() {
            let offset = offset.wrapping_add(1);
            instructions.push(Instruction { offset, flow });
        }
    }
    instructions
}
