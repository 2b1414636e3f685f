//! Threads that help to unwind and count copied stacks, when one thread cannot do so for all CPUs.
//!
//! A sample is passed on once it is in order, with its address space and all that it is filed
//! under. So a thread needs nothing from the others, and counts into a batch of its own.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use profile::{Context, Event, Labels, Stamp, Unplaced};

use crate::batch::{Batch, KERNEL};
use crate::queue::Store;
use crate::stack::StackWalker;
use crate::{Origin, SampleRecord};
use unwind::AddressSpace;
use unwind::Code;

/// A bundle is worth waking a thread for, and still fits in a CPU's cache.
const BUNDLE_BYTES: usize = 256 << 10;
const BUNDLE_SAMPLES: usize = 256;
/// While each thread has so many bundles to do, the counting thread unwinds too.
const MOST_BUNDLES: usize = 4;
const ALIVE: &str = "an unwinding thread ends only with its recorder";

/// What a sample is filed under, all but its stack and its time.
#[derive(Debug)]
pub(super) struct Filing {
    pub event: usize,
    pub context: Context,
    /// `None` for a kernel thread.
    pub app: Option<Arc<Code>>,
    pub space: AddressSpace,
    pub labels: Labels,
}

#[derive(Debug)]
struct Passed {
    /// Without its stack.
    sample: SampleRecord<'static>,
    filing: Arc<Filing>,
    origin: Option<Origin>,
    counts: u64,
}

#[derive(Debug, Default)]
struct Bundle {
    samples: Vec<Passed>,
    /// Their stacks, in the same order.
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
    /// The thread that `filling` is for.
    next: usize,
    filling: Bundle,
    spares: Vec<Bundle>,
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

    /// Whether a thread can take another sample.
    pub(super) fn have_room(&mut self) -> bool {
        if !self.filling.samples.is_empty() {
            return true;
        }
        (0..self.threads.len()).any(|_| {
            self.next = (self.next + 1) % self.threads.len();
            let thread = &mut self.threads[self.next];
            for mut spare in thread.done.get_mut().expect(ALIVE).try_iter() {
                thread.bundles -= 1;
                spare.samples.clear();
                spare.stacks.clear();
                self.spares.push(spare);
            }
            thread.bundles < MOST_BUNDLES
        })
    }

    pub(super) fn pass_on(
        &mut self,
        sample: &SampleRecord<'_>,
        filing: &Arc<Filing>,
        origin: Option<Origin>,
        counts: u64,
    ) {
        let Bundle { samples, stacks } = &mut self.filling;
        stacks.put(sample);
        let bare = SampleRecord {
            time: sample.time,
            pid: sample.pid,
            mode: sample.mode,
            ip: sample.ip,
            ..SampleRecord::default()
        };
        samples.push(Passed {
            sample: bare,
            filing: filing.clone(),
            origin,
            counts,
        });
        if samples.len() >= BUNDLE_SAMPLES || stacks.size() >= BUNDLE_BYTES {
            self.send();
        }
    }

    fn send(&mut self) {
        let thread = &mut self.threads[self.next];
        thread.bundles += 1;
        let full = std::mem::replace(&mut self.filling, self.spares.pop().unwrap_or_default());
        thread.orders.send(Order::Count(full)).expect(ALIVE);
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
                walker.expect_newer_code();
                for (index, passed) in (0..).zip(&bundle.samples) {
                    let (chain, user) = bundle.stacks.take(index);
                    let sample = SampleRecord {
                        chain,
                        user,
                        ..passed.sample
                    };
                    count(&sample, passed, &mut walker, &mut batch);
                }
                let _ = done.send(bundle);
            }
            Order::HandOver(reply) => {
                walker.forget_unmapped_code();
                let _ = reply.send(batch.take(events));
            }
        }
    }
}

fn count(sample: &SampleRecord<'_>, passed: &Passed, walker: &mut StackWalker, batch: &mut Batch) {
    let filing = &*passed.filing;
    let Some(stack) = walker.stack(sample, Some(&filing.space), batch, filing.event) else {
        return batch.tallies[filing.event].unplaced(Unplaced::NoMapping);
    };
    let context = Context {
        app: filing.app.as_ref().map_or(KERNEL, |code| batch.image(code)),
        ..filing.context
    };
    let tally = &mut batch.tallies[filing.event];
    let stamp = Stamp {
        slice: tally.slice(passed.origin, sample.time).0,
        labels: tally.profile.add_labels(&filing.labels),
    };
    tally.count(context, stack, stamp, (1, passed.counts));
}
