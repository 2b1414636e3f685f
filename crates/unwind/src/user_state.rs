//! What the kernel copies from a sampled thread.

/// The registers and the copy of the stack from which the user's stack is unwound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UserState<'a> {
    pub is_32_bit: bool,
    /// The registers in [`register_mask`](crate::register_mask), lowest bit first. Just two are the
    /// stack pointer and the address, of a thread whose other registers are unknown.
    pub registers: &'a [u64],
    /// The memory from the stack pointer up.
    pub stack: &'a [u8],
}
