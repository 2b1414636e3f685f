//! Copies a thread's calls out of its interpreter.

use std::sync::Arc;

use runtimes::{Call, CallReader, Memory, Placement, ProcessMemory, Snapshot, Thread};
use unwind::UserState;

/// A deeper stack keeps only its native frames.
pub(super) const MOST_CALLS: usize = 4096;
/// The interpreters of which a copier remembers what it has read.
const MOST_INTERPRETERS: usize = 32;
/// How many bytes of a sample's copy of the stack must still be in the thread's memory.
const COMPARED_BYTES: usize = 512;

#[derive(Default)]
pub(super) struct Copier {
    /// The last one used comes first. Forked processes share an entry, since nothing in one is
    /// believed without a check.
    known: Vec<(Arc<Placement>, Box<dyn CallReader>, Snapshot)>,
}

impl Copier {
    /// All calls of the thread `tid`, or with a `depth` of 1 its innermost. `None` if they cannot be
    /// read, or if the thread's stack is no longer the one that was `sampled`.
    pub fn calls(
        &mut self,
        interpreter: &Arc<Placement>,
        tid: u32,
        sampled: Option<UserState<'_>>,
        depth: usize,
    ) -> Option<Vec<Call>> {
        let record = ProcessMemory { tid }.thread_record()?;
        let (reader, snapshot) = self.state_of(interpreter);
        snapshot.renew(tid);
        let memory: &dyn Memory = snapshot;
        if let Some(user) = sampled {
            let top = &user.stack[..user.stack.len().min(COMPARED_BYTES)];
            if memory
                .bytes(user.stack_pointer()?, 0, top.len() as u64)
                .ok()?
                != top
            {
                return None;
            }
        }
        let thread = Thread {
            memory,
            record,
            depth,
            stack: sampled.unwrap_or_default().stack,
        };
        let stack = reader.calls(thread).ok()?;
        (stack.is_whole || depth == 1).then_some(stack.calls)
    }

    fn state_of(&mut self, interpreter: &Arc<Placement>) -> (&mut dyn CallReader, &mut Snapshot) {
        match self
            .known
            .iter()
            .position(|(known, ..)| Arc::ptr_eq(known, interpreter))
        {
            Some(position) => self.known[..=position].rotate_right(1),
            None => {
                self.known.truncate(MOST_INTERPRETERS - 1);
                let new = (
                    interpreter.clone(),
                    interpreter.reader(),
                    Snapshot::default(),
                );
                self.known.insert(0, new);
            }
        }
        let (_, reader, snapshot) = &mut self.known[0];
        (&mut **reader, snapshot)
    }
}
