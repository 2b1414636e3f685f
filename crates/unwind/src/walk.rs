//! Walks from a sample's registers through the copy of its stack.

use profile::RuntimeAddr;
use runtimes::hotspot::InterpretedCall;

use crate::arch::Arch;
use crate::follow::HiddenCaller;
use crate::frame::{Frame, Reached};
use crate::java;
use crate::rule::{FixedFrame, GoRole, Step};
use crate::space::Mapping;
use crate::task::{Link, Task, UserState};
use crate::unwinder::Unwinder;
use crate::x86::CallSite;

impl UserState<'_> {
    /// The place of the stack pointer among the [registers](Self::registers) of a sample of 64 bits.
    pub fn position_of_stack_pointer() -> Option<usize> {
        let arch = Arch::of_process(false)?;
        arch.sampled.iter().position(|&(_, slot)| slot == arch.sp)
    }

    /// The address of the first byte of the copy.
    pub fn stack_pointer(&self) -> Option<u64> {
        Frame::innermost(Arch::of_process(self.is_32_bit)?, self)?.sp()
    }
}

impl Unwinder {
    /// Gives each frame to `push`, innermost first, until `push` returns false. Returns whether the
    /// outermost frame was reached. A frame of HotSpot's interpreter is followed by one at the
    /// address of its bytecode, which lies outside the mapping.
    ///
    /// `chain` has the return addresses that the kernel found, if it looked. `sampled` is the
    /// sample's address if that lies in user space, and replaces the innermost frame's.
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
        let is_in_kernel = sampled.is_none() || state.is_of_blocked_thread();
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
        if let Some(address) = sampled
            && let Some(mapping) = task.space.find(address)
        {
            push(mapping, address);
        }
        is_whole && sampled.is_none()
    }

    /// The address of the bytecode that ran, if the thread was `sampled` in HotSpot's interpreter.
    /// The copy of the stack need hold only the innermost frame.
    pub fn bytecode(
        task: &Task<'_>,
        state: &UserState<'_>,
        sampled: RuntimeAddr,
    ) -> Option<RuntimeAddr> {
        let mapping = task.space.find(sampled)?;
        let jvm = mapping.code.jvm_in(task.pid)?;
        let frame = Frame::innermost(Arch::of_process(state.is_32_bit)?, state)?;
        let step = java::step_at(jvm, task, Link::interrupted(frame.pc()?))?;
        let call = (step == Step::Interpreter).then(|| interpreted_call(task, mapping, &frame));
        Some(RuntimeAddr(call??.address))
    }

    fn unwind_from(
        &mut self,
        task: &Task<'_>,
        mut frame: Frame<'_>,
        chain: &[u64],
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let (mut was_in_file, mut callee) = (false, None);
        let (mut is_scheduling, mut was_frameless) = (false, false);
        let mut last_mapping: Option<&Mapping> = None;
        while let Some(pc) = frame.pc() {
            if pc == 0 {
                return was_in_file;
            }
            let is_caller = frame.reached != Reached::Interrupt;
            let link = Link { pc, is_caller };
            let same = last_mapping.filter(|last| (last.start..last.end).contains(&link.address()));
            last_mapping = same.or_else(|| task.space.find(link.address()));
            let Some(mapping) = last_mapping else {
                return false;
            };
            if frame.pointer().is_none()
                && let Some(pointer) = self.find_pointer(task, mapping, link, &frame)
            {
                frame.set_pointer(pointer);
            }
            if let Some(pointers) = &mut self.stack_pointers {
                pointers.push(frame.sp().unwrap_or(0));
            }
            let (step, table) = self.known.at(task, mapping, link);
            if matches!(step, Step::Planted) {
                return frame.reached == Reached::Rule && push(mapping, RuntimeAddr(pc));
            }
            // The stub made no call: its address was put in the place of the caller's.
            if matches!(step, Step::CallersInHeap) && is_caller {
                return false;
            }
            // Nothing called a signal trampoline: the handler returns to its first byte.
            let is_signal_frame = matches!(step, Step::Rule(rule) if rule.is_signal_frame);
            let shown = RuntimeAddr(link.address().0 + u64::from(is_caller && is_signal_frame));
            if !push(mapping, shown) {
                return false;
            }
            let mut sp_on_entry = None;
            if matches!(step, Step::Interpreter) {
                let call = interpreted_call(task, mapping, &frame);
                if let Some((pointers, _)) = self.stack_pointers.as_mut().zip(call) {
                    pointers.push(frame.sp().unwrap_or(0));
                }
                if !call.map_or(is_caller, |call| push(mapping, RuntimeAddr(call.address))) {
                    return false;
                }
                sp_on_entry = call.and_then(|call| call.callers_sp);
            }

            was_in_file = table.is_some();
            is_scheduling |= step.has_role(GoRole::Scheduler);
            let (sp, pointer) = (frame.sp(), frame.pointer());
            let (keeps_chain, hides_caller) =
                (step.keeps_chain(), matches!(step, Step::HidesCaller));
            let caller_pc = match (step, table) {
                (Step::Outermost, _) => return true,
                (Step::LeftGoroutine, _) => return is_scheduling,
                // The code of a missing file may have no frame, and the chain would skip its caller.
                (Step::FollowChain, Some(table))
                    if table.arch().is_none() && is_unread(mapping) =>
                {
                    return false;
                }
                (Step::Rule(rule), Some(table)) => {
                    frame.step_by_rule(rule, table, &mut self.restored)
                }
                (Step::FollowChain, _) => frame.step_by_chain(),
                (Step::Interpreter, _) if let Some(sp) = sp_on_entry => {
                    let Some(pc) = frame.step_from_entry(sp, |pc| is_generated(task, pc)) else {
                        return false;
                    };
                    Some(pc)
                }
                (Step::Interpreted | Step::Interpreter, _) => frame.step_from_interpreter(),
                (&Step::Fixed(fixed), _) => self.step_by_size(task, &mut frame, fixed),
                (Step::Shaped { shape, .. }, _) => frame.step_by_shape(shape),
                (Step::HidesCaller, _) => None,
                _ => return was_in_file && frame.is_at_end_of_chain(),
            };
            if caller_pc.is_none() {
                let pointer = pointer.filter(|_| keeps_chain || hides_caller);
                let rest = pointer.and_then(|pointer| frame.rest_of_chain(chain, pointer, sp?));
                let hidden = hides_caller.then_some(HiddenCaller { closure: callee });
                return rest.is_some_and(|rest| self.join(task, rest, hidden, push));
            }
            callee = Some(shown);
            // An interrupted function can be without a frame of its own. So can glibc's callers of
            // POWER's vDSO, which makes room for them. Two such steps in a row could be a loop.
            let may_lack_frame = !is_caller || frame.has_back_chain() && !was_frameless;
            was_frameless = may_lack_frame && frame.sp() == sp && caller_pc != Some(pc);
            if !(frame.sp() > sp || was_frameless || is_signal_frame || caller_pc == Some(0)) {
                return false;
            }
        }
        false
    }

    /// `/proc` does not show a blocked thread's frame pointer. If the function at `link` keeps one,
    /// its code tells the value, which is believed if a return address lies above it.
    fn find_pointer(
        &mut self,
        task: &Task<'_>,
        mapping: &Mapping,
        link: Link,
        frame: &Frame<'_>,
    ) -> Option<u64> {
        let (step, _) = self.known.at(task, mapping, link);
        if !matches!(step, Step::Rule(rule) if rule.keeps_chain) {
            return None;
        }
        let pointer = frame
            .sp()?
            .checked_add(self.known.pointer_distance(mapping, link)?)?;
        let pc = frame.return_address_above(pointer)?;
        let caller = task.space.find(Link::caller(pc).address())?;
        (self.known.call_site(caller, pc)? != CallSite::NoCall).then_some(pointer)
    }

    /// Takes a step that was read from machine code, if it leads to just after a call. Generated
    /// code also pushes return addresses by hand, so there any address will do.
    fn step_by_size(
        &mut self,
        task: &Task<'_>,
        frame: &mut Frame<'_>,
        fixed: FixedFrame,
    ) -> Option<u64> {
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

fn is_unread(mapping: &Mapping) -> bool {
    (mapping.code.reader()).is_some_and(|reader| reader.failure().is_some())
}

fn is_generated(task: &Task<'_>, address: u64) -> bool {
    let mapping = task.space.find(RuntimeAddr(address));
    mapping.is_some_and(|mapping| mapping.code.jvm_in(task.pid).is_some())
}

fn interpreted_call(
    task: &Task<'_>,
    mapping: &Mapping,
    frame: &Frame<'_>,
) -> Option<InterpretedCall> {
    let jvm = mapping.code.jvm_in(task.pid)?;
    jvm.visit_frame(&frame.of_interpreter()?, task.time)
}

/// Whether x86-64's `syscall` is just before `pc`, or the code there cannot be read.
fn may_be_in_system_call(task: &Task<'_>, pc: u64) -> bool {
    let (address, mut bytes) = (RuntimeAddr(pc.wrapping_sub(2)), [0; 2]);
    let read = |mapping: &Mapping| mapping.code.read(mapping.offset_of(address), &mut bytes);
    task.space.find(address).map(read) != Some(2) || bytes == [0x0f, 0x05]
}
