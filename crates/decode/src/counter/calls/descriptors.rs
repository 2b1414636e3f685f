//! Which file is behind a descriptor.
//!
//! A record has only the descriptor's number, and `/proc` is read a little later. What is found
//! there joins the records by its time, and so holds only if no close has come before it.

use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use profile::Labels;

use crate::HashMap;
use crate::change::ThreadId;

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

/// A descriptor whose file should be read from `/proc`.
#[derive(Clone, Debug)]
pub struct DescriptorLook {
    pub thread: ThreadId,
    pub descriptor: u32,
    /// For the reader to fill in, unless the descriptor has gone.
    pub file: Option<Arc<str>>,
    opening: Opening,
}

#[derive(Debug, Default)]
pub(super) struct Descriptors {
    /// By process, and then by descriptor.
    tables: HashMap<u32, HashMap<u32, Opening>>,
    unread: Vec<DescriptorLook>,
}

impl Descriptors {
    #[inline]
    pub fn opening(&mut self, thread: ThreadId, descriptor: u32) -> Opening {
        let table = self.tables.entry(thread.pid).or_default();
        let opening = table.entry(descriptor).or_insert_with(|| {
            let opening = Opening::default();
            self.unread.push(DescriptorLook {
                thread,
                descriptor,
                file: None,
                opening: opening.clone(),
            });
            opening
        });
        opening.clone()
    }

    pub fn close(&mut self, pid: u32, descriptor: u32) {
        let table = self.tables.get_mut(&pid);
        if let Some(opening) = table.and_then(|table| table.remove(&descriptor)) {
            opening.give_up();
        }
    }

    pub fn close_range(&mut self, pid: u32, range: RangeInclusive<u32>) {
        if let Some(table) = self.tables.get_mut(&pid) {
            let closed = table.extract_if(|descriptor, _| range.contains(descriptor));
            closed.for_each(|(_, opening)| opening.give_up());
        }
    }

    pub fn forget_process(&mut self, pid: u32) {
        let table = self.tables.remove(&pid).unwrap_or_default();
        table.values().for_each(Opening::give_up);
    }

    pub fn forget_all(&mut self) {
        for pid in Vec::from_iter(self.tables.keys().copied()) {
            self.forget_process(pid);
        }
    }

    /// Of the descriptors that have come into use, those that are still open. `None` if none has.
    pub fn take_looks(&mut self) -> Option<Vec<DescriptorLook>> {
        let any = !self.unread.is_empty();
        self.unread.retain(|look| look.opening.name().is_none());
        any.then(|| std::mem::take(&mut self.unread))
    }

    /// Takes a look at the time at which it ended.
    pub fn seen(&mut self, look: &DescriptorLook) {
        match &look.file {
            Some(file) => _ = look.opening.0.set(file.clone()),
            // A call that opens the descriptor need not be traced, so its next use begins anew.
            None if look.opening.name().is_none() => self.close(look.thread.pid, look.descriptor),
            None => {}
        }
    }
}
