//! Between the batch and the threads' clocks: stacks go to the clocks, and their ticks become counts.

use profile::{EventId, Frame, RuntimeAddr, StackId, Stamp, State};
use unwind::UserState;

use super::attribution::{Attributor, app_id};
use crate::batch::Batch;
use crate::change::{BlockedAt, ThreadId};
use crate::frames::{FrameKind, UNSAMPLED_RUN, UNSAMPLED_WAIT};
use crate::labels::Circumstances;
use crate::origin::Origin;
use crate::sample::Sample;
use crate::tasks::App;
use crate::wall_clock::{HeldStack, ThreadClocks, ThreadTicks};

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

/// Adds the ticks that are `due` to the counts of the event of `clocks`.
pub(super) fn count(
    due: ThreadTicks,
    clocks: &ThreadClocks,
    origin: Option<Origin>,
    attributor: &mut Attributor,
    batch: &mut Batch,
) {
    let (thread, event, interval) = (due.thread, clocks.event, clocks.interval);
    let process = attributor.tasks.process(thread.pid);
    let app = process.map_or(&App::Kernel, |process| &process.app);
    let (is_kernel_thread, app) = (matches!(app, App::Kernel), app_id(app, batch));
    let mut labels_by_state = [None; State::ALL.len()];
    for mut ticks in due.ticks {
        // Hundreds of kernel threads do nothing but wait for work.
        if is_kernel_thread && ticks.state == State::Blocked {
            continue;
        }
        let Some(labels) = *labels_by_state[ticks.state as usize].get_or_insert_with(|| {
            let circumstances = Circumstances::of_ticks(thread, ticks.state);
            (attributor.labeler).add_to(&mut batch.counts(event).profile, event, circumstances)
        }) else {
            continue;
        };
        let stack = match (&ticks.stack, ticks.state) {
            (Some(stack), _) => stack.id_in(event, batch),
            (None, State::Running) => batch.counts(event).stack(StackId::ROOT, &[UNSAMPLED_RUN]),
            (None, _) => batch.counts(event).stack(StackId::ROOT, &[UNSAMPLED_WAIT]),
        };
        let context = attributor.context(app, thread, ticks.cpu);
        let counts = batch.counts(event);
        while ticks.count > 0 {
            let slice = counts.slice(origin, ticks.first);
            let in_slice = slice
                .times
                .end
                .saturating_sub(ticks.first)
                .div_ceil(interval);
            let (in_slice, slice) = (in_slice.clamp(1, ticks.count), slice.id);
            (counts.profile).add_cell(context, stack, Stamp { slice, labels }, in_slice);
            ticks.first += in_slice * interval;
            ticks.count -= in_slice;
        }
    }
}
