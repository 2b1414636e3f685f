//! What a recording keeps apart, and what it must know of its events.

#[derive(Clone, Copy, Debug)]
pub struct CountingOptions {
    pub separate_thread: bool,
    pub separate_cpu: bool,
    /// Whether a thread may be sampled by two sources of one event, of which one must count.
    pub sources_overlap: bool,
    /// The number of frames at which the kernel stops following a call chain.
    pub chain_limit: usize,
}

impl Default for CountingOptions {
    fn default() -> Self {
        Self {
            separate_thread: false,
            separate_cpu: false,
            sources_overlap: false,
            chain_limit: 127,
        }
    }
}
