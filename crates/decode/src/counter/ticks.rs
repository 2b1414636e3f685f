//! The stacks that go from the batch to the threads' clocks.

use profile::{EventId, Frame, RuntimeAddr, StackId, Unplaced};
use unwind::UserState;

use super::{Counter, waking};
use crate::batch::Batch;
use crate::change::{BlockedAt, ThreadId, WakingBy};
use crate::frames::FrameKind;
use crate::sample::Sample;
use crate::wall_clock::{HeldStack, KernelSite};

/// A sample from which the stack of a thread that `/proc` shows as blocked can be unwound.
pub(super) fn sample_of_blocked(time: u64, thread: ThreadId, at: &BlockedAt) -> Sample<'_> {
    let [stack_pointer, address] = at.registers;
    Sample {
        time,
        pid: thread.pid,
        tid: thread.tid,
        ip: RuntimeAddr(address),
        user: Some(UserState {
            is_32_bit: (stack_pointer | address) >> 32 == 0,
            registers: &at.registers,
            stack: &at.stack,
        }),
        ..Sample::default()
    }
}

/// `frames` without the kernel's, unless they are all the kernel's. Many waits can be seen only
/// from user space, so all must end there to be comparable.
pub(super) fn from_user_space<'a>(frames: &'a [Frame], batch: &Batch) -> &'a [Frame] {
    let is_users = |frame: &Frame| {
        !matches!(
            batch.kinds.get(frame.image),
            FrameKind::Kernel | FrameKind::Doubt
        )
    };
    &frames[frames.iter().position(is_users).unwrap_or(0)..]
}

/// Keeps the stack of `frames` for a clock, and enters it in the books as a sample of `event`.
/// `None` if there are no frames.
pub(super) fn hold(
    base: StackId,
    frames: &[Frame],
    event: EventId,
    batch: &mut Batch,
) -> Option<HeldStack> {
    (!frames.is_empty()).then(|| {
        batch.counts(event).note_received(1);
        HeldStack::new(base, frames, event, batch)
    })
}

impl Counter {
    /// `sample` shows where its thread is waking the thread `woken`.
    pub(super) fn take_wakers_stack(&mut self, sample: &Sample<'_>, woken: u32) {
        // An interpreter's frames are known only for the moments at which it was read.
        if let Some(clocks) = self.clocks.as_mut().filter(|clocks| clocks.follows(woken))
            && let Some(by @ WakingBy::Thread(_)) = sample.waking_by()
            && let Some(process) = self.attributor.tasks.process(sample.pid)
            && !self.walker.reads.is_interpreter(sample.pid)
        {
            let base = (self.walker).walk(sample, Some(&process.space), &mut self.batch);
            let frames = from_user_space(&self.walker.frames, &self.batch);
            let stack = HeldStack::new(base, frames, clocks.event, &mut self.batch);
            waking::note(
                (sample.time, woken),
                by,
                Some(stack),
                clocks,
                &self.attributor,
            );
        }
    }

    pub(super) fn give_to_clock(&mut self, sample: &Sample<'_>) {
        let (Some(clocks), Some(attribution)) = (&mut self.clocks, &self.attribution) else {
            return;
        };
        let base = (self.walker).walk(sample, attribution.space.as_ref(), &mut self.batch);
        let (mut frames, mut site) = (&self.walker.frames[..], KernelSite::default());
        if sample.role.samples_switches() {
            let in_user_space = from_user_space(frames, &self.batch);
            let in_kernel = &frames[..frames.len() - in_user_space.len()];
            (frames, site) = (
                in_user_space,
                clocks.lookups.site(in_kernel, sample.arguments()),
            );
        }
        let of_file = self.tracer.as_mut().zip(site.descriptor);
        let opening =
            of_file.and_then(|(tracer, descriptor)| tracer.opening_of(descriptor, sample));
        match hold(base, frames, clocks.event, &mut self.batch) {
            Some(stack) => clocks.sample(sample, stack, site.kind, opening),
            None => (self.batch.counts(clocks.event)).note_unplaced(Unplaced::NoMapping),
        }
    }
}
