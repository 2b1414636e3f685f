//! Reads the frames of a blocked thread, which stay as they are for as long as it waits.
//!
//! The thread's clock is the proof here: a look counts only if one wait has lasted through it.

use decode::{BlockedAt, Change, InterpreterFrames, ThreadId};
use unwind::UserState;

use super::SharedInterpreters;
use super::copier::{Copier, MOST_CALLS};
use crate::mutex::lock;

pub(crate) struct BlockedReader {
    interpreters: Option<SharedInterpreters>,
    copier: Copier,
}

impl BlockedReader {
    pub fn new(interpreters: Option<SharedInterpreters>) -> Self {
        let copier = Copier::default();
        Self {
            interpreters,
            copier,
        }
    }

    /// `seen`, with the language's frames if it shows an interpreter's `thread` blocked.
    pub fn complete(&mut self, thread: ThreadId, mut seen: Change) -> Change {
        if let Change::SeenBlocked(at) = &mut seen {
            at.interpreted = self.frames(thread, at);
        }
        seen
    }

    fn frames(&mut self, thread: ThreadId, at: &BlockedAt) -> Option<InterpreterFrames> {
        let all = self.interpreters.as_ref()?;
        let interpreter = lock(all)
            .processes
            .get(&thread.pid)?
            .program
            .placement
            .clone()
            .ok()?;
        let seen = UserState {
            is_32_bit: false,
            registers: &at.registers,
            stack: &at.stack,
        };
        let mut calls = self
            .copier
            .calls(&interpreter, thread.tid, Some(seen), MOST_CALLS)?;
        lock(all).sources.identify(thread.pid, &mut calls);
        Some(InterpreterFrames { interpreter, calls })
    }
}
