//! The stacks that go from the batch to the threads' clocks.

use profile::{EventId, Frame, RuntimeAddr, StackId};
use unwind::UserState;

use crate::batch::Batch;
use crate::change::{BlockedAt, ThreadId};
use crate::frames::FrameKind;
use crate::sample::Sample;
use crate::wall_clock::HeldStack;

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
