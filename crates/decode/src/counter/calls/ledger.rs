//! Sums the calls that have ended, and turns them into counts at each checkpoint.
//!
//! Calls with the same labels form an account, whose number and time are exact. While only some
//! calls get stacks, the others of an account are divided among those stacks, each by the inverse
//! of its chance, and in the order of time.

use std::sync::Arc;

use profile::{Context, EventId, LabelKey, Labels, Latency, StackId, Stamp};

use crate::HashMap;
use crate::batch::Batch;
use crate::frames::{FrameKind, UNSAMPLED_CALL};
use crate::origin::Origin;
use crate::probe_sites::ProbeSites;
use crate::system_calls::{Errno, Number};
use crate::wall_clock::HeldStack;

/// What the calls of one thread are counted under, in a form that outlives a batch.
#[derive(Debug)]
pub(super) struct Caller {
    /// The context, in which the id of `app` must replace the application.
    pub context: Context,
    pub app: FrameKind,
    pub labels: Labels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Callee {
    System(Number),
    /// A position in [`ProbeSites::functions`].
    Function(u32),
}

#[derive(Clone, Debug)]
pub(super) struct SampledStack {
    /// The stack among those of each of the ledger's [events](Ledger::events).
    pub held: Arc<[HeldStack; 2]>,
    /// One call in so many had its stack taken.
    pub period: u64,
}

#[derive(Debug)]
pub(super) struct Call {
    pub caller: Arc<Caller>,
    pub callee: Callee,
    pub stack: Option<SampledStack>,
    /// Whether chance decided if the call got its stack.
    pub is_in_lottery: bool,
    pub entered: u64,
    /// `None` unless the return was seen.
    pub duration: Option<u64>,
    pub error: Option<Errno>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct AccountKey {
    /// The address of the caller, which the account keeps alive.
    caller: usize,
    callee: Callee,
    file: Option<Arc<str>>,
    latency: Option<Latency>,
    error: Option<Errno>,
    is_in_lottery: bool,
}

/// Calls that ended in one slice, of which `time` is a moment.
#[derive(Clone, Copy, Debug)]
struct Sum {
    time: u64,
    calls: u64,
    nanoseconds: u64,
}

impl Sum {
    /// Takes so many `calls` out of the sum, with their part of its time.
    fn split_off(&mut self, calls: u64) -> Self {
        let nanoseconds = part_of(self.nanoseconds, calls, self.calls);
        self.calls -= calls;
        self.nanoseconds -= nanoseconds;
        Self {
            calls,
            nanoseconds,
            ..*self
        }
    }
}

fn part_of(amount: u64, part: u64, whole: u64) -> u64 {
    let whole = u128::from(whole.max(1));
    ((u128::from(amount) * u128::from(part) + whole / 2) / whole) as u64
}

#[derive(Debug)]
struct Account {
    caller: Arc<Caller>,
    with_stacks: Vec<(SampledStack, Sum)>,
    without_stacks: Vec<Sum>,
    /// The end of the slice of the last sum without a stack.
    slice_ends: u64,
}

impl Account {
    /// Calls `count` with all sums, and the stack of each if there is one.
    fn divide(self, is_in_lottery: bool, mut count: impl FnMut(Option<&SampledStack>, Sum)) {
        let weight = |stack: &SampledStack| if is_in_lottery { stack.period - 1 } else { 0 };
        let mut weights: u64 = self.with_stacks.iter().map(|(s, _)| weight(s)).sum();
        // If stacks were lost, the few that are left must not stand for all calls. They are stretched
        // by no more than three of their standard deviations.
        let squares: u64 = self.with_stacks.iter().map(|(s, _)| weight(s).pow(2)).sum();
        let calls: u64 = self.without_stacks.iter().map(|sum| sum.calls).sum();
        let mut calls = calls.min(weights + 3 * squares.isqrt());
        let mut others = self.without_stacks.into_iter().peekable();
        for (stack, own) in &self.with_stacks {
            count(Some(stack), *own);
            let mut due = part_of(calls, weight(stack), weights);
            (calls, weights) = (calls - due, weights - weight(stack));
            while due > 0
                && let Some(next) = others.peek_mut()
            {
                let part = next.split_off(due.min(next.calls));
                due -= part.calls;
                count(Some(stack), part);
                others.next_if(|next| next.calls == 0);
            }
        }
        others.for_each(|sum| count(None, sum));
    }
}

#[derive(Debug)]
pub(super) struct Ledger {
    /// `CALLS` and `CALL_TIME`.
    pub events: [EventId; 2],
    pub origin: Option<Origin>,
    accounts: HashMap<AccountKey, Account>,
    /// The nanoseconds that have not made a whole count yet.
    remainder: u64,
}

impl Ledger {
    pub fn new(events: [EventId; 2], origin: Option<Origin>) -> Self {
        Self {
            events,
            origin,
            accounts: HashMap::default(),
            remainder: 0,
        }
    }

