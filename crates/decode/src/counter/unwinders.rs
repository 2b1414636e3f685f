//! Threads that help to unwind and count copied stacks, when one thread cannot do so for all CPUs.
//!
//! A sample is passed on once it is in order, with its address space and all that it is counted
//! under. So a thread needs nothing from the others, and counts into a batch of its own.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};

use profile::{Context, Event, Stamp, Unplaced};

use super::attribution::PortableAttribution;
use crate::batch::Batch;
use crate::config::SampledKernel;
use crate::frames::FrameKinds;
use crate::origin::Origin;
use crate::payloads::{PayloadId, Payloads};
use crate::sample::Sample;
use crate::stack::StackWalker;

/// A bundle is worth waking a thread for, and still fits in a CPU's cache.
const BUNDLE_BYTES: usize = 256 << 10;
const BUNDLE_SAMPLES: usize = 256;
/// While each thread has so many bundles to do, the counting thread unwinds too.
const MOST_BUNDLES: usize = 4;
const ALIVE: &str = "an unwinding thread ends only with its aggregator";

#[derive(Debug)]
struct PassedSample {
    /// The sample without its payload.
    bare: Sample<'static>,
    payload: PayloadId,
    attribution: Arc<PortableAttribution>,
    origin: Option<Origin>,
    counts: u64,
}

#[derive(Debug, Default)]
struct Bundle {
    samples: Vec<PassedSample>,
    payloads: Payloads,
}

enum Order {
    Count(Bundle),
    HandOver(Sender<Batch>),
}

#[derive(Debug)]
struct Thread {
    orders: Sender<Order>,
    done: Mutex<Receiver<Bundle>>,
    /// How many bundles the thread has been given and has not given back.
    bundles: usize,
}

#[derive(Debug)]
pub(super) struct Unwinders {
    events: Vec<Event>,
    kernel: SampledKernel,
    threads: Vec<Thread>,
    /// The thread that `filling` is for.
    next: usize,
    filling: Bundle,
    spares: Vec<Bundle>,
}

impl Unwinders {
    /// There are no threads until [`grow_to`](Self::grow_to).
    pub fn new(events: Vec<Event>, kernel: SampledKernel) -> Self {
        Self {
            events,
            kernel,
            threads: Vec::new(),
            next: 0,
            filling: Bundle::default(),
            spares: Vec::new(),
        }
    }

    /// Starts threads until there are `count`, or no more can be had.
    pub fn grow_to(&mut self, count: usize) {
        while self.threads.len() < count {
            let ((orders, inbox), (outbox, done)) = (mpsc::channel(), mpsc::channel());
            let batch = Batch::new(&self.events, FrameKinds::of_another_thread());
            let walker = StackWalker::new(&self.kernel, false);
            let work = move || obey(&inbox, &outbox, batch, walker);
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
    pub fn have_room(&mut self) -> bool {
        if !self.filling.samples.is_empty() {
            return true;
        }
        (0..self.threads.len()).any(|_| {
            self.next = (self.next + 1) % self.threads.len();
            let thread = &mut self.threads[self.next];
            for mut spare in thread.done.get_mut().expect(ALIVE).try_iter() {
                thread.bundles -= 1;
                spare.samples.clear();
                spare.payloads.clear();
                self.spares.push(spare);
            }
            thread.bundles < MOST_BUNDLES
        })
    }

    pub fn pass_on(
        &mut self,
        sample: &Sample<'_>,
        attribution: Arc<PortableAttribution>,
        origin: Option<Origin>,
        counts: u64,
    ) {
        let Bundle { samples, payloads } = &mut self.filling;
        let bare = Sample {
            chain: &[],
            raw_data: &[],
            user: None,
            ..*sample
        };
        samples.push(PassedSample {
            bare,
            payload: payloads.put(sample),
            attribution,
            origin,
            counts,
        });
        if samples.len() >= BUNDLE_SAMPLES || payloads.byte_count() >= BUNDLE_BYTES {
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
    mut batch: Batch,
    mut walker: StackWalker,
) {
    for order in orders {
        match order {
            Order::Count(mut bundle) => {
                walker.expect_newer_code();
                for passed in &bundle.samples {
                    let mut sample = passed.bare;
                    bundle.payloads.take(passed.payload, &mut sample);
                    count(&sample, passed, &mut walker, &mut batch);
                }
                let _ = done.send(bundle);
            }
            Order::HandOver(reply) => {
                walker.forget_unmapped_code();
                let _ = reply.send(batch.take());
            }
        }
    }
}

fn count(sample: &Sample<'_>, passed: &PassedSample, walker: &mut StackWalker, batch: &mut Batch) {
    let attribution = &*passed.attribution;
    let Some(stack) = walker.stack(sample, Some(&attribution.space), batch, attribution.event)
    else {
        return batch
            .counts(attribution.event)
            .note_unplaced(Unplaced::NoMapping);
    };
    let context = Context {
        app: batch.kinds.add(&attribution.app),
        ..attribution.context
    };
    let counts = batch.counts(attribution.event);
    let stamp = Stamp {
        slice: counts.slice(passed.origin, sample.time).id,
        labels: counts.profile.add_labels(&attribution.labels),
    };
    counts.note_received(1);
    counts.add(context, stack, stamp, passed.counts);
}
