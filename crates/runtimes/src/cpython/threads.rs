//! From a thread of the kernel's to its state in the interpreter.

use super::layout::{Layout, Version};
use crate::{HashMap, Memory, Unreadable};

/// A `pthread_t` points to the C library's record of its thread, which has about this many bytes.
const THREAD_RECORD_SIZE: u64 = 2048;
const MAX_INTERPRETERS: usize = 64;
const MAX_THREADS: usize = 4096;
const SEARCHED_WORDS: usize = 256;

#[derive(Debug)]
pub(super) struct Threads {
    root: u64,
    /// Before 3.7 only a thread's state leads to an interpreter. This is the last one seen.
    interpreter: u64,
    /// Each thread's last state, by the address within the thread's record.
    states: HashMap<u64, u64>,
}

impl Threads {
    pub fn new(root: u64) -> Self {
        Self {
            root,
            interpreter: 0,
            states: HashMap::default(),
        }
    }

    /// What the field `current` holds in the state of the thread whose record has the address
    /// `within`. `None` if the thread runs no Python.
    pub fn current(
        &mut self,
        memory: &dyn Memory,
        layout: &Layout,
        within: u64,
        stack: &[u8],
    ) -> Result<Option<u64>, Unreadable> {
        let current = |state| -> Result<_, Unreadable> {
            if within.wrapping_sub(memory.u64(state, layout.thread_id)?) >= THREAD_RECORD_SIZE {
                return Ok(None);
            }
            let current = memory.u64(state, layout.current)?;
            let frame = match layout.version {
                Version(3, 11 | 12) => memory.u64(current, layout.evaluator_frame)?,
                _ => current,
            };
            Ok((frame != 0).then_some(current))
        };
        // A state has no frames left when it is freed.
        if let Some(&state) = self.states.get(&within)
            && let Ok(Some(current)) = current(state)
        {
            return Ok(Some(current));
        }
        let mut interpreter = self.first_interpreter(memory, layout, within, stack)?;
        let mut threads_left = MAX_THREADS;
        for _ in 0..MAX_INTERPRETERS {
            if interpreter == 0 {
                return Ok(None);
            }
            let mut state = memory.u64(interpreter, layout.threads)?;
            while state != 0 {
                threads_left = threads_left.checked_sub(1).ok_or(Unreadable)?;
                if let Ok(Some(current)) = current(state) {
                    if self.states.len() >= MAX_THREADS {
                        self.states.clear();
                    }
                    self.states.insert(within, state);
                    return Ok(Some(current));
                }
                state = memory.u64(state, layout.next_thread)?;
            }
            interpreter = memory.u64(interpreter, layout.next_interpreter)?;
        }
        Err(Unreadable)
    }

    fn first_interpreter(
        &mut self,
        memory: &dyn Memory,
        layout: &Layout,
        within: u64,
        stack: &[u8],
    ) -> Result<u64, Unreadable> {
        if layout.version >= Version(3, 7) {
            return memory.u64(self.root, layout.interpreters);
        }
        let holder = memory.u64(self.root, 0)?;
        if holder != 0 {
            self.interpreter = memory.u64(holder, layout.interpreters)?;
        }
        if self.interpreter == 0 {
            // A thread that has given up the GIL keeps its state's address on its stack.
            let interpreter_of = |state| {
                let interpreter = memory.u64(state, layout.interpreters).ok()?;
                let first = memory.u64(interpreter, layout.threads).ok()?;
                let is_own = within.wrapping_sub(memory.u64(state, layout.thread_id).ok()?)
                    < THREAD_RECORD_SIZE;
                (is_own && memory.u64(first, layout.interpreters) == Ok(interpreter))
                    .then_some(interpreter)
            };
            let words = stack.as_chunks().0.iter().take(SEARCHED_WORDS).copied();
            self.interpreter = words
                .map(u64::from_ne_bytes)
                .find_map(interpreter_of)
                .unwrap_or(0);
        }
        Ok(self.interpreter)
    }
}
