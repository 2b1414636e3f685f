//! Moves a sampler's events to the cgroup that has taken the name of theirs.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use host::Cgroup;
use perf_event_open_sys::bindings::perf_event_attr;

use super::Sampler;
use crate::descriptor::Descriptor;
use crate::{Error, RingHandle};

#[derive(Debug)]
pub(super) struct Confined {
    attr: perf_event_attr,
    ring: RingHandle,
    is_on: AtomicBool,
}

impl Confined {
    pub fn new(attr: perf_event_attr, ring: RingHandle) -> Box<Self> {
        let is_on = AtomicBool::new(false);
        Box::new(Self { attr, ring, is_on })
    }

    pub fn note_switch(&self, on: bool) {
        self.is_on.store(on, Ordering::Relaxed);
    }
}

impl Sampler {
    /// Opens the events again if `cgroup` has been removed and made again, and returns whether it
    /// has. They then have new [sources](Self::sources). After an error, the next call tries again.
    pub fn follow_cgroup(&mut self, cgroup: &Cgroup) -> Result<bool, Error> {
        let Some(new) = (self.cgroup.as_ref()).and_then(|old| cgroup.replacement_for(old)) else {
            return Ok(false);
        };
        // A CPU that is offline takes no events, and gets new ones when it comes back.
        let online = host::online_cpus()?;
        let mut reopened = Vec::new();
        for (index, old) in self.opened.iter().enumerate() {
            if let Some(confined) = old.confined.as_ref().filter(|_| online.contains(&old.cpu)) {
                let descriptor = Descriptor::open_in_cgroup(confined.attr, (&new, old.cpu), None)?;
                descriptor.write_to(confined.ring.owner.as_fd())?;
                let is_on = confined.is_on.load(Ordering::Relaxed);
                reopened.push((index, descriptor.id()?, descriptor, is_on));
            }
        }
        // Nothing is sampled under a new id unless all events could be opened.
        for (index, id, descriptor, is_on) in reopened {
            let event = &mut self.opened[index];
            event.add_to(&mut self.closed);
            event.descriptor = descriptor;
            event.source.iter_mut().for_each(|source| source.id = id);
            let _ = event.switch(is_on);
        }
        self.cgroup = Some(Arc::new(new));
        Ok(true)
    }
}
