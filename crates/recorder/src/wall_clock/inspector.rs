//! Reads threads from `/proc`, on a thread of its own: reading a process's memory can block.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};

use decode::{BlockedAt, Change, Inspection, ThreadId};
use host::{Standing, Thread};

use crate::error::spawn;
use crate::{Result, RingSource};

/// As much of a stack as the kernel copies at most, and as much again.
const STACK_BYTES: usize = 64 << 10;

/// What `/proc` showed of a thread at `time`.
pub(crate) struct Finding {
    pub time: u64,
    pub thread: ThreadId,
    pub change: Change,
}

/// The thread that reads. It ends with this value.
pub(super) struct Inspector {
    requests: Sender<Vec<Inspection>>,
    is_idle: bool,
}

impl Inspector {
    pub fn start(
        source: Arc<dyn RingSource>,
        deliver: impl Fn(Vec<Finding>) -> bool + Send + 'static,
    ) -> Result<Self> {
        let (requests, inbox) = mpsc::channel::<Vec<Inspection>>();
        spawn("inspector", move || {
            for inspections in inbox {
                let findings = inspections
                    .into_iter()
                    .flat_map(|one| inspect(one, &*source));
                if !deliver(findings.collect()) {
                    break;
                }
            }
        })?;
        Ok(Self {
            requests,
            is_idle: true,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.is_idle
    }

    pub fn ask(&mut self, inspections: Vec<Inspection>) {
        self.is_idle = inspections.is_empty() || self.requests.send(inspections).is_err();
    }

    pub fn has_answered(&mut self) {
        self.is_idle = true;
    }
}

fn inspect(inspection: Inspection, source: &dyn RingSource) -> Vec<Finding> {
    let Some(thread) = source.thread(inspection.thread.pid, inspection.thread.tid) else {
        return Vec::new();
    };
    let found = |change| Finding {
        time: source.now(),
        thread: inspection.thread,
        change,
    };
    let mut findings = Vec::from_iter(thread.ready_total().map(Change::ReadyTotal).map(found));
    if inspection.wants_stack {
        findings.extend(standing(&thread, source.now()).map(found));
    }
    findings
}

fn standing(thread: &Thread, since: u64) -> Option<Change> {
    match thread.standing()? {
        Standing::Blocked {
            stack_pointer,
            address,
        } => Some(Change::SeenBlocked(Box::new(BlockedAt {
            since,
            registers: [stack_pointer, address],
            stack: thread.memory(stack_pointer, STACK_BYTES)?,
        }))),
        Standing::Runnable => Some(Change::SeenRunnable),
    }
}
