//! How far a function's frame pointer lies above its stack pointer, for a thread of which only the
//! stack pointer is known.

use std::collections::HashSet;
use std::ops::Range;

use super::decode::{Decoded, Effect, decode};
use super::pages::Pages;

const MOST_INSTRUCTIONS: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    /// The frame pointer is not yet set.
    Unlinked,
    Linked(i64),
    /// The stack pointer has moved by an amount that the code does not show, as for `alloca`.
    Lost,
}

/// The distance at `pc`, if every way there from the start of `function` gives the same.
pub(crate) fn pointer_distance(code: &mut Pages<'_>, function: Range<u64>, pc: u64) -> Option<u64> {
    let (mut open, mut seen) = (vec![(function.start, Depth::Unlinked)], HashSet::new());
    let (mut at_pc, mut at_tables) = (HashSet::new(), HashSet::new());
    while let Some((at, mut depth)) = open.pop() {
        if at == pc {
            at_pc.insert(depth);
        }
        if !function.contains(&at) || !seen.insert((at, depth)) {
            continue;
        }
        if seen.len() > MOST_INSTRUCTIONS {
            return None;
        }
        let Decoded { len, effect } = decode(&code.bytes::<16>(at)?)?;
        let next = at + len;
        match (effect, depth) {
            (Effect::Links, Depth::Unlinked) => depth = Depth::Linked(0),
            (Effect::Moves(by), Depth::Linked(bytes)) => depth = Depth::Linked(bytes - by),
            (Effect::LosesStack, _) => depth = Depth::Lost,
            (Effect::MayJump(by) | Effect::Jumps(by), _) => {
                open.push((next.wrapping_add_signed(by), depth));
            }
            (Effect::Stops | Effect::JumpsToPointer, Depth::Linked(_) | Depth::Lost) => {
                at_tables.insert(depth);
            }
            _ => {}
        }
        use Effect::{Jumps, JumpsToPointer, PopsFramePointer, Returns, Stops, Unlinks};
        if !matches!(
            effect,
            Jumps(_) | JumpsToPointer | Stops | Returns | Unlinks | PopsFramePointer
        ) {
            open.push((next, depth));
        }
    }
    // The cases of a `switch` are reached through a table, with the stack as it was at the jump.
    let depths = if at_pc.is_empty() { at_tables } else { at_pc };
    match Vec::from_iter(depths)[..] {
        [Depth::Linked(bytes)] => bytes.try_into().ok(),
        _ => None,
    }
}
