//! Reads threads from `/proc`, on a thread of its own: reading a process's memory can block.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender, SyncSender};

use decode::{BlockedAt, Inspection, ThreadChange};
use host::{Standing, Thread};

use crate::error::spawn;
use crate::messages::Message;
use crate::{Result, RingSource};

/// As much of a stack as the kernel copies at most, and as much again.
const STACK_BYTES: usize = 64 << 10;

/// What was found out about threads, each with its time.
pub(crate) type Findings = Vec<(u64, Inspection, ThreadChange)>;

/// The thread that reads. It ends with this value.
pub(super) struct Inspector {
    requests: Sender<Vec<Inspection>>,
    is_idle: bool,
}

impl Inspector {
    pub fn start(source: Arc<dyn RingSource>, messages: SyncSender<Message>) -> Result<Self> {
        let (requests, inbox) = mpsc::channel::<Vec<Inspection>>();
        spawn("inspector", move || {
            inbox.into_iter().try_for_each(|inspections| {
                let mut findings = Findings::new();
                for inspection in inspections {
                    inspect(inspection, &*source, &mut findings);
                }
                messages.send(Message::Findings(findings)).ok()
            })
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

fn inspect(inspection: Inspection, source: &dyn RingSource, findings: &mut Findings) -> Option<()> {
    let thread = source.thread(inspection.pid, inspection.tid)?;
    let mut found = |change| findings.push((source.now(), inspection, change));
    if let Some(total) = thread.ready_total() {
        found(ThreadChange::ReadyTotal(total));
    }
    if inspection.wants_stack {
        found(standing(&thread, source.now())?);
    }
    Some(())
}

fn standing(thread: &Thread, since: u64) -> Option<ThreadChange> {
    match thread.standing()? {
        Standing::Blocked {
            stack_pointer,
            address,
        } => Some(ThreadChange::SeenBlocked(Box::new(BlockedAt {
            since,
            stack_pointer,
            address,
            stack: thread.memory(stack_pointer, STACK_BYTES)?,
        }))),
        _ => Some(ThreadChange::SeenRunnable),
    }
}
