//! How far the kernel's chain of frame pointers can be believed.
//!
//! An entry is the caller of the one before only if that function had its own frame in the chain.
//! The kernel cannot know that; the steps from their addresses do.

use perf_event_open_sys::bindings::PERF_CONTEXT_MAX;
use profile::RuntimeAddr;

use super::rule::Step;
use super::x86::CallSite;
use super::{Link, Task, Unwinder};
use crate::Mapping;

/// The frames of the C library's start-up code are no more than these.
const START_UP_FRAMES: usize = 3;

/// What the frames of a chain are worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// So many are the whole stack. What follows them is no frame.
    Whole(usize),
    /// The last of so many begins a coroutine. Its address is no return address.
    Coroutine(usize),
    /// A caller is missing, between them or beyond them.
    Cut,
    /// It is whole if the chain ended as it should.
    Open,
}

/// Some assembly in Go's runtime has no frame, most of all before Go 1.21. All its callers have
/// one, so the chain lacks exactly one function.
#[derive(Clone, Copy)]
pub(super) struct HiddenCaller {
    /// An address in the function that it had the assembly call.
    pub closure: Option<RuntimeAddr>,
}

impl Unwinder {
    /// Judges the frames of a chain, innermost first. `is_terminated` says whether a return address
    /// of 0 follows them.
    pub fn judge(
        &mut self,
        task: &Task<'_>,
        links: impl DoubleEndedIterator<Item = Link> + Clone,
        is_terminated: bool,
    ) -> Verdict {
        let (mut count, mut may_be_outermost, mut is_sure) = (0, false, false);
        for link in links.clone() {
            let Some(mapping) = task.space.find(link.address()) else {
                return Verdict::Cut;
            };
            count += 1;
            let (step, table) = self.known.at(task, mapping, link);
            let has_back_chain = table.is_some_and(|table| table.has_back_chain());
            match step {
                Step::Outermost => return Verdict::Whole(count),
                Step::Planted if is_sure => return Verdict::Coroutine(count),
                Step::Unknown if has_back_chain => {}
                _ if step.keeps_chain() => {}
                _ => {
                    return match self.known.is_start_up(mapping, link) {
                        true => Verdict::Whole(count),
                        false => Verdict::Cut,
                    };
                }
            }
            // No thread begins in generated code, and nothing is known of a file without tables.
            let is_undescribed = matches!(step, Step::FollowChain | Step::Unknown) && count > 1;
            may_be_outermost = table.is_some() && (is_terminated || is_undescribed);
            is_sure = matches!(step, Step::Rule(_));
        }
        let mut outer = links.rev().take(START_UP_FRAMES);
        let is_start_up = |link: Link| {
            let mapping = task.space.find(link.address());
            mapping.is_some_and(|mapping| self.known.is_start_up(mapping, link))
        };
        match (outer.any(is_start_up), may_be_outermost) {
            (true, _) => Verdict::Whole(count),
            (false, true) => Verdict::Open,
            (false, false) => Verdict::Cut,
        }
    }

    /// Goes on where the copy of the stack ends, with the `entries` that the kernel found from the
    /// same frame on. If that frame hides its caller, `hidden` has what is known of the gap.
    pub(super) fn join(
        &mut self,
        task: &Task<'_>,
        entries: &[u64],
        mut hidden: Option<HiddenCaller>,
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let mut is_sure = true;
        let mut last = None;
        for &pc in entries {
            let link = Link::caller(pc);
            let mapping = task.space.find(link.address());
            let Some(mapping) = mapping.filter(|_| (1..PERF_CONTEXT_MAX).contains(&pc)) else {
                if pc == 0 && is_sure && hidden.is_none() {
                    return true;
                }
                break;
            };
            if let Some(hidden) = hidden {
                let start = self.start_of(hidden, task, mapping, pc);
                if start.and_then(|start| Some(push(task.space.find(start)?, start))) != Some(true)
                {
                    return false;
                }
            }
            let (step, table) = self.known.at(task, mapping, link);
            if *step == Step::Planted {
                return is_sure && push(mapping, RuntimeAddr(pc));
            }
            if !push(mapping, link.address()) {
                return false;
            }
            if *step == Step::Outermost {
                return true;
            }
            let is_go =
                || table.is_some_and(|table| table.is_go(mapping.offset_of(link.address())));
            is_sure = matches!(step, Step::Rule(_));
            let hides = *step == Step::HidesCaller || is_sure && !step.keeps_chain() && is_go();
            hidden = hides.then_some(HiddenCaller { closure: None });
            last = Some((mapping, link));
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
