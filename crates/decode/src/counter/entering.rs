//! Enters the time that comes back from the threads' clocks, with its labels.

use profile::{
    Context, EventId, Interrupt, LabelKey, Labels, LabelsId, Slice, StackId, Stamp, State, Waker,
};

use super::attribution::{Attributor, app_id};
use crate::HashMap;
use crate::batch::Batch;
use crate::change::ThreadId;
use crate::event_counts::EventCounts;
use crate::frames::{UNSAMPLED_RUN, UNSAMPLED_WAIT};
use crate::labels::Circumstances;
use crate::origin::Origin;
use crate::tasks::App;
use crate::wall_clock::{Cause, Culprit, Labelled, Place, Reason, Spent, Stretch, ThreadClocks};

/// `labels` with those of `cause`. The `wakers_stack` is among `counts`.
fn with_cause(
    mut labels: Labels,
    cause: &Cause,
    wakers_stack: Option<StackId>,
    counts: &mut EventCounts,
) -> Labels {
    if let Some(kind) = cause.reason.kind {
        labels = labels.with(LabelKey::Wait, kind.name());
    }
    if let Some(file) = &cause.reason.file {
        labels = labels.with(LabelKey::File, file.clone());
    }
    let waker = match (&cause.culprit, wakers_stack) {
        (None, _) => return labels,
        (&Some(Culprit::Interrupt(interrupt)), _) => Waker::Interrupt(interrupt).to_string(),
        (Some(Culprit::Thread { thread, name, .. }), Some(stack)) => {
            counts.wakers.add(name.clone(), thread.pid, stack)
        }
        (Some(Culprit::Thread { thread, name, .. }), None) => {
            let (pid, function) = (thread.pid, None);
            Waker::Thread {
                name,
                pid,
                function,
            }
            .to_string()
        }
    };
    labels.with(LabelKey::Waker, waker)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CulpritKey {
    Nobody,
    Interrupt(Interrupt),
    Thread(u32, Option<StackId>),
}

/// What all the time of one thread in one state shares.
struct InState {
    labels: Labels,
    /// The labels by which threads share an account.
    account: LabelsId,
    no_stack: StackId,
    /// The labels of each cause so far. Most of a thread's waits are like its others.
    causes: HashMap<(Reason, CulpritKey), Labelled>,
}

impl InState {
    fn new(labels: Labels, state: State, counts: &mut EventCounts) -> Self {
        let frame = match state {
            State::Running => UNSAMPLED_RUN,
            _ => UNSAMPLED_WAIT,
        };
        Self {
            account: (counts.profile).add_labels(&labels.clone().without(LabelKey::Pid)),
            labels,
            no_stack: counts.stack(StackId::ROOT, &[frame]),
            causes: HashMap::default(),
        }
    }

    fn labels(&mut self, cause: &Cause, event: EventId, batch: &mut Batch) -> Labelled {
        let stack = cause.wakers_stack().map(|stack| stack.id_in(event, batch));
        let culprit = match cause.culprit {
            None => CulpritKey::Nobody,
            Some(Culprit::Interrupt(interrupt)) => CulpritKey::Interrupt(interrupt),
            Some(Culprit::Thread { thread, .. }) => CulpritKey::Thread(thread.tid, stack),
        };
        *(self.causes.entry((cause.reason.clone(), culprit))).or_insert_with(|| {
            let counts = batch.counts(event);
            let all = with_cause(self.labels.clone(), cause, stack, counts);
            let measured = all.clone().without(LabelKey::Wait).without(LabelKey::File);
            Labelled {
                all: counts.profile.add_labels(&all),
                measured: counts.profile.add_labels(&measured),
            }
        })
    }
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
    let mut states = State::ALL.map(|state| {
        let stretches = spent.stretches.iter().chain(&spent.blamed_late);
        let is_needed = stretches.map(|stretch| stretch.state).any(|of| of == state)
            || spent.estimates.iter().any(|one| one.state == state);
        // Hundreds of kernel threads do nothing but wait for work.
        if !is_needed || is_kernel_thread && state == State::Blocked {
            return None;
        }
        let labels = (attributor.labeler).labels(Circumstances::of_ticks(thread, state))?;
        Some(InState::new(labels, state, batch.counts(event)))
    });
    let context = |cpu| attributor.context(app, thread, cpu);
    for stretch in spent.stretches {
        let Some(shared) = &mut states[stretch.state as usize] else {
            continue;
        };
        let stack = match stretch.place {
            Place::Stack(stack) => Some(stack.id_in(event, batch)),
            Place::Estimated => None,
            Place::Unknown => Some(shared.no_stack),
        };
        let labels = shared.labels(&stretch.cause, event, batch).all;
        let account = ledger.account((context(stretch.cpu), shared.account), shared.no_stack);
        let mut times = stretch.times;
        while !times.is_empty() {
            let slice = batch.counts(event).slice(origin, times.start);
            let end = slice.times.end.clamp(times.start + 1, times.end);
            account.add(stack, labels, &slice, end - times.start);
            times.start = end;
        }
    }
    for estimate in spent.estimates {
        if let Some(shared) = &mut states[estimate.state as usize] {
            let stack = estimate.stack.id_in(event, batch);
            let claimant = (stack, shared.labels(&estimate.cause, event, batch));
            let account = ledger.account((context(estimate.cpu), shared.account), shared.no_stack);
            account.claim(
                estimate.time,
                claimant,
                estimate.length,
                estimate.is_partial,
            );
        }
    }
    if let (Some(blocked), Some(origin)) = (&states[State::Blocked as usize], origin) {
        for stretch in spent.blamed_late {
            let owner = (context(stretch.cpu), blocked.labels.clone());
            enter_late(&stretch, owner, origin, event, batch);
        }
    }
}

/// Enters a `stretch` among the batch's late wakers. It can be hours long, so it gets wide slices.
fn enter_late(
    stretch: &Stretch,
    (context, labels): (Context, Labels),
    origin: Origin,
    event: EventId,
    batch: &mut Batch,
) {
    let event = batch.counts(event).event().clone();
    let late = (batch.late_wakers).get_or_insert_with(|| EventCounts::new(&event));
    let stack = match &stretch.place {
        Place::Stack(stack) => stack.id_among(late, &mut batch.kinds),
        Place::Estimated | Place::Unknown => late.stack(StackId::ROOT, &[UNSAMPLED_WAIT]),
    };
    let wakers_stack = (stretch.cause.wakers_stack()).map(|s| s.id_among(late, &mut batch.kinds));
    let labels = with_cause(labels, &stretch.cause, wakers_stack, late);
    let labels = late.profile.add_labels(&labels);
    // What came before the origin is in a session that has been closed.
    let [mut from, to] =
        [stretch.times.start, stretch.times.end].map(|t| t.saturating_sub(origin.time));
    while from < to {
        let mut slice = Slice::around(origin.started, from);
        if slice.start == from {
            slice = slice.widened_until(to);
        }
        let length = slice.end().min(to) - from;
        let slice = late.profile.add_slice(Some(slice));
        // The ledger has rounded either way, and no count that it made may be left behind.
        late.add(
            context,
            stack,
            Stamp { slice, labels },
            length.div_ceil(event.count.max(1)),
        );
        from += length;
    }
}
