//! Unwinds a copy of the user's stack, and judges the kernel's chain of frame pointers.
//!
//! The copy lives only in memory. The step from a frame to its caller's comes from call-frame
//! information, from Go's table, or else from the machine code. Where the copy ends, the kernel's
//! chain goes on if it passed through the same frame.

#![forbid(unsafe_code)]

mod arch;
mod code;
mod elf;
mod follow;
mod frame;
mod generated;
mod go;
mod image_bytes;
mod known;
mod power;
mod rule;
mod space;
mod start_up;
mod table;
#[cfg(all(test, target_endian = "little"))]
mod tests;
mod undescribed;
mod user_state;
mod x86;

use profile::RuntimeAddr;

pub use arch::register_mask;
pub use code::{Backing, Code, Container, ImageReader, Region};
pub use follow::Verdict;
pub use image_bytes::ImageBytes;
pub use power::PowerCallers;
pub use space::{AddressSpace, Mapping};
pub use table::CallFrameTable;
pub use user_state::UserState;

use self::arch::Arch;
use self::follow::HiddenCaller;
use self::frame::{Frame, Reached};
use self::known::KnownSteps;
use self::rule::{FixedFrame, Step};
use self::x86::CallSite;

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;

/// The process that was sampled, at the time of the sample.
pub struct Task<'a> {
    pub pid: u32,
    pub time: u64,
    pub space: &'a AddressSpace,
}

/// Where a frame's function goes on.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub pc: u64,
    /// Otherwise it was interrupted.
    pub is_caller: bool,
}

impl Link {
    pub fn interrupted(pc: u64) -> Self {
        let is_caller = false;
        Self { pc, is_caller }
    }

    pub fn caller(pc: u64) -> Self {
        let is_caller = true;
        Self { pc, is_caller }
    }

    /// A return address can be the first byte of the next function; the byte before it cannot.
    pub fn address(self) -> RuntimeAddr {
        RuntimeAddr(self.pc.wrapping_sub(self.is_caller.into()))
    }
}

#[derive(Debug, Default)]
pub struct Unwinder {
    known: KnownSteps,
    restored: Vec<(u8, Option<u64>)>,
    /// Whether the stack pointer of a task in a system call is stale. Unwinding from there can
    /// reach `main` and still lack a caller.
    pub distrusts_system_calls: bool,
}

impl Unwinder {
    pub fn forget_unmapped_code(&mut self) {
        self.known.forget_unmapped_code();
    }

    /// Says that the next samples may be newer than the code that was read from processes.
    pub fn expect_newer_code(&mut self) {
        self.known.generated.round += 1;
    }

    /// Gives each frame to `push`, innermost first, while that returns true. Returns whether the
    /// outermost was reached. `sampled` replaces the innermost frame's address. `chain` has the
    /// return addresses that the kernel found, if it looked.
    pub fn unwind(
        &mut self,
        task: &Task<'_>,
        state: &UserState<'_>,
        chain: &[u64],
        mut sampled: Option<RuntimeAddr>,
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let arch = Arch::of_process(state.is_32_bit);
        let frame = arch.and_then(|arch| Frame::innermost(arch, state));
        let is_in_kernel = sampled.is_none() || state.registers.len() == 2;
        let is_whole = frame.is_some_and(|frame| {
            let is_stale = self.distrusts_system_calls
                && is_in_kernel
                && (state.is_32_bit || frame.pc().is_none_or(|pc| may_be_in_system_call(task, pc)));
            self.unwind_from(task, frame, chain, |mapping, address| {
                let goes_on = match sampled.take() {
                    Some(sampled) => (task.space.find(sampled)).is_some_and(|at| push(at, sampled)),
                    None => push(mapping, address),
                };
                goes_on && !is_stale
            })
        });
        // The sample itself counts, whatever its registers are worth.
        sampled.and_then(|address| Some(push(task.space.find(address)?, address)));
        is_whole && sampled.is_none()
    }

