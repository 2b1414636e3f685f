//! Steps in Go's code, from the table that its runtime keeps and that stripping leaves.

use elf::{GoFunction, GoTable};
use gimli::RegisterRule;

use crate::arch::{Arch, Chain};
use crate::rule::{GoRole, Rule, Step};
use crate::undescribed;

/// These functions go on with a goroutine's work on the thread's own stack, and keep no way back.
const DEPARTURES: [&[u8]; 2] = [b"runtime.mcall", b"runtime.morestack"];
/// Go's table calls this function outermost, but a signal has interrupted another stack for it.
const SIGNAL_ENTRY: &[u8] = b"runtime.sigtramp";

pub(super) struct GoFrames(pub GoTable);

impl std::fmt::Debug for GoFrames {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("GoFrames")
    }
}

impl GoFrames {
    pub fn has_function_at(&self, address: u64) -> bool {
        self.0.function_at(address).is_some()
    }

    /// The start of the function in which the runtime's closure at `address` is written.
    pub fn around_closure(&self, address: u64) -> Option<u64> {
        let name = str::from_utf8(self.0.function_at(address)?.name()).ok()?;
        let (outer, _) = name.rsplit_once(".func")?;
        let mut functions = self.0.functions();
        Some(
            functions
                .find(|function| function.name() == outer.as_bytes())?
                .start,
        )
    }

    /// `None` outside Go's functions.
    pub fn step_at(&self, address: u64, arch: &Arch) -> Option<Step> {
        let function = self.0.function_at(address)?;
        // C code that the linker has put among Go's functions has no frame sizes.
        let size = function.frame_size(address)?;
        Some(match function.name() {
            name if name == SIGNAL_ENTRY || DEPARTURES.contains(&name) => Step::LeftGoroutine,
            _ if function.is_top_of_stack() => Step::Outermost,
            _ if function.switches_stack() => across_stacks(&function, size, arch),
            name => Step::Rule(Rule {
                go_role: match name {
                    b"runtime.schedule" => Some(GoRole::Scheduler),
                    b"crosscall2" => Some(GoRole::EntryFromC),
                    _ => None,
                },
                ..rule(size.into(), arch)
            }),
        })
    }
}

/// The register of the frame pointer, on the architectures where Go keeps one.
fn frame_pointer(arch: &Arch) -> Option<u8> {
    match arch.chain {
        Chain::FramePointer(slot) | Chain::FrameRecord(slot) if arch.word == 8 => Some(slot),
        _ => None,
    }
}

/// Only the frame pointer leads from the thread's stack back to the goroutine's.
fn across_stacks(function: &GoFunction<'_>, size: u32, arch: &Arch) -> Step {
    match (frame_pointer(arch), size) {
        _ if function.name().ends_with(b"gogo") => Step::Unknown,
        (None, _) => Step::Unknown,
        (Some(_), 0) => Step::HidesCaller,
        (Some(_), _) => Step::FollowChain,
    }
}

fn rule(size: i64, arch: &Arch) -> Rule {
    let (word, has_frame) = (arch.word.cast_signed(), size > 0);
    let pointer = frame_pointer(arch).filter(|_| has_frame);
    let (rise, return_address, saved_pointer) = match arch.chain {
        Chain::FramePointer(_) => (size + word, Some(-word), RegisterRule::Offset(-2 * word)),
        // On Arm the frame pointer is saved below the stack pointer, where nothing is copied.
        _ => {
            let bottom = -size - arch.cfa_above_sp.cast_signed();
            (size, has_frame.then_some(bottom), RegisterRule::Undefined)
        }
    };
    let return_address = return_address.map(|at| (arch.return_address, RegisterRule::Offset(at)));
    let saved = return_address
        .into_iter()
        .chain(pointer.map(|slot| (slot, saved_pointer)));
    Rule {
        keeps_chain: pointer.is_some(),
        ..undescribed::rule(arch, rise, &Vec::from_iter(saved), arch.return_address)
    }
}
