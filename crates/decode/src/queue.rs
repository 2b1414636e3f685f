//! Holds records back until they can be put in order.
//!
//! A thread can map a library on one CPU and be sampled in it on another, and each CPU has its
//! own ring. Samples need no order among themselves, only against their process's changes.
//! The samples of traced calls are the exception.

use std::collections::HashSet;
use std::num::NonZeroU64;

use profile::RuntimeAddr;

use crate::change::{Change, ThreadId};
use crate::payloads::{PayloadId, Payloads};
use crate::sample::{Mode, Role, Sample};

/// A [`Sample`] in half the bytes, with its fields of varying size kept elsewhere.
#[derive(Clone, Copy, Debug)]
struct WaitingSample {
    time: u64,
    source: u64,
    role: Role,
    period: Option<NonZeroU64>,
    pid: u32,
    tid: u32,
    cpu: u32,
    cgroup: Option<NonZeroU64>,
    mode: Mode,
    ip: RuntimeAddr,
    /// An index into [`Queue::stores`].
    store: u16,
    payload: Option<PayloadId>,
}

impl WaitingSample {
    #[inline]
    fn hand_to(&self, take: &mut impl FnMut(Item<'_>), stores: &mut [Payloads]) {
        let mut sample = Sample {
            time: self.time,
            source: self.source,
            role: self.role,
            period: self.period,
            pid: self.pid,
            tid: self.tid,
            cpu: self.cpu,
            cgroup: self.cgroup,
            mode: self.mode,
            ip: self.ip,
            chain: &[],
            raw_data: &[],
            user: None,
        };
        if let Some(id) = self.payload {
            stores[usize::from(self.store)].take(id, &mut sample);
        }
        take(Item::Sample(&sample));
    }
}

#[derive(Debug)]
pub(crate) struct WaitingChange {
    pub time: u64,
    pub thread: ThreadId,
    pub change: Change,
}

pub(crate) enum Item<'a> {
    /// A sample is lent, since it is too large to be moved cheaply.
    Sample(&'a Sample<'a>),
    Change(WaitingChange),
}

#[derive(Debug)]
pub(crate) struct Queue {
    samples: Vec<WaitingSample>,
    changes: Vec<WaitingChange>,
    /// All changes up to this time have arrived.
    pub horizon: u64,
    /// The processes that have a change waiting from before the horizon.
    changing: HashSet<u32, foldhash::fast::RandomState>,
    /// Each store is filled between two releases, and used again once its samples have all left.
    stores: Vec<Payloads>,
    filling: u16,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            samples: Vec::new(),
            changes: Vec::new(),
            horizon: 0,
            changing: HashSet::default(),
            stores: vec![Payloads::default()],
            filling: 0,
        }
    }
}

impl Queue {
    /// Whether `sample` can be counted now, without a copy of it being kept.
    #[inline]
    pub fn lets_pass(&self, sample: &Sample<'_>) -> bool {
        sample.time < self.horizon && !sample.role.traces() && !self.changing.contains(&sample.pid)
    }

    #[inline]
    pub fn push_sample(&mut self, sample: &Sample<'_>) {
        let store = self.filling;
        let payload = (!sample.is_flat()).then(|| self.stores[usize::from(store)].put(sample));
        self.samples.push(WaitingSample {
            time: sample.time,
            source: sample.source,
            role: sample.role,
            period: sample.period,
            pid: sample.pid,
            tid: sample.tid,
            cpu: sample.cpu,
            cgroup: sample.cgroup,
            mode: sample.mode,
            ip: sample.ip,
            store,
            payload,
        });
    }

    pub fn push_change(&mut self, waiting: WaitingChange) {
        if waiting.time <= self.horizon {
            self.changing.insert(waiting.thread.pid);
        }
        self.changes.push(waiting);
    }

    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty()
    }

    pub fn set_horizon(&mut self, horizon: u64) {
        self.horizon = horizon;
        let due = self.changes.iter().filter(|change| change.time <= horizon);
        self.changing.clear();
        self.changing.extend(due.map(|change| change.thread.pid));
    }

    /// Hands out everything up to `horizon`. A change comes before a sample of the same time.
    pub fn release(&mut self, horizon: u64, mut take: impl FnMut(Item<'_>)) {
        self.changes.sort_by_key(|change| change.time);
        let due = (self.changes).partition_point(|change| change.time <= horizon);
        self.set_horizon(horizon);

        // Most processes do not change. Their samples stay in the order of the rings, in which
        // one process follows itself and its mappings are still in the cache.
        let mut to_order = Vec::new();
        for sample in self.samples.extract_if(.., |sample| sample.time <= horizon) {
            if sample.role.traces() || self.changing.contains(&sample.pid) {
                to_order.push(sample);
            } else {
                sample.hand_to(&mut take, &mut self.stores);
            }
        }
        to_order.sort_by_key(|sample| sample.time);
        let mut changes = self.changes.drain(..due).peekable();
        for sample in to_order {
            while let Some(change) = changes.next_if(|change| change.time <= sample.time) {
                take(Item::Change(change));
            }
            sample.hand_to(&mut take, &mut self.stores);
        }
        changes.for_each(|change| take(Item::Change(change)));
        self.horizon = 0;
        self.start_next_store();
    }

    fn start_next_store(&mut self) {
        let free = self.stores.iter().position(Payloads::are_all_taken);
        if let Ok(next) = u16::try_from(free.unwrap_or(self.stores.len())) {
            match self.stores.get_mut(usize::from(next)) {
                Some(store) => store.clear(),
                None => self.stores.push(Payloads::default()),
            }
            self.filling = next;
        }
    }
}
