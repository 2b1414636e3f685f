//! The length of an x86-64 instruction, and what it does to the stack and to the flow of control.

const RSP: u8 = 4;
const RBP: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// Adds to the stack pointer.
    Moves(i64),
    PushesPointer,
    PopsPointer,
    /// Sets the frame pointer from the stack pointer.
    Links,
    /// Sets the stack pointer from the frame pointer, or the frame pointer from its record.
    Unlinks,
    /// Sets the stack pointer to something that the code does not show.
    LosesStack,
    Calls,
    Returns,
    /// Goes this far from its own end.
    Jumps(i64),
    MayJump(i64),
    JumpsToPointer,
    /// A jump through a table, or an instruction that traps.
    Stops,
}

/// The `ModRM` byte, and what follows it before any immediate.
#[derive(Clone, Copy)]
struct Operands {
    len: usize,
    /// A register, or more of the opcode.
    first: u8,
    /// The second operand, if it is a register.
    second: Option<u8>,
    /// The second operand, if it is memory at a register plus a constant.
    based: Option<(u8, i64)>,
    is_indexed: bool,
}

impl Operands {
    fn parse(bytes: &[u8], rex: u8) -> Option<Self> {
        let extended = |number: u8, bit: u8| number & 7 | (rex >> bit & 1) << 3;
        let modrm = *bytes.first()?;
        let (mode, has_sib) = (modrm >> 6, modrm >> 6 != 3 && modrm & 7 == 4);
        let last = *bytes.get(usize::from(has_sib))?;
        let is_indexed = has_sib && extended(last >> 3, 1) != RSP;
        let has_no_base = mode == 0 && last & 7 == 5;
        let constant_len = [4 * usize::from(has_no_base), 1, 4, 0][usize::from(mode)];
        let len = 1 + usize::from(has_sib) + constant_len;
        let constant = signed(bytes.get(len - constant_len..len)?);
        let is_based = mode != 3 && !has_no_base && !is_indexed;
        Some(Self {
            len,
            first: extended(modrm >> 3, 2),
            second: (mode == 3).then_some(extended(modrm, 0)),
            based: is_based.then_some((extended(last, 0), constant)),
            is_indexed,
        })
    }
}

fn signed(bytes: &[u8]) -> i64 {
    let sign = -i64::from(bytes.last().is_some_and(|&last| last >= 0x80));
    (bytes.iter()).rfold(sign, |value, &byte| value << 8 | i64::from(byte))
}

/// The length and the effect of the instruction that `bytes` begin with.
pub(super) fn decode(bytes: &[u8]) -> Option<(usize, Effect)> {
    let is_prefix = |byte| {
        matches!(
            byte,
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3
        )
    };
    let mut at = bytes.iter().position(|&byte| !is_prefix(byte))?;
    let prefixes = &bytes[..at];
    let rex = Some(bytes[at]).filter(|byte| byte >> 4 == 4).unwrap_or(0);
    at += usize::from(rex != 0);
    let (map, opcode_at) = match bytes[at..] {
        [0x0f, 0x38, ..] => (2, 2),
        [0x0f, 0x3a, ..] => (3, 2),
        [0x0f, ..] => (1, 1),
        [0xc5, ..] => (1, 2),
        [0xc4, map, ..] if map & 31 != 0 => (map & 31, 3),
        [0x62, map, ..] if map & 7 != 0 => (map & 7, 4),
        _ => (0, 0),
    };
    let opcode = *bytes.get(at + opcode_at)?;
    at += opcode_at + 1;

    let is_wide = rex & 8 != 0;
    let full = if prefixes.contains(&0x66) && !is_wide {
        2
    } else {
        4
    };
    let has_immediate = bytes.get(at).is_some_and(|modrm| modrm >> 3 & 7 < 2);
    let (has_operands, immediate_len) = match (map, opcode) {
        (0, 0x00..=0x3f) => *[(true, 0); 4]
            .iter()
            .chain(&[(false, 1), (false, full)])
            .nth(usize::from(opcode & 7))?,
        (0, 0x63 | 0x84..=0x8f | 0xd0..=0xd3 | 0xd8..=0xdf | 0xfe | 0xff) => (true, 0),
        (0, 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6) => (true, 1),
        (0, 0x69 | 0x81 | 0xc7) => (true, full),
        (0, 0xf6) => (true, usize::from(has_immediate)),
        (0, 0xf7) => (true, usize::from(has_immediate) * full),
        (0, 0x6a | 0x70..=0x7f | 0xa8 | 0xb0..=0xb7 | 0xcd | 0xe0..=0xe7 | 0xeb) => (false, 1),
        (0, 0xc2) => (false, 2),
        (0, 0xb8..=0xbf) if is_wide => (false, 8),
        (0, 0x68 | 0xa9 | 0xb8..=0xbf) => (false, full),
        (0, 0xe8 | 0xe9) | (1, 0x80..=0x8f) => (false, 4),
        (0, 0xa0..=0xa3) => (false, if prefixes.contains(&0x67) { 4 } else { 8 }),
        (0, 0x50..=0x5f | 0x6c..=0x6f | 0x90..=0x99 | 0x9b..=0x9f | 0xa4..=0xaf)
        | (0, 0xc3 | 0xc9 | 0xcc | 0xd7 | 0xf4 | 0xf5 | 0xf8..=0xfd)
        | (1, 0x05..=0x0b | 0x0e | 0x30..=0x37 | 0x77 | 0xa0..=0xa2 | 0xa8..=0xaa)
        | (1, 0xc8..=0xcf) => (false, 0),
        (1, 0x0f | 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) | (3, _) => (true, 1),
        (1 | 2 | 5 | 6, _) => (true, 0),
        _ => return None,
    };
    let operands = match has_operands {
        true => Some(Operands::parse(bytes.get(at..)?, rex)?),
        false => None,
    };
    at += operands.map_or(0, |operands| operands.len);
    let immediate = signed(bytes.get(at..at + immediate_len)?);
    let effect = match (map, opcode, operands) {
        (0, _, Some(operands)) => with_operands(opcode, operands, immediate),
        (0, _, None) => without_operands(opcode, rex, immediate),
        (1, 0x80..=0x8f, _) => Effect::MayJump(immediate),
        (1, 0x0b | 0xb9 | 0xff, _) => Effect::Stops,
        _ => Effect::None,
    };
    Some((at + immediate_len, effect))
}

