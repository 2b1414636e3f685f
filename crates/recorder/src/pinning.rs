//! Threads that are tied to one CPU, where waking them preempts the task that caused it.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// On more CPUs, the threads and the events that each new task inherits would cost too much.
const MOST_CPUS: u32 = 128;

/// The CPUs that this process may use, unless there are too many to give each a thread.
pub(crate) fn cpus_for_watchers() -> Option<Vec<u32>> {
    let allowed = sched_getaffinity(None)
        .ok()
        .filter(|set| set.count() <= MOST_CPUS)?;
    let mut cpus = host::online_cpus().ok()?;
    cpus.retain(|&cpu| (cpu as usize) < CpuSet::MAX_CPU && allowed.is_set(cpu as usize));
    Some(cpus)
}

/// Ties the calling thread to `cpu`.
pub(crate) fn tie_to(cpu: u32) -> rustix::io::Result<()> {
    let mut only = CpuSet::new();
    only.set(cpu as usize);
    sched_setaffinity(None, &only)
}
