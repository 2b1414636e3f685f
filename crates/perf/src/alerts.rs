//! Rings that wake their reader for every mapping, where the main rings wait until they have
//! filled. Their records are copies, so it does no harm when they overflow.

use std::os::fd::AsFd;

use crate::descriptor::Descriptor;
use crate::{Ring, Sampler, Target};
use host::free_descriptors;

/// Alerts are an extra, and take at most one in so many of the free descriptors.
const SHARE_OF_DESCRIPTORS: usize = 16;

/// The events that write to the rings, for as long as this value lives.
#[derive(Debug)]
pub struct MappingAlerts {
    _events: Vec<Descriptor>,
}

impl MappingAlerts {
    /// Opens a ring on each of `cpus`, for the tasks of `sampler`. `None` if the descriptors or
    /// the locked memory cannot be spared.
    pub fn open<Role>(sampler: &Sampler<Role>, cpus: &[u32]) -> Option<(Self, Vec<Ring>)> {
        let features = sampler.config.features;
        let needed = (sampler.tasks.len() + 2) * cpus.len();
        if needed > free_descriptors() / SHARE_OF_DESCRIPTORS {
            return None;
        }
        let rings = cpus.iter().map(|&cpu| Ring::for_alerts(cpu, features).ok());
        let rings: Vec<_> = rings.collect::<Option<_>>()?;
        let mut events = Vec::new();
        for &(target, task) in &sampler.tasks {
            let waits_for_exec = matches!(target, Target::Child { .. });
            let mut attr = features.tracking_mappings();
            attr.set_inherit(task.is_some().into());
            attr.set_enable_on_exec(waits_for_exec.into());
            for ring in &rings {
                let event = match Descriptor::open(attr, task, Some(ring.cpu)) {
                    Err(error) if error.is_task_gone() => continue,
                    event => event.ok()?,
                };
                event.write_to(ring.as_fd()).ok()?;
                event.switch(!waits_for_exec).ok()?;
                events.push(event);
            }
        }
        Some((Self { _events: events }, rings))
    }
}

/// Asks that the calling thread may preempt others as soon as it wakes. From Linux 6.12 that is
/// what a short time slice means, and needs no privilege; older kernels ignore it.
pub fn ask_for_short_time_slices() {
    const SHORTEST_SLICE_NS: u64 = 100_000;
    let size = size_of::<libc::sched_attr>() as u32;
    // SAFETY: zeros are valid for this struct of integers, and both calls stay within its size.
    unsafe {
        let mut attr: libc::sched_attr = std::mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attr, size, 0) == 0
            && attr.sched_policy == libc::SCHED_OTHER as u32
        {
            attr.sched_runtime = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attr, 0);
        }
    }
}