fn without_operands(opcode: u8, rex: u8, immediate: i64) -> Effect {
    match (opcode, rex & 1) {
        (0x55, 0) => Effect::PushesPointer,
        (0x5d, 0) => Effect::PopsPointer,
        (0x5c | 0x94 | 0xbc, 0) => Effect::LosesStack,
        (0x50..=0x57 | 0x68 | 0x6a | 0x9c, _) => Effect::Moves(-8),
        (0x58..=0x5f | 0x9d, _) => Effect::Moves(8),
        (0x70..=0x7f | 0xe0..=0xe3, _) => Effect::MayJump(immediate),
        (0xe9 | 0xeb, _) => Effect::Jumps(immediate),
        (0xe8, _) => Effect::Calls,
        (0xc2 | 0xc3, _) => Effect::Returns,
        (0xc9, _) => Effect::Unlinks,
        (0xcc | 0xf4, _) => Effect::Stops,
        _ => Effect::None,
    }
}

fn with_operands(opcode: u8, operands: Operands, immediate: i64) -> Effect {
    const COMPARE: u8 = 7;
    match (opcode, operands.first, operands.second, operands.based) {
        (0x81 | 0x83, 0, Some(RSP), _) => Effect::Moves(immediate),
        (0x81 | 0x83, 5, Some(RSP), _) => Effect::Moves(-immediate),
        (0x8d, RSP, _, Some((RSP, constant))) => Effect::Moves(constant),
        (0x89, RSP, Some(RBP), _) | (0x8b, RBP, Some(RSP), _) => Effect::Links,
        (0x89, RBP, Some(RSP), _) | (0x8b, RSP, Some(RBP), _) | (0x8d, RSP, _, Some((RBP, _))) => {
            Effect::Unlinks
        }
        (0x8b, RBP, _, Some((RBP, 0))) => Effect::Unlinks,
        (0x81 | 0x83, COMPARE, ..) => Effect::None,
        (0x01 | 0x09 | 0x21 | 0x29 | 0x31 | 0x81 | 0x83 | 0x87 | 0x89 | 0xc7, _, Some(RSP), _)
        | (0x03 | 0x0b | 0x23 | 0x2b | 0x33 | 0x87 | 0x8b | 0x8d, RSP, ..) => Effect::LosesStack,
        (0x8f, ..) => Effect::Moves(8),
        (0xff, more, ..) => match more & 7 {
            2 => Effect::Calls,
            4 if !operands.is_indexed => Effect::JumpsToPointer,
            3..=5 | 7 => Effect::Stops,
            6 => Effect::Moves(-8),
            _ => Effect::None,
        },
        _ => Effect::None,
    }
}

/// What comes before a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallSite {
    /// A call of the function that is this far from the return address.
    Direct(i64),
    Indirect,
    NoCall,
}

/// Reads the bytes before a return address, which are the same in 32-bit code.
pub(crate) fn call_site(before: [u8; 7]) -> CallSite {
    let is_indirect = |start| {
        let call = &before[start..];
        call[0] == 0xff && decode(call) == Some((call.len(), Effect::Calls))
    };
    match before {
        [_, _, 0xe8, ..] => CallSite::Direct(signed(&before[3..])),
        _ if (0..6).any(is_indirect) => CallSite::Indirect,
        _ => CallSite::NoCall,
    }
}
