//! How far the kernel's chain of frame pointers can be believed.
//!
//! An entry is the caller of the entry before it only if the callee had its own frame in the chain.
//! The kernel cannot know that, but the step from the callee's address tells.

use perf_event_open_sys::bindings::PERF_CONTEXT_MAX;
use profile::RuntimeAddr;

use crate::rule::{GoRole, Step};
use crate::space::Mapping;
use crate::task::{Link, Task};
use crate::unwinder::Unwinder;
use crate::x86::CallSite;

/// The most frames that the C library's start-up code has.
const START_UP_FRAMES: usize = 3;

/// How far a chain can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainVerdict {
    /// The stack is whole, and has this many frames. Any further entries are no frames.
    Whole(usize),
    /// Like `Whole`, but the last frame begins a coroutine, so its address is no return address.
    Coroutine(usize),
    /// A caller is missing, between the frames or beyond the last one.
    Cut,
    /// The stack is whole unless the kernel stopped following the chain early.
    Open,
}

/// Some assembly in Go's runtime has no frame, most of all before Go 1.21. All its callers have
/// one, so the chain lacks exactly one function.
#[derive(Clone, Copy)]
pub(super) struct HiddenCaller {
    /// An address in the closure that the hidden function gave the assembly to call.
    pub closure: Option<RuntimeAddr>,
}

impl Unwinder {
    /// Judges the frames of a chain, innermost first. `is_terminated` says whether a return address
    /// of 0 follows the last frame.
    pub fn judge(
        &mut self,
        task: &Task<'_>,
        links: impl DoubleEndedIterator<Item = Link> + Clone,
        is_terminated: bool,
    ) -> ChainVerdict {
        let (mut count, mut may_be_outermost, mut is_described) = (0, false, false);
        let mut is_scheduling = false;
        for link in links.clone() {
            let Some(mapping) = task.space.find(link.address()) else {
                return ChainVerdict::Cut;
            };
            count += 1;
            let (step, table) = self.known.at(task, mapping, link);
            let has_back_chain = table.is_some_and(|table| table.has_back_chain());
            is_scheduling |= step.has_role(GoRole::Scheduler);
            match step {
                Step::Outermost => return ChainVerdict::Whole(count),
                Step::LeftGoroutine if is_scheduling => return ChainVerdict::Whole(count),
                Step::Planted if is_described => return ChainVerdict::Coroutine(count),
                Step::Unknown if has_back_chain => {}
                _ if step.keeps_chain() => {}
                _ => {
                    return match self.known.is_start_up(mapping, link) {
                        true => ChainVerdict::Whole(count),
                        false => ChainVerdict::Cut,
                    };
                }
            }
            // No thread begins in generated code, and nothing is known of a file without tables.
            let lacks_tables = matches!(step, Step::FollowChain | Step::Unknown) && count > 1;
            may_be_outermost = table.is_some() && (is_terminated || lacks_tables);
            is_described = matches!(step, Step::Rule(_));
        }
        let mut outer = links.rev().take(START_UP_FRAMES);
        let is_start_up = |link: Link| {
            let mapping = task.space.find(link.address());
            mapping.is_some_and(|mapping| self.known.is_start_up(mapping, link))
        };
        match (outer.any(is_start_up), may_be_outermost) {
            (true, _) => ChainVerdict::Whole(count),
            (false, true) => ChainVerdict::Open,
            (false, false) => ChainVerdict::Cut,
        }
    }

    /// Goes on where the copy of the stack ends, with the `entries` that the kernel found from the
    /// same frame on. If that frame hides its caller, `hidden` has what is known of the gap. Returns
    /// whether the outermost frame was reached.
    pub(super) fn join(
        &mut self,
        task: &Task<'_>,
        entries: &[u64],
        mut hidden: Option<HiddenCaller>,
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let mut is_described = true;
        let (mut last, mut may_be_register) = (None, false);
        for &pc in entries {
            let link = Link::caller(pc);
            let mapping = task.space.find(link.address());
            let mut is_no_call = |at| self.known.call_site(at, pc) == Some(CallSite::NoCall);
            if std::mem::take(&mut may_be_register) && mapping.is_none_or(&mut is_no_call) {
                is_described = false;
                continue;
            }
            let Some(mapping) = mapping.filter(|_| (1..PERF_CONTEXT_MAX).contains(&pc)) else {
                if pc == 0 && is_described && hidden.is_none() {
                    return true;
                }
                break;
            };
            if let Some(hidden) = hidden {
                let start = self.start_of(hidden, task, mapping, pc);
                let push_start = |start| task.space.find(start).is_some_and(|at| push(at, start));
                if !start.is_some_and(push_start) {
                    return false;
                }
            }
            let (step, table) = self.known.at(task, mapping, link);
            if *step == Step::Planted {
                return is_described && push(mapping, RuntimeAddr(pc));
            }
            if !push(mapping, link.address()) {
                return false;
            }
            if *step == Step::Outermost {
                return true;
            }
            let is_go =
                || table.is_some_and(|table| table.is_go(mapping.offset_of(link.address())));
            is_described = matches!(step, Step::Rule(_));
            let hides =
                *step == Step::HidesCaller || is_described && !step.keeps_chain() && is_go();
            hidden = hides.then_some(HiddenCaller { closure: None });
            last = Some((mapping, link));
            may_be_register = step.has_role(GoRole::EntryFromC);
            if !step.keeps_chain() && !hides {
                break;
            }
        }
        last.is_some_and(|(mapping, link)| self.known.is_start_up(mapping, link))
    }

    /// The start of the `hidden` function, which returns to `pc` in `mapping`.
    fn start_of(
        &mut self,
        hidden: HiddenCaller,
        task: &Task<'_>,
        mapping: &Mapping,
        pc: u64,
    ) -> Option<RuntimeAddr> {
        match self.known.call_site(mapping, pc)? {
            CallSite::Direct(distance) => Some(RuntimeAddr(pc.wrapping_add_signed(distance))),
            // Nothing calls a goroutine's first function, such as the garbage collector's.
            CallSite::Indirect | CallSite::NoCall => {
                let closure = hidden.closure?;
                (self.known).around_closure(task.space.find(closure)?, closure)
            }
        }
    }
}
