//! Holds records back until they can be put in order.
//!
//! A thread can map a library on one CPU and be sampled in it on another, and each CPU has its
//! own ring. Samples need no order among themselves, only against the changes.

use profile::RuntimeAddr;

use crate::{Change, Mode, Sample, UserState};

/// A [`Sample`] in few bytes. Only those with a stack have a `payload`.
#[derive(Clone, Copy, Debug)]
struct Waiting {
    time: u64,
    source: u64,
    ip: RuntimeAddr,
    pid: u32,
    tid: u32,
    cpu: u32,
    mode: Mode,
    payload: Option<u32>,
}

#[derive(Debug, Default)]
struct Payload {
    chain: Vec<u64>,
    /// Whether the user's state is that of a 32-bit process, if there is any.
    user: Option<bool>,
    registers: Vec<u64>,
    stack: Vec<u8>,
}

pub(crate) enum Item<'a> {
    Sample(Sample<'a>),
    Change(u64, Change),
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    samples: Vec<Waiting>,
    changes: Vec<(u64, Change)>,
    /// Reused with their buffers, so that a sample allocates nothing.
    payloads: Vec<Payload>,
    free_payloads: Vec<u32>,
}

impl Queue {
    #[inline]
    pub fn push_sample(&mut self, sample: &Sample<'_>) {
        let has_stack = !sample.chain.is_empty() || sample.user.is_some();
        let payload = has_stack.then(|| self.store(sample));
        let &Sample {
            time,
            source,
            ip,
            pid,
            tid,
            cpu,
            mode,
            ..
        } = sample;
        self.samples.push(Waiting {
            time,
            source,
            ip,
            pid,
            tid,
            cpu,
            mode,
            payload,
        });
    }

    fn store(&mut self, sample: &Sample<'_>) -> u32 {
        let index = self.free_payloads.pop().unwrap_or_else(|| {
            self.payloads.push(Payload::default());
            self.payloads.len() as u32 - 1
        });
        let payload = &mut self.payloads[index as usize];
        sample.chain.clone_into(&mut payload.chain);
        payload.user = sample.user.map(|user| {
            user.registers.clone_into(&mut payload.registers);
            user.stack.clone_into(&mut payload.stack);
            user.is_32_bit
        });
        index
    }

    pub fn push_change(&mut self, time: u64, change: Change) {
        self.changes.push((time, change));
    }

    /// Hands out everything up to `horizon`. A change comes before a sample of the same time.
    pub fn release(&mut self, horizon: u64, mut take: impl FnMut(Item<'_>)) {
        self.changes.sort_by_key(|&(time, _)| time);
        let due = self.changes.partition_point(|&(time, _)| time <= horizon);
        if due > 0 {
            // A stable sort merges each ring's samples, which are in order already.
            self.samples.sort_by_key(|sample| sample.time);
        }
        let mut changes = self.changes.drain(..due).peekable();
        self.samples.retain(|waiting| {
            let &Waiting {
                time,
                source,
                ip,
                pid,
                tid,
                cpu,
                mode,
                payload,
            } = waiting;
            if time > horizon {
                return true;
            }
            while let Some((time, change)) = changes.next_if(|change| change.0 <= time) {
                take(Item::Change(time, change));
            }
            let mut sample = Sample {
                time,
                source,
                ip,
                pid,
                tid,
                cpu,
                mode,
                ..Sample::default()
            };
            if let Some(index) = payload {
                let Payload {
                    chain,
                    user,
                    registers,
                    stack,
                } = &self.payloads[index as usize];
                sample.chain = chain;
                sample.user = user.map(|is_32_bit| UserState {
                    is_32_bit,
                    registers,
                    stack,
                });
                self.free_payloads.push(index);
            }
            take(Item::Sample(sample));
            false
        });
        changes.for_each(|(time, change)| take(Item::Change(time, change)));
    }
}
