//! Holds records back until they can be put in order.
//!
//! A thread can map a library on one CPU and be sampled in it on another, and each CPU has its
//! own ring. Samples need no order among themselves, only against their process's changes.

use std::collections::HashSet;
use std::ops::Range;

use profile::RuntimeAddr;

use crate::{Change, Mode, SampleDetails, SampleRecord, ThreadChange};
use unwind::UserState;

/// A [`SampleRecord`] in few bytes.
#[derive(Clone, Copy, Debug)]
struct Waiting {
    time: u64,
    source: u64,
    ip: RuntimeAddr,
    pid: u32,
    tid: u32,
    cpu: u32,
    mode: Mode,
    details: SampleDetails,
    /// Which [`Store`] has its stack, and the stack's position there.
    stack: Option<(u16, u32)>,
}

#[derive(Debug)]
struct StoredStack {
    chain: Range<usize>,
    /// Whether the process has 32 bits, its registers and its stack's bytes.
    user: Option<(bool, Range<usize>, Range<usize>)>,
}

/// The stacks of samples that have to wait. Its buffers are reused once all have left, so that a
/// sample allocates nothing.
#[derive(Debug, Default)]
pub(crate) struct Store {
    stacks: Vec<StoredStack>,
    words: Vec<u64>,
    bytes: Vec<u8>,
    released: usize,
}

impl Store {
    pub fn put(&mut self, sample: &SampleRecord<'_>) -> u32 {
        fn append<T: Copy>(to: &mut Vec<T>, more: &[T]) -> Range<usize> {
            to.extend_from_slice(more);
            to.len() - more.len()..to.len()
        }
        let chain = append(&mut self.words, sample.chain);
        let user = sample.user.map(|user| {
            let registers = append(&mut self.words, user.registers);
            (
                user.is_32_bit,
                registers,
                append(&mut self.bytes, user.stack),
            )
        });
        self.stacks.push(StoredStack { chain, user });
        self.stacks.len() as u32 - 1
    }

    pub fn take(&mut self, index: u32) -> (&[u64], Option<UserState<'_>>) {
        self.released += 1;
        let StoredStack { chain, user } = &self.stacks[index as usize];
        let user = user.clone().map(|(is_32_bit, registers, stack)| UserState {
            is_32_bit,
            registers: &self.words[registers],
            stack: &self.bytes[stack],
        });
        (&self.words[chain.clone()], user)
    }

    /// The bytes of the copied stacks.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.stacks.clear();
        self.words.clear();
        self.bytes.clear();
        self.released = 0;
    }
}

impl Waiting {
    #[inline]
    fn into_item(self, stores: &mut [Store]) -> Item<'_> {
        let (chain, user) = match self.stack {
            Some((store, index)) => stores[usize::from(store)].take(index),
            None => (&[][..], None),
        };
        let sample = SampleRecord {
            time: self.time,
            source: self.source,
            pid: self.pid,
            tid: self.tid,
            cpu: self.cpu,
            mode: self.mode,
            ip: self.ip,
            chain,
            user,
        };
        Item::Sample(sample, self.details)
    }
}

#[derive(Debug)]
pub(crate) enum AnyChange {
    Process(Change),
    /// It comes with the pid and the tid.
    Thread((u32, u32), ThreadChange),
}

impl AnyChange {
    fn pid(&self) -> u32 {
        match self {
            Self::Process(change) => change.pid(),
            Self::Thread((pid, _), _) => *pid,
        }
    }
}

pub(crate) enum Item<'a> {
    Sample(SampleRecord<'a>, SampleDetails),
    Change(u64, AnyChange),
}

#[derive(Debug)]
pub(crate) struct Queue {
    samples: Vec<Waiting>,
    changes: Vec<(u64, AnyChange)>,
    /// All changes up to this time have arrived.
    pub horizon: u64,
    /// The processes that have a change waiting from before the horizon.
    changing: HashSet<u32, foldhash::fast::RandomState>,
    stores: Vec<Store>,
    filling: u16,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            samples: Vec::new(),
            changes: Vec::new(),
            horizon: 0,
            changing: HashSet::default(),
            stores: vec![Store::default()],
            filling: 0,
        }
    }
}

impl Queue {
    /// Whether `sample` can be counted now, without a copy of it being kept.
    #[inline]
    pub fn lets_pass(&self, sample: &SampleRecord<'_>) -> bool {
        sample.time < self.horizon && !self.changing.contains(&sample.pid)
    }

    #[inline]
    pub fn push_sample(&mut self, sample: &SampleRecord<'_>, details: SampleDetails) {
        let store = &mut self.stores[usize::from(self.filling)];
        let stack = sample
            .has_stack()
            .then(|| (self.filling, store.put(sample)));
        let &SampleRecord {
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
            details,
            stack,
        });
    }

    pub fn push_change(&mut self, time: u64, change: AnyChange) {
        if time <= self.horizon {
            self.changing.insert(change.pid());
        }
        self.changes.push((time, change));
    }

    pub fn set_horizon(&mut self, horizon: u64) {
        self.horizon = horizon;
        let due = self.changes.iter().filter(|&&(time, _)| time <= horizon);
        self.changing.clear();
        self.changing.extend(due.map(|(_, change)| change.pid()));
    }

    /// Hands out everything up to `horizon`. A change comes before a sample of the same time.
    pub fn release(&mut self, horizon: u64, mut take: impl FnMut(Item<'_>)) {
        self.changes.sort_by_key(|&(time, _)| time);
        let due = self.changes.partition_point(|&(time, _)| time <= horizon);
        self.set_horizon(horizon);

        // Most processes do not change. Their samples stay in the order of the rings, in which
        // one process follows itself and its mappings are still in the cache.
        let mut to_order = Vec::new();
        for waiting in self
            .samples
            .extract_if(.., |waiting| waiting.time <= horizon)
        {
            if self.changing.contains(&waiting.pid) {
                to_order.push(waiting);
            } else {
                take(waiting.into_item(&mut self.stores));
            }
        }
        to_order.sort_by_key(|waiting| waiting.time);
        let mut changes = self.changes.drain(..due).peekable();
        for waiting in to_order {
            while let Some((time, change)) = changes.next_if(|change| change.0 <= waiting.time) {
                take(Item::Change(time, change));
            }
            take(waiting.into_item(&mut self.stores));
        }
        changes.for_each(|(time, change)| take(Item::Change(time, change)));
        self.horizon = 0;
        self.start_next_store();
    }

    fn start_next_store(&mut self) {
        let free = self
            .stores
            .iter()
            .position(|store| store.released == store.stacks.len());
        if let Ok(next) = u16::try_from(free.unwrap_or(self.stores.len())) {
            match self.stores.get_mut(usize::from(next)) {
                Some(store) => store.clear(),
                None => self.stores.push(Store::default()),
            }
            self.filling = next;
        }
    }
}
