//! What a recorder is asked to read from `/proc` about threads, and what it finds there.

/// A thread whose time as ready is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub pid: u32,
    pub tid: u32,
    /// Whether to read where it is blocked, too.
    pub wants_stack: bool,
}

/// Where a blocked thread stands. The kernel shows none of its other registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlockedAt {
    /// When the reading began. It counts only if the thread's wait spans all of it.
    pub since: u64,
    pub stack_pointer: u64,
    pub address: u64,
    /// The memory from the stack pointer up.
    pub stack: Vec<u8>,
}
