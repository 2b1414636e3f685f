//! The code that HotSpot generates. A compiled method has a frame of one size, which its first
//! instructions make, and uses the frame pointer's register like any other.

use super::decode::{Effect, decode};
use super::pages::{PAGE, Pages};
use crate::rule::FixedFrame;

/// Few methods are a tenth as long.
const LONGEST_METHOD: u64 = 128 << 10;

pub(super) enum Prologue {
    Fixed(FixedFrame),
    /// The prologue of a method with a frame pointer, as with `-XX:+PreserveFramePointer`.
    Chained,
    /// The prologue of other code with a frame pointer.
    Foreign,
}

/// Whether the code goes on to the next bytecode, or fetches the stack pointer of its caller.
pub(super) fn is_interpreter(code: &[u8]) -> bool {
    // jmp *(%r10,%rbx,8), or mov -8(%rbp),%rbx; leave
    matches!(
        code,
        [0x41, 0xff, 0x24, 0xda, ..] | [0x48, 0x8b, 0x5d, 0xf8, 0xc9, ..]
    )
}

/// Whether the code touches the stack far below, to find an overflow early, and then begins a frame.
pub(super) fn is_entry(code: &[u8]) -> bool {
    // mov %eax,-N(%rsp); push %rbp
    matches!(code, [0x89, 0x84, 0x24, _, _, _, 0xff, 0x55, ..])
}

/// Whether an adapter between compiled and interpreted code begins to move its arguments here. Its
/// return address is then still on top of the stack.
pub(super) fn begins_adapting(code: &[u8]) -> bool {
    matches!(
        code,
        // pop %rax; mov %rsp,%r13
        [0x58, 0x4c, 0x8b, 0xec, ..]
            // lea 8(%rsp),%r13; then pop %rax, or mov N(%rbx),%rcx
            | [0x4c, 0x8d, 0x6c, 0x24, 0x08, 0x58, ..]
            | [0x4c, 0x8d, 0x6c, 0x24, 0x08, 0x48, 0x8b, 0x4b, ..]
            // mov (%rsp),%rax; mov %rsp,%r11
            | [0x48, 0x8b, 0x04, 0x24, 0x4c, 0x8b, 0xdc, ..]
            // mov %rsp,%r11; then pop %rax, and $-16,%rsp or sub $N,%rsp
            | [0x4c, 0x8b, 0xdc, 0x58, ..]
            | [0x4c, 0x8b, 0xdc, 0x48, 0x83, 0xe4 | 0xec, ..]
    )
}

/// Whether the code ends the stub that finds an exception's handler. The stub has the throwing
/// method's frame pointer and address on the stack, as if it had been called.
pub(super) fn leaves_for_handler(code: &[u8]) -> bool {
    // mov (%rsp),%rbp; add $8,%rsp; pop %rdx
    code.starts_with(&[0x48, 0x8b, 0x2c, 0x24, 0x48, 0x83, 0xc4, 0x08, 0x5a])
}

fn links(code: &[u8]) -> bool {
    decode(code).is_some_and(|instruction| instruction.effect == Effect::Links)
}

/// The last prologue that begins from `lowest` to `pc`, with its frame as it is at `pc`.
pub(super) fn prologue(code: &mut Pages<'_>, pc: u64, lowest: u64) -> Option<Prologue> {
    let lowest = lowest.max(pc.saturating_sub(LONGEST_METHOD));
    let mut last = pc;
    loop {
        let first = lowest.max(last - last % PAGE);
        let window = code.bytes::<{ PAGE as usize + 32 }>(first)?;
        let pairs = window[..last.checked_sub(first)? as usize + 2].array_windows();
        let starts = pairs
            .enumerate()
            .rev()
            .filter(|&(_, &pair)| may_begin(pair));
        let mut starts = starts.map(|(start, _)| start);
        let found = starts.find_map(|start| {
            let position = first + start as u64;
            Some((position, parse(&window[start..], pc - position)?))
        });
        if let Some((position, prologue)) = found {
            // A Java method first touches the stack far below, and that instruction ends with 0xff.
            let follows_touch = code.bytes(position.wrapping_sub(1)) == Some([0xff]);
            return Some(match prologue {
                Prologue::Foreign if follows_touch => Prologue::Chained,
                _ => prologue,
            });
        }
        if first == lowest {
            return None;
        }
        last = first - 1;
    }
}

/// Rules out most positions far quicker than [`parse`] does.
fn may_begin(pair: [u8; 2]) -> bool {
    let beginnings = [[0x55, 0x48], [0x89, 0x84], [0x48, 0x81]];
    beginnings.contains(&pair) | (pair[0] == 0xe9)
}

/// The prologue that `code` begins with, after `done` of its bytes have run.
fn parse(code: &[u8], done: u64) -> Option<Prologue> {
    // A method that was compiled anew has a jump over its first five bytes, and may still run.
    let (return_at, pointer_at) = match *code {
        [0x55, 0x48, ..] if links(&code[1..]) => return Some(Prologue::Foreign),
        [0x89, 0x84, 0x24, _, _, _, 0xff, 0x55, ..] | [0xe9, _, _, _, _, _, 0xff, 0x55, ..] => {
            match (done, decode(&code[8..])?.effect) {
                (..8, _) => (0, None),
                (_, Effect::Moves(size @ ..0)) if done > 8 => (8 - size, Some(-size)),
                _ => (8, Some(0)),
            }
        }
        // sub $N,%rsp; mov %rbp,N-8(%rsp)
        [0x48, 0x81, 0xec, _, _, 0, 0, 0x48, 0x89, ..]
        | [0xe9, _, _, _, _, 0, 0, 0x48, 0x89, ..] => {
            let (pointer_at, end) = match code[9..] {
                [0x2c, 0x24, ..] => (0, 11),
                [0x6c, 0x24, at @ ..0x80, ..] => (at.into(), 12),
                [0xac, 0x24, low, high, 0, 0, ..] => (u16::from_le_bytes([low, high]).into(), 15),
                _ => return None,
            };
            let size = i64::from(u16::from_le_bytes([code[3], code[4]]));
            match done {
                _ if code[0] == 0x48 && size != pointer_at + 8 => return None,
                0 => (0, None),
                _ if done <= end => (pointer_at + 8, (done == end).then_some(pointer_at)),
                _ if links(&code[end as usize..]) => return Some(Prologue::Chained),
                _ => (pointer_at + 8, Some(pointer_at)),
            }
        }
        _ => return None,
    };
    Some(Prologue::Fixed(FixedFrame {
        return_at: return_at.try_into().ok()?,
        pointer_at: pointer_at.and_then(|at| at.try_into().ok()),
        is_java: true,
        ..FixedFrame::default()
    }))
}
