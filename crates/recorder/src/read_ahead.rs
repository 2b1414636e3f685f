//! Reads the kernel's symbols while the events are being opened. Both can take the kernel tens of
//! milliseconds, which is most of a short run.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use symbols::RunningKernel;

use crate::Result;
use crate::error::spawn;

/// A thread that reads the kernel's symbols.
pub struct ReadAhead {
    stop: Arc<AtomicBool>,
    reader: JoinHandle<RunningKernel>,
}

impl ReadAhead {
    /// Nothing is read unless the kernel `is_sampled`.
    pub fn start(mut kernel: RunningKernel, is_sampled: bool) -> Result<Self> {
        let stop = Arc::new(AtomicBool::new(false));
        let stopped = stop.clone();
        let reader = spawn("kallsyms", move || {
            if is_sampled {
                kernel.read_ahead(&stopped);
            }
            kernel
        })?;
        Ok(Self { stop, reader })
    }

    /// Waits if the symbols are being saved for later runs. Otherwise the unread ones are left
    /// until they are needed.
    pub fn stop(self) -> RunningKernel {
        self.stop.store(true, Ordering::Relaxed);
        self.reader
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
