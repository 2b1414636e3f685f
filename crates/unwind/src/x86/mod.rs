//! Reads from x86-64 machine code where its return address is, if nothing describes the code.
//!
//! The code after an instruction must undo the frame before it returns, so following it shows the
//! frame. No stack is searched: a word that only looks like a return address is never taken.

mod decode;
mod depth;
mod exit;
mod hotspot;
mod pages;
#[cfg(all(test, target_arch = "x86_64"))]
mod tests;

pub(super) use self::decode::{CallSite, call_site};
pub(super) use self::depth::pointer_distance;
use self::exit::{Exit, Search};
use self::hotspot::Prologue;
pub(super) use self::pages::{PAGE, Pages};
use crate::rule::{FixedFrame, Step};
use crate::task::Link;

/// Unrolled ciphers run for thousands of instructions without a branch.
const IN_FILES: Search = Search {
    instructions: 8192,
    passes_calls: true,
};
/// Compilers at run time make many calls that never return, with unrelated code after them.
const IN_GENERATED_CODE: Search = Search {
    instructions: 256,
    passes_calls: false,
};

/// How far back a file is searched for a frame pointer's prologue.
const PROLOGUE_DISTANCE: u64 = 8 << 10;

/// The step from `link`, whose address is an offset in a file. If the file was built without call-frame
/// information, `lowest` is where the function may begin.
pub(super) fn step_in_file(code: &mut Pages<'_>, link: Link, lowest: Option<u64>) -> Option<Step> {
    let Link { pc, is_caller } = link;
    let exit = IN_FILES.exit_from(code, link);
    let mut may_be_chained = || {
        let lowest = lowest.map(|lowest| lowest.max(pc.saturating_sub(PROLOGUE_DISTANCE)));
        let prologue = lowest.and_then(|lowest| hotspot::prologue(code, pc, lowest));
        matches!(prologue, Some(Prologue::Chained | Prologue::Foreign))
    };
    let frame = match exit {
        Exit::Chained | Exit::Interpreted => return Some(Step::FollowChain),
        Exit::Returns(frame) => frame,
        Exit::Jumps(frame) if !is_caller => frame,
        Exit::Lost => return None,
        // A function that never returns shows its frame only by its prologue.
        Exit::Jumps(_) | Exit::Unseen(_) => return may_be_chained().then_some(Step::FollowChain),
    };
    Some(Step::Fixed(FixedFrame {
        may_be_chained: may_be_chained(),
        ..frame
    }))
}

/// The step from `link` in generated code, which begins at `lowest` or above.
pub(super) fn step_in_generated_code(code: &mut Pages<'_>, link: Link, lowest: u64) -> Step {
    let Link { pc, is_caller } = link;
    match IN_GENERATED_CODE.exit_from(code, link) {
        Exit::Chained => Step::FollowChain,
        Exit::Interpreted => Step::Interpreted,
        Exit::Returns(frame) => {
            let prologue = frame
                .pointer_at
                .and_then(|_| hotspot::prologue(code, pc, lowest));
            if is_caller && matches!(prologue, Some(Prologue::Chained)) {
                return Step::FollowChain;
            }
            let is_java = matches!(prologue, Some(Prologue::Fixed(_)));
            Step::Fixed(FixedFrame {
                is_java,
                // Python's trampolines leave the frame pointer alone, which hides only C glue.
                keeps_chain: !is_java && (frame.keeps_chain || is_caller),
                ..frame
            })
        }
        Exit::Jumps(frame) if !is_caller => Step::Fixed(FixedFrame {
            may_be_chained: true,
            ..frame
        }),
        exit => match (hotspot::prologue(code, pc, lowest), exit) {
            // Some intrinsics, such as that for comparing strings, push a register for a while.
            (Some(Prologue::Fixed(frame)), Exit::Unseen(pushed)) => Step::Fixed(FixedFrame {
                return_at: frame.return_at.saturating_add(pushed),
                pointer_at: frame.pointer_at.map(|at| at.saturating_add(pushed)),
                ..frame
            }),
            (Some(Prologue::Fixed(frame)), _) => Step::Fixed(frame),
            (_, Exit::Lost) if !is_caller => Step::Unknown,
            _ => Step::Interpreted,
        },
    }
}

/// Whether the code at `pc` returns from a signal handler.
pub(super) fn is_signal_return(code: &mut Pages<'_>, pc: u64) -> bool {
    // mov $__NR_rt_sigreturn to rax or to eax; syscall
    matches!(
        code.bytes::<9>(pc),
        Some([0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05] | [0xb8, 15, 0, 0, 0, 0x0f, 0x05, ..])
    )
}
