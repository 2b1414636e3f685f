//! Which file is behind a descriptor.
//!
//! A record has only the descriptor's number, and `/proc` is read a little later. What is found
//! there joins the records by its time, and so holds only if no close has come before it.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use profile::Labels;

use crate::HashMap;
use crate::change::{SeenDescriptor, ThreadId};

/// The time for which a descriptor stands for one file. It gets the file's name from a look, or
/// `[unknown]` if it ends before that.
#[derive(Clone, Debug, Default)]
pub(crate) struct Opening(Arc<OnceLock<Arc<str>>>);

impl Opening {
    #[inline]
    pub fn name(&self) -> Option<&Arc<str>> {
        self.0.get()
    }

    pub fn give_up(&self) {
        self.0.get_or_init(|| Labels::UNKNOWN.into());
    }
}

#[derive(Debug)]
struct Slot {
    /// When the descriptor may last have been closed.
    closed: u64,
    opening: Option<Opening>,
}

impl Slot {
    fn close(&mut self, time: u64) {
        self.closed = self.closed.max(time);
        self.opening.take().inspect(Opening::give_up);
    }
}

/// The descriptors of one process.
#[derive(Debug, Default)]
struct Table {
    slots: HashMap<u32, Slot>,
    /// When the descriptors that have no slot may last have been closed.
    closed: u64,
    /// Whether the process closes descriptors where no record shows which, or when.
    has_unseen_closes: bool,
}

impl Table {
    #[inline]
    fn slot(&mut self, descriptor: u32) -> &mut Slot {
        self.slots.entry(descriptor).or_insert(Slot {
            closed: self.closed,
            opening: None,
        })
    }
}

#[derive(Debug, Default)]
pub(super) struct Descriptors {
    tables: HashMap<u32, Table>,
    unread: Vec<(ThreadId, u32, Opening)>,
}

impl Descriptors {
    #[inline]
    pub fn opening(&mut self, thread: ThreadId, descriptor: u32) -> Opening {
        let table = self.tables.entry(thread.pid).or_default();
        let has_unseen_closes = table.has_unseen_closes;
        let opening = table.slot(descriptor).opening.get_or_insert_with(|| {
            let opening = Opening::default();
            match has_unseen_closes {
                true => opening.give_up(),
                false => self.unread.push((thread, descriptor, opening.clone())),
            }
            opening
        });
        opening.clone()
    }

    pub fn close(&mut self, time: u64, pid: u32, descriptor: u32) {
        self.tables
            .entry(pid)
            .or_default()
            .slot(descriptor)
            .close(time);
    }

    pub fn close_range(&mut self, time: u64, pid: u32, range: RangeInclusive<u32>) {
        let table = self.tables.entry(pid).or_default();
        table.closed = time;
        let closed = table
            .slots
            .extract_if(|descriptor, _| range.contains(descriptor));
        closed.for_each(|(_, mut slot)| slot.close(time));
    }

    /// From now on no descriptor of the process `pid` gets a name.
    pub fn lose_track(&mut self, pid: u32) {
        self.close_range(0, pid, 0..=u32::MAX);
        self.tables.entry(pid).or_default().has_unseen_closes = true;
    }

    pub fn forget_process(&mut self, pid: u32) {
        let table = self.tables.remove(&pid).unwrap_or_default();
        table.slots.into_values().for_each(|mut slot| slot.close(0));
    }

    pub fn forget_all(&mut self) {
        for pid in Vec::from_iter(self.tables.keys().copied()) {
            match self.tables[&pid].has_unseen_closes {
                true => self.lose_track(pid),
                false => self.forget_process(pid),
            }
        }
    }

    /// Of the descriptors that have come into use, those that still need a look. `None` if none has
    /// come into use.
    pub fn take_unread(&mut self) -> Option<Vec<(ThreadId, u32)>> {
        (!self.unread.is_empty()).then(|| {
            let unnamed = (self.unread.drain(..)).filter(|(.., opening)| opening.name().is_none());
            Vec::from_iter(unnamed.map(|(thread, descriptor, _)| (thread, descriptor)))
        })
    }

    /// Takes a look at the time at which it ended.
    pub fn seen(&mut self, pid: u32, seen: &SeenDescriptor) {
        // The process has ended, and nothing would remove a new table.
        if seen.file.is_none() && !self.tables.contains_key(&pid) {
            return;
        }
        let table = self.tables.entry(pid).or_default();
        let has_unseen_closes = table.has_unseen_closes;
        let slot = table.slot(seen.descriptor);
        if has_unseen_closes || seen.since < slot.closed {
            return;
        }
        match &seen.file {
            Some(file) => _ = slot.opening.get_or_insert_default().0.set(file.clone()),
            // A call that opens the descriptor need not be traced, so its next use begins anew.
            None => slot.close(seen.since),
        }
    }
}
