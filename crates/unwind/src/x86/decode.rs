//! What an x86-64 instruction does to the stack and to the flow of control.

use iced_x86::{Code, Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// Adds this many bytes to the stack pointer.
    Moves(i64),
    PushesFramePointer,
    PopsFramePointer,
    /// Sets the frame pointer from the stack pointer.
    Links,
    /// Sets the stack pointer from the frame pointer, or the frame pointer from its record.
    Unlinks,
    /// Sets the stack pointer to a value that the code does not show.
    LosesStack,
    Calls,
    Returns,
    /// Jumps this far from the end of the instruction.
    Jumps(i64),
    MayJump(i64),
    JumpsToPointer,
    /// A jump through a table, or an instruction that traps.
    Stops,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Decoded {
    pub len: u64,
    pub effect: Effect,
}

/// The instruction that `bytes` begin with, if it is a valid one. The first call builds the
/// decoder's tables.
pub(super) fn decode(bytes: &[u8]) -> Option<Decoded> {
    let instruction = Decoder::new(64, bytes, DecoderOptions::NONE).decode();
    (!instruction.is_invalid()).then(|| Decoded {
        len: instruction.len() as u64,
        effect: effect_of(&instruction),
    })
}

fn effect_of(instruction: &Instruction) -> Effect {
    use Mnemonic::*;
    use Operand::{At, Constant, FramePointer, Indexed, Relative, StackPointer};

    let [first, second] = [0, 1].map(|position| Operand::of(instruction, position));
    match (instruction.mnemonic(), first, second) {
        (Cmp | Test | Bt, ..) => Effect::None,
        _ if is_far_branch(instruction.code()) => Effect::Stops,
        (Call, ..) => Effect::Calls,
        (Ret, ..) => Effect::Returns,
        (Jmp, Relative(distance), _) => Effect::Jumps(distance),
        (Jmp, Indexed, _) => Effect::Stops,
        (Jmp, ..) => Effect::JumpsToPointer,
        (_, Relative(distance), _) => Effect::MayJump(distance),
        (Int3 | Ud0 | Ud1 | Ud2 | Hlt | Retf | Iret | Iretd | Iretq, ..) => Effect::Stops,

        (Push, FramePointer, _) => Effect::PushesFramePointer,
        (Pop, FramePointer, _) => Effect::PopsFramePointer,
        (Push | Pushfq, ..) => Effect::Moves(-8),
        (Add, StackPointer, Constant(bytes)) | (Lea, StackPointer, At(Register::RSP, bytes)) => {
            Effect::Moves(bytes)
        }
        (Sub, StackPointer, Constant(bytes)) => Effect::Moves(-bytes),
        (Mov, FramePointer, StackPointer) => Effect::Links,
        (Leave, ..)
        | (Mov, StackPointer, FramePointer)
        | (Mov, FramePointer, At(Register::RBP, 0))
        | (Lea, StackPointer, At(Register::RBP, _)) => Effect::Unlinks,
        (Enter, ..) | (_, StackPointer, _) | (Xchg, _, StackPointer) => Effect::LosesStack,
        (Pop | Popfq, ..) => Effect::Moves(8),
        _ => Effect::None,
    }
}

/// No compiler emits these, so the bytes are probably data.
fn is_far_branch(code: Code) -> bool {
    use Code::{Call_m1616, Call_m1632, Call_m1664, Jmp_m1616, Jmp_m1632, Jmp_m1664};
    matches!(
        code,
        Call_m1616 | Call_m1632 | Call_m1664 | Jmp_m1616 | Jmp_m1632 | Jmp_m1664
    )
}

/// An instruction's operand, as far as it bears on the stack or on the flow of control.
#[derive(Clone, Copy)]
enum Operand {
    StackPointer,
    FramePointer,
    Constant(i64),
    /// The target of a branch, this far from the end of the instruction.
    Relative(i64),
    /// The memory at a register plus a constant.
    At(Register, i64),
    /// An element of a table in memory.
    Indexed,
    Other,
}

impl Operand {
    fn of(instruction: &Instruction, position: u32) -> Self {
        match instruction.op_kind(position) {
            OpKind::Register => match instruction.op_register(position) {
                Register::RSP | Register::ESP => Self::StackPointer,
                Register::RBP => Self::FramePointer,
                _ => Self::Other,
            },
            OpKind::Immediate8to64 | OpKind::Immediate32to64 => {
                Self::Constant(instruction.immediate(position).cast_signed())
            }
            OpKind::NearBranch64 => {
                let distance = instruction
                    .near_branch64()
                    .wrapping_sub(instruction.next_ip());
                Self::Relative(distance.cast_signed())
            }
            OpKind::Memory if instruction.memory_index() != Register::None => Self::Indexed,
            OpKind::Memory => Self::At(
                instruction.memory_base(),
                instruction.memory_displacement64().cast_signed(),
            ),
            _ => Self::Other,
        }
    }
}

/// The instruction before a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallSite {
    /// A call of the function that is this far from the return address.
    Direct(i64),
    Indirect,
    NoCall,
}

/// Reads the bytes `before` a return address. Calls have the same lengths in 32-bit code.
pub(crate) fn call_site(before: [u8; 7]) -> CallSite {
    const DIRECT: u8 = 0xe8;
    const INDIRECT: u8 = 0xff;
    let is_indirect_call = |bytes: &[u8]| {
        let call = Decoded {
            len: bytes.len() as u64,
            effect: Effect::Calls,
        };
        bytes[0] == INDIRECT && decode(bytes) == Some(call)
    };
    match before {
        [_, _, DIRECT, distance @ ..] => CallSite::Direct(i32::from_le_bytes(distance).into()),
        _ if (0..6).any(|start| is_indirect_call(&before[start..])) => CallSite::Indirect,
        _ => CallSite::NoCall,
    }
}
