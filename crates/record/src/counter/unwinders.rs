//! Threads that unwind and count copied stacks, when one thread cannot do so for all CPUs.
//!
//! A sample is passed on once it is in order, with its address space and all that it is filed
//! under. So a thread needs nothing from the others, and counts into a batch of its own.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use profile::{Context, Event, Labels, Stamp, Unplaced};

use crate::batch::{Batch, KERNEL};
use crate::queue::Store;
use crate::space::AddressSpace;
use crate::stack::StackWalker;
use crate::{Code, Origin, SampleRecord};

/// A bundle is worth waking a thread for, and still fits in a CPU's cache.
const BUNDLE_BYTES: usize = 256 << 10;
const BUNDLE_SAMPLES: usize = 256;
/// When a thread has so many bundles to do, counting waits for it.
const MOST_BUNDLES: usize = 16;
const ALIVE: &str = "an unwinding thread ends only with its recorder";

/// What a sample is filed under, all but its stack.
#[derive(Debug)]
pub(super) struct Filing {
    pub event: usize,
    pub context: Context,
    /// `None` for a kernel thread.
    pub app: Option<Arc<Code>>,
    pub space: AddressSpace,
    pub labels: Labels,
    pub origin: Option<Origin>,
    pub counts: u64,
}

#[derive(Debug, Default)]
struct Bundle {
    /// The samples without their stacks, which are in `stacks` in the same order.
    samples: Vec<(SampleRecord<'static>, Filing)>,
    stacks: Store,
}

enum Order {
    Count(Bundle),
    HandOver(Sender<Batch>),
}

#[derive(Debug)]
struct Thread {
    orders: Sender<Order>,
    done: Mutex<Receiver<Bundle>>,
    /// How many bundles it has been given and has not given back.
    bundles: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Unwinders {
    threads: Vec<Thread>,
    next: usize,
    filling: Bundle,
}

impl Unwinders {
    pub fn is_empty(&self) -> bool {
        self.threads.is_empty()
    }

    /// Starts threads until there are `count`, or no more can be had.
    pub fn grow_to(&mut self, count: usize, events: &[Event], walker: &StackWalker) {
        while self.threads.len() < count {
            let ((orders, inbox), (outbox, done)) = (mpsc::channel(), mpsc::channel());
            let (events, walker) = (events.to_vec(), walker.twin());
            let work = move || obey(&inbox, &outbox, &events, walker);
            let builder = std::thread::Builder::new().name("unwinding".into());
            if builder.spawn(work).is_err() {
                return;
            }
            self.threads.push(Thread {
                orders,
                done: Mutex::new(done),
                bundles: 0,
            });
        }
    }

    pub(super) fn pass_on(&mut self, sample: &SampleRecord<'_>, filing: Filing) {
        let Bundle { samples, stacks } = &mut self.filling;
        stacks.put(sample);
        let bare = SampleRecord {
            time: sample.time,
            pid: sample.pid,
            mode: sample.mode,
            ip: sample.ip,
            ..SampleRecord::default()
        };
        samples.push((bare, filing));
        if samples.len() >= BUNDLE_SAMPLES || stacks.size() >= BUNDLE_BYTES {
            self.send();
        }
    }

    fn send(&mut self) {
        self.next = (self.next + 1) % self.threads.len();
        let thread = &mut self.threads[self.next];
        let done = thread.done.get_mut().expect(ALIVE);
        let spare = match thread.bundles {
            MOST_BUNDLES.. => Some(done.recv().expect(ALIVE)),
            _ => done.try_recv().ok(),
        };
        thread.bundles += usize::from(spare.is_none());
        let full = std::mem::replace(&mut self.filling, spare.unwrap_or_default());
        thread.orders.send(Order::Count(full)).expect(ALIVE);
        self.filling.samples.clear();
        self.filling.stacks.clear();
    }

    /// What each thread has counted since the last call, once all have finished.
    pub fn take_batches(&mut self) -> Vec<Batch> {
        if !self.filling.samples.is_empty() {
            self.send();
        }
        let answers = Vec::from_iter(self.threads.iter().map(|thread| {
            let (reply, answer) = mpsc::channel();
            thread.orders.send(Order::HandOver(reply)).expect(ALIVE);
            answer
        }));
        let batches = Vec::from_iter(answers.iter().map(|answer| answer.recv().expect(ALIVE)));
        // The bundles that have come back hold on to files.
        for thread in &mut self.threads {
            thread.bundles -= thread.done.get_mut().expect(ALIVE).try_iter().count();
        }
        batches
    }
}

fn obey(
    orders: &Receiver<Order>,
    done: &Sender<Bundle>,
    events: &[Event],
    mut walker: StackWalker,
) {
    let mut batch = Batch::new(events).beside_another();
    for order in orders {
        match order {
            Order::Count(mut bundle) => {
                for (index, (sample, filing)) in (0..).zip(&bundle.samples) {
                    let (chain, user) = bundle.stacks.take(index);
                    let sample = SampleRecord {
                        chain,
                        user,
                        ..*sample
                    };
                    count(&sample, filing, &mut walker, &mut batch);
                }
                let _ = done.send(bundle);
            }
            Order::HandOver(reply) => {
                walker.forget_unmapped_code();
                let next = batch.successor(events).beside_another();
                let _ = reply.send(std::mem::replace(&mut batch, next));
            }
        }
    }
}

fn count(sample: &SampleRecord<'_>, filing: &Filing, walker: &mut StackWalker, batch: &mut Batch) {
    let empty = walker.walk(sample, Some(&filing.space), batch);
    if walker.frames.is_empty() {
        return batch.tallies[filing.event].unplaced(Unplaced::NoMapping);
    }
    let context = Context {
        app: filing.app.as_ref().map_or(KERNEL, |code| batch.image(code)),
        ..filing.context
    };
    let tally = &mut batch.tallies[filing.event];
    let stack = tally.stack(empty, &walker.frames);
    let stamp = Stamp {
        slice: tally.slice(filing.origin, sample.time).0,
        labels: tally.profile.add_labels(&filing.labels),
    };
    tally.count(context, stack, stamp, filing.counts);
}
