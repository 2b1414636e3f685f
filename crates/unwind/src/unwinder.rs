//! What an unwinder remembers from one sample to the next.

use crate::frame::RestoredRegister;
use crate::known::KnownSteps;

/// Finds the frames of samples. Each thread that unwinds needs one of its own.
#[derive(Debug, Default)]
pub struct Unwinder {
    pub(crate) known: KnownSteps,
    /// Working space for one step, kept in order to save an allocation.
    pub(crate) restored: Vec<RestoredRegister>,
    /// Whether the stack pointer of a task in a system call is stale. Unwinding from there can
    /// reach `main` and still lack a caller.
    pub distrusts_system_calls: bool,
    /// While this is a list, it gets the stack pointer of each frame that the copy leads to.
    pub stack_pointers: Option<Vec<u64>>,
}

impl Unwinder {
    pub fn forget_unmapped_code(&mut self) {
        self.known.forget_unmapped_code();
    }

    /// Says that the next samples may be newer than the code that was read from processes.
    pub fn expect_newer_code(&mut self) {
        self.known.generated.generation += 1;
    }
}