    fn unwind_from(
        &mut self,
        task: &Task<'_>,
        mut frame: Frame<'_>,
        chain: &[u64],
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let (mut was_in_file, mut callee) = (false, None);
        while let Some(pc) = frame.pc() {
            if pc == 0 {
                return was_in_file;
            }
            let is_caller = frame.reached != Reached::Interrupt;
            let link = Link { pc, is_caller };
            let Some(mapping) = task.space.find(link.address()) else {
                return false;
            };
            if frame.pointer().is_none() {
                self.find_pointer(task, mapping, link, &mut frame);
            }
            let (step, table) = self.known.at(task, mapping, link);
            if *step == Step::Planted {
                return frame.reached == Reached::Rule && push(mapping, RuntimeAddr(pc));
            }
            // Nothing called a signal trampoline: the handler returns to its first byte.
            let is_signal_frame = matches!(step, Step::Rule(rule) if rule.is_signal_frame);
            let shown = RuntimeAddr(link.address().0 + u64::from(is_caller && is_signal_frame));
            if !push(mapping, shown) {
                return false;
            }

            was_in_file = table.is_some();
            let (sp, pointer) = (frame.sp(), frame.pointer());
            let (keeps_chain, hides_caller) = (step.keeps_chain(), *step == Step::HidesCaller);
            let stepped = match (step, table) {
                (Step::Outermost, _) => return true,
                (Step::Rule(rule), Some(table)) => {
                    frame.step_by_rule(rule, table, &mut self.restored)
                }
                (Step::FollowChain, _) => frame.step_by_chain(),
                (Step::Interpreted, _) => frame.step_from_interpreter(),
                (&Step::Fixed(fixed), _) => self.step_by_size(task, &mut frame, fixed),
                (Step::HidesCaller, _) => None,
                _ => return was_in_file && frame.is_at_end_of_chain(),
            };
            if stepped.and(frame.pc()).is_none() {
                let pointer = pointer.filter(|_| keeps_chain || hides_caller);
                let rest = pointer.and_then(|pointer| frame.rest_of_chain(chain, pointer, sp?));
                let hidden = hides_caller.then_some(HiddenCaller { closure: callee });
                return rest.is_some_and(|rest| self.join(task, rest, hidden, push));
            }
            callee = Some(shown);
            // Only an interrupted function can be without a frame of its own.
            let in_place = !is_caller && frame.sp() == sp && frame.pc() != Some(pc);
            if !(frame.sp() > sp || in_place || is_signal_frame || frame.pc() == Some(0)) {
                return false;
            }
        }
        false
    }

    /// `/proc` does not show a blocked thread's frame pointer. If the function at `link` keeps one,
    /// its code tells where that points, which is believed if a return address lies there.
    fn find_pointer(
        &mut self,
        task: &Task<'_>,
        mapping: &Mapping,
        link: Link,
        frame: &mut Frame<'_>,
    ) -> Option<()> {
        let (step, _) = self.known.at(task, mapping, link);
        matches!(step, Step::Rule(rule) if rule.keeps_chain).then_some(())?;
        let pointer = frame
            .sp()?
            .checked_add(self.known.pointer_distance(mapping, link)?)?;
        let pc = frame.return_address_above(pointer)?;
        let caller = task.space.find(Link::caller(pc).address())?;
        (self.known.call_site(caller, pc)? != CallSite::NoCall).then(|| frame.set_pointer(pointer))
    }

    /// Takes a step that was read from machine code, if it leads to just after a call. Generated
    /// code also pushes return addresses by hand, so there any address will do.
    fn step_by_size(
        &mut self,
        task: &Task<'_>,
        frame: &mut Frame<'_>,
        fixed: FixedFrame,
    ) -> Option<()> {
        let is_return_address = frame.return_address(fixed).is_some_and(|pc| {
            let mapping = task.space.find(Link::caller(pc).address());
            mapping.is_some_and(|at| self.known.call_site(at, pc) != Some(CallSite::NoCall))
        });
        match (is_return_address, fixed.may_be_chained) {
            (true, _) => frame.step_by_size(fixed),
            (false, true) => frame.step_from_interpreter(),
            (false, false) => None,
        }
    }
}

/// Whether x86-64's `syscall` is just before `pc`, or the code there cannot be read.
fn may_be_in_system_call(task: &Task<'_>, pc: u64) -> bool {
    let (address, mut bytes) = (RuntimeAddr(pc.wrapping_sub(2)), [0; 2]);
    let read = |mapping: &Mapping| mapping.code.read(mapping.offset_of(address), &mut bytes);
    task.space.find(address).map(read) != Some(2) || bytes == [0x0f, 0x05]
}
