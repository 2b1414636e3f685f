//! Reads threads from `/proc`, on a thread of its own: reading a process's memory can block.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use decode::{BlockedAt, Change, Inspection, Inspections, ThreadId};
use host::{OpenFiles, Standing, Thread};

use super::moments::Moments;
use super::reasons;
use crate::error::spawn;
use crate::interpreters::BlockedReader;
use crate::{Result, RingSource};

/// As much of a stack as the kernel copies at most, and as much again.
const STACK_BYTES: usize = 64 << 10;
/// Observations are handed on after so many inspections, while their threads are still known.
const INSPECTIONS_AT_ONCE: usize = 16;

/// What `/proc` showed of a thread at `time`.
pub(crate) struct Observation {
    pub time: u64,
    pub thread: ThreadId,
    pub change: Change,
}

/// The thread that reads. It ends with this value.
pub(super) struct Inspector {
    requests: Sender<Inspections>,
    /// The number of inspections that have been asked for and not made.
    backlog: Arc<AtomicUsize>,
    has_restless: bool,
}

impl Inspector {
    pub fn start(
        source: Arc<dyn RingSource>,
        reader: BlockedReader,
        deliver: impl Fn(Vec<Observation>) -> bool + Send + 'static,
    ) -> Result<Self> {
        let (requests, inbox) = mpsc::channel();
        let backlog = Arc::<AtomicUsize>::default();
        let shared = backlog.clone();
        spawn("inspector", move || {
            run(&inbox, &shared, &*source, reader, deliver)
        })?;
        Ok(Self {
            requests,
            backlog,
            has_restless: false,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) == 0
    }

    /// The restless threads are looked at from now until the next call.
    pub fn ask(&mut self, inspections: Inspections) {
        let had_restless = self.has_restless;
        self.has_restless = !inspections.restless.is_empty();
        if had_restless || self.has_restless || !inspections.due.is_empty() {
            (self.backlog).fetch_add(inspections.due.len(), Ordering::Relaxed);
            let _ = self.requests.send(inspections);
        }
    }
}

fn run(
    inbox: &Receiver<Inspections>,
    backlog: &AtomicUsize,
    source: &dyn RingSource,
    mut reader: BlockedReader,
    deliver: impl Fn(Vec<Observation>) -> bool,
) {
    // A look that comes late finds nothing.
    perf::ask_for_short_time_slices();
    let (mut due, mut moments) = (VecDeque::new(), Moments::new(fastrand::Rng::new()));
    let (mut observations, mut files) = (Vec::new(), OpenFiles::default());
    loop {
        let next = if due.is_empty() {
            moments.next()
        } else {
            Some(0)
        };
        let left = next.map(|next| Duration::from_nanos(next.saturating_sub(source.now())));
        let was_asked = match inbox.recv_timeout(left.unwrap_or(Duration::MAX)) {
            Ok(asked) => {
                due.extend(asked.due);
                moments.threads = asked.restless;
                true
            }
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        for look in moments.due(source.now()) {
            let thread = source.thread(look.thread.pid, look.thread.tid);
            let seen = thread.and_then(|thread| {
                let moment = (look.moment, Some(look.stands_for));
                standing((look.thread.pid, &thread), moment, &mut files)
            });
            let seen = seen.map(|seen| reader.complete(look.thread, seen));
            observations.extend(seen.map(|change| found(look.thread, change, source)));
        }
        let count = due.len().min(INSPECTIONS_AT_ONCE);
        observations.extend(
            due.drain(..count)
                .flat_map(|one| inspect(one, source, &mut reader, &mut files)),
        );
        backlog.fetch_sub(count, Ordering::Relaxed);
        // Waking the counting thread for each random look would cost as much as the look.
        let is_time = was_asked || count > 0 || observations.len() >= INSPECTIONS_AT_ONCE;
        if is_time && !observations.is_empty() && !deliver(std::mem::take(&mut observations)) {
            return;
        }
    }
}

fn found(thread: ThreadId, change: Change, source: &dyn RingSource) -> Observation {
    let time = source.now();
    Observation {
        time,
        thread,
        change,
    }
}

fn inspect(
    inspection: Inspection,
    source: &dyn RingSource,
    reader: &mut BlockedReader,
    files: &mut OpenFiles,
) -> Vec<Observation> {
    let Some(thread) = source.thread(inspection.thread.pid, inspection.thread.tid) else {
        return Vec::new();
    };
    let found = |change| found(inspection.thread, change, source);
    let mut observations = Vec::new();
    if inspection.wants_ready_total {
        observations.extend(thread.ready_total().map(Change::ReadyTotal).map(found));
    }
    if inspection.wants_stack {
        let seen = standing(
            (inspection.thread.pid, &thread),
            (source.now(), None),
            files,
        );
        observations.extend(seen.map(|seen| found(reader.complete(inspection.thread, seen))));
    }
    observations
}

fn standing(
    (pid, thread): (u32, &Thread),
    (since, stands_for): (u64, Option<u64>),
    files: &mut OpenFiles,
) -> Option<Change> {
    let Standing::Blocked {
        stack_pointer,
        address,
        call,
    } = thread.standing()?
    else {
        return Some(Change::SeenRunnable { since });
    };
    // A 32-bit process has other numbers for its system calls.
    let is_native = cfg!(target_pointer_width = "32") || (stack_pointer | address) >> 32 != 0;
    let reason = is_native.then(|| reasons::of_look((pid, thread), call, files));
    Some(Change::SeenBlocked(Box::new(BlockedAt {
        since,
        stands_for,
        registers: [stack_pointer, address],
        stack: thread.memory(stack_pointer, STACK_BYTES)?,
        reason: reason.flatten().unwrap_or_default(),
        interpreted: None,
    })))
}