    pub fn add(&mut self, call: Call, file: Option<Arc<str>>) {
        let key = AccountKey {
            caller: Arc::as_ptr(&call.caller).addr(),
            callee: call.callee,
            file,
            latency: call.duration.map(Latency::of),
            error: call.error,
            is_in_lottery: call.is_in_lottery,
        };
        let account = self.accounts.entry(key).or_insert_with(|| Account {
            caller: call.caller,
            with_stacks: Vec::new(),
            without_stacks: Vec::new(),
            slice_ends: 0,
        });
        let nanoseconds = call.duration.unwrap_or(0);
        let time = call.entered.saturating_add(nanoseconds);
        let sum = Sum {
            time,
            calls: 1,
            nanoseconds,
        };
        match (call.stack, account.without_stacks.last_mut()) {
            (Some(stack), _) => account.with_stacks.push((stack, sum)),
            (None, Some(last)) if (last.time..account.slice_ends).contains(&time) => {
                last.calls += 1;
                last.nanoseconds += nanoseconds;
            }
            (None, _) => {
                account.without_stacks.push(sum);
                account.slice_ends = (self.origin).map_or(u64::MAX, |at| at.slice_at(time).1);
            }
        }
    }

    /// Moves all accounts to `batch`.
    pub fn close(&mut self, sites: &ProbeSites, batch: &mut Batch) {
        let unit = batch.counts(self.events[1]).event().count.max(1);
        for (key, account) in self.accounts.drain() {
            let labels = key.labels(account.caller.labels.clone(), sites);
            let labels = (self.events).map(|event| batch.counts(event).profile.add_labels(&labels));
            let context = Context {
                app: batch.kinds.add(&account.caller.app),
                ..account.caller.context
            };
            account.divide(key.is_in_lottery, |stack, sum| {
                self.remainder += sum.nanoseconds;
                let amounts = [sum.calls, self.remainder / unit];
                self.remainder %= unit;
                for (nth, event) in self.events.into_iter().enumerate() {
                    let stack = match stack {
                        Some(stack) => stack.held[nth].id_in(event, batch),
                        None => batch.counts(event).stack(StackId::ROOT, &[UNSAMPLED_CALL]),
                    };
                    let counts = batch.counts(event);
                    let stamp = Stamp {
                        slice: counts.slice(self.origin, sum.time).id,
                        labels: labels[nth],
                    };
                    counts.add(context, stack, stamp, amounts[nth]);
                }
            });
        }
    }
}

impl AccountKey {
    /// The `labels` of the caller, with those of the call.
    fn labels(&self, labels: Labels, sites: &ProbeSites) -> Labels {
        let call = match self.callee {
            Callee::System(number) => number.name().into(),
            Callee::Function(function) => sites.functions[function as usize].name.as_str().into(),
        };
        let own = [
            (LabelKey::Call, Some(call)),
            (LabelKey::File, self.file.clone()),
            (
                LabelKey::Latency,
                self.latency.map(|l| l.to_string().into()),
            ),
            (LabelKey::Error, self.error.map(|error| error.name().into())),
        ];
        let known = own
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)));
        known.fold(labels, |labels, (key, value)| labels.with(key, value))
    }
}
