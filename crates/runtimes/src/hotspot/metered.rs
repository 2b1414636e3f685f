//! A limit on all the reads that describe one piece of code.

use std::cell::Cell;

use crate::{Memory, Unreadable};

/// The largest real methods take less than a tenth of this.
const MOST_BYTES: usize = 16 << 20;
/// What a system call costs, in bytes that could be copied instead.
const COST_OF_A_READ: usize = 64;

pub(super) struct Metered<'a> {
    memory: &'a dyn Memory,
    spent: Cell<usize>,
}

impl<'a> Metered<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        let spent = Cell::new(0);
        Self { memory, spent }
    }

    /// About as many bytes as it takes to keep what was read.
    pub fn spent(&self) -> usize {
        self.spent.get()
    }
}

impl Memory for Metered<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Unreadable> {
        self.spent.set(self.spent() + bytes.len() + COST_OF_A_READ);
        if self.spent() > MOST_BYTES {
            return Err(Unreadable);
        }
        self.memory.read(address, bytes)
    }
}
