//! Between the batch and the threads' clocks: stacks go to the clocks, and their time comes back.

use profile::{EventId, Frame, RuntimeAddr, StackId, State};
use unwind::UserState;

use super::attribution::{Attributor, app_id};
use crate::batch::Batch;
use crate::change::{BlockedAt, ThreadId};
use crate::frames::{FrameKind, UNSAMPLED_RUN, UNSAMPLED_WAIT};
use crate::labels::Circumstances;
use crate::origin::Origin;
use crate::sample::Sample;
use crate::tasks::App;
use crate::wall_clock::{HeldStack, Place, Spent, ThreadClocks};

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

/// Enters the time that `thread` has `spent` in the ledger of `clocks`.
pub(super) fn enter(
    thread: ThreadId,
    spent: Spent,
    clocks: &mut ThreadClocks,
    origin: Option<Origin>,
    attributor: &mut Attributor,
    batch: &mut Batch,
) {
    let (event, ledger) = (clocks.event, &mut clocks.ledger);
    let process = attributor.tasks.process(thread.pid);
    let app = process.map_or(&App::Kernel, |process| &process.app);
    let (is_kernel_thread, app) = (matches!(app, App::Kernel), app_id(app, batch));
    let mut by_state = [None; State::ALL.len()];
    // The key of an account, and its stack for the time that has none.
    let mut find = |state: State, cpu, batch: &mut Batch| {
        let (labels, no_stack) = (*by_state[state as usize].get_or_insert_with(|| {
            // Hundreds of kernel threads do nothing but wait for work.
            if is_kernel_thread && state == State::Blocked {
                return None;
            }
            let (counts, circumstances) =
                (batch.counts(event), Circumstances::of_ticks(thread, state));
            let labels = (attributor.labeler).add_to(&mut counts.profile, event, circumstances)?;
            let frame = if state == State::Running {
                UNSAMPLED_RUN
            } else {
                UNSAMPLED_WAIT
            };
            Some((labels, counts.stack(StackId::ROOT, &[frame])))
        }))?;
        Some(((attributor.context(app, thread, cpu), labels), no_stack))
    };
    for stretch in spent.stretches {
        let Some((key, no_stack)) = find(stretch.state, stretch.cpu, batch) else {
            continue;
        };
        let stack = match stretch.place {
            Place::Stack(stack) => Some(stack.id_in(event, batch)),
            Place::Estimated => None,
            Place::Unknown => Some(no_stack),
        };
        let (account, mut times) = (ledger.account(key, no_stack), stretch.times);
        while !times.is_empty() {
            let slice = batch.counts(event).slice(origin, times.start);
            let end = slice.times.end.clamp(times.start + 1, times.end);
            account.add(stack, &slice, end - times.start);
            times.start = end;
        }
    }
    for estimate in spent.estimates {
        if let Some((key, no_stack)) = find(estimate.state, estimate.cpu, batch) {
            let stack = estimate.stack.id_in(event, batch);
            let account = ledger.account(key, no_stack);
            account.claim(estimate.time, stack, estimate.length, estimate.is_partial);
        }
    }
}
