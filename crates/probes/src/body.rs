//! Where a function is entered and left.

use instructions::{Flow, Instruction, InstructionSet};

/// Before version 1.17, Go on x86-64 loads the goroutine from thread-local storage.
const OLD_GO_PROLOGUE: [u8; 3] = [0x64, 0x48, 0x8b];

/// The places in one function's code. All numbers are offsets in its file.
#[derive(Debug, PartialEq, Eq)]
pub struct Body {
    /// An instruction that each call passes with the stack pointer that it came with, if there is
    /// one that takes a probe.
    pub entry: Option<u64>,
    /// The return instructions, or why they cannot all be probed.
    pub returns: Result<Vec<u64>, &'static str>,
    /// The targets of the jumps that leave the function: tail calls, and its unlikely parts.
    pub continues_at: Vec<u64>,
    /// Whether a loop passes `entry` again.
    pub loops_to_entry: bool,
    /// Whether the function makes no call and no jump to another function or to an unknown place.
    pub is_self_contained: bool,
}

impl Body {
    /// Reads the function whose `code` lies at the offset `start`.
    pub fn read(set: InstructionSet, code: &[u8], start: u64, is_go: bool) -> Self {
        let all = set.decode(code, start);
        let is_inside = |target: u64| target.wrapping_sub(start) < code.len() as u64;
        let jumps = Vec::from_iter(all.iter().filter_map(|instruction| match instruction.flow {
            Flow::Jump(target) => Some((instruction.offset, target)),
            _ => None,
        }));
        let has = |flow| all.iter().any(|instruction| instruction.flow == flow);
        let calls =
            has(Flow::IndirectCall) || all.iter().any(|at| matches!(at.flow, Flow::Call(_)));

        let first = all.first().map_or(start, |first| first.offset);
        let checked = (is_go && calls).then(|| after_stack_check(&all, &jumps, start));
        let checked = checked.flatten();
        let from = checked.unwrap_or(first);
        let entry = (all
            .iter()
            .find(|at| at.offset >= from && at.flow != Flow::Delicate))
        .filter(|at| at.flow != Flow::Invalid)
        .map(|at| at.offset);
        let passes_entry =
            |target| (checked.unwrap_or(start)..=entry.unwrap_or(0)).contains(&target);
        let loops_to_entry = (jumps.iter()).any(|&(at, target)| at >= from && passes_entry(target));

        // A probe in data, or in the middle of an instruction, would change the program.
        let is_instruction = |target| all.binary_search_by_key(&target, |at| at.offset).is_ok();
        let is_astray = |&(_, to): &(u64, u64)| is_inside(to) && to >= first && !is_instruction(to);
        let returns = if has(Flow::Invalid) || jumps.iter().any(is_astray) {
            Err("its code cannot be told from data")
        } else if has(Flow::UnsureReturn) {
            Err("it has a conditional or an authenticated return")
        } else if is_go && set == InstructionSet::X86_64 && code.starts_with(&OLD_GO_PROLOGUE) {
            Err("Go before version 1.17 has no register for the goroutine")
        } else {
            let returns = all.iter().filter(|at| at.flow == Flow::Return);
            Ok(returns.map(|at| at.offset).collect())
        };
        let targets = jumps.iter().map(|&(_, target)| target);
        let continues_at = Vec::from_iter(targets.filter(|&target| !is_inside(target)));
        Self {
            entry,
            returns,
            loops_to_entry,
            is_self_contained: continues_at.is_empty() && !calls && !has(Flow::IndirectJump),
            continues_at,
        }
    }
}

/// A Go function first checks its stack. When that has had to grow, or the goroutine to yield, the
/// function starts again, so only what follows the check runs once for each call.
fn after_stack_check(all: &[Instruction], jumps: &[(u64, u64)], start: u64) -> Option<u64> {
    let beginning = start..=all.first()?.offset;
    let &(restart, _) = jumps
        .iter()
        .find(|(_, target)| beginning.contains(target))?;
    let &(_, target) = jumps.first()?;
    // The code that grows the stack is either jumped over, or jumped to.
    if target > restart {
        return Some(target);
    }
    let &(last_check, _) = jumps.iter().take_while(|jump| jump.1 == target).last()?;
    Some(all.iter().find(|at| at.offset > last_check)?.offset)
}

#[cfg(test)]
mod tests;
