//! Which of the first two entries of a call chain on POWER are callers.

use gimli::{CfaRule, RegisterRule};
use profile::RuntimeAddr;

use crate::arch::POWERPC64;
use crate::rule::Step;
use crate::task::{Link, Task};
use crate::unwinder::Unwinder;

/// Where the kernel has found callers of an interrupted function: in the link register, or in the
/// slot for it in the second frame on the stack.
#[derive(Clone, Copy, Debug)]
pub enum PowerCallers {
    Register,
    Slot,
    /// The function has no frame, so the slot holds its caller's caller.
    Both,
    /// The function has no frame, and its return address is saved where the chain does not look.
    Lost,
}

impl Unwinder {
    /// `None` if the code at `link` has no call-frame information.
    pub fn power_callers(
        &mut self,
        task: &Task<'_>,
        link: Link,
        link_register: u64,
    ) -> Option<PowerCallers> {
        let address = link.address();
        let mapping = task.space.find(address)?;
        let (Step::Rule(rule), Some(table)) = self.known.at(task, mapping, link) else {
            return None;
        };
        // Go has its return address where other code has the back chain.
        if !rule.keeps_chain {
            return Some(PowerCallers::Lost);
        }
        let has_frame = !matches!(
            rule.cfa,
            CfaRule::RegisterAndOffset { register, offset: 0 } if register.0 == POWERPC64.sp.into()
        );
        let function_at = |address| {
            let is_here = (mapping.start..mapping.end).contains(&address);
            is_here.then(|| table.function_at(mapping.offset_of(address)))?
        };
        let is_stale = || function_at(RuntimeAddr(link_register)) == function_at(address);
        Some(match rule.saved.of(rule.return_address) {
            Some(RegisterRule::Offset(16)) if has_frame => PowerCallers::Slot,
            Some(RegisterRule::Offset(_) | RegisterRule::Register(_)) if is_stale() => {
                PowerCallers::Lost
            }
            _ if has_frame => PowerCallers::Register,
            _ => PowerCallers::Both,
        })
    }
}
