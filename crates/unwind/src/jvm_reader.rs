//! What the unwinder asks of a running JVM.

use profile::RuntimeAddr;
use runtimes::hotspot::{CodeKind, InterpretedCall, InterpreterFrame};

/// Reads a JVM soon after its samples, while it still has their code. The caller implements this
/// trait, and keeps what was read in order to name the frames.
pub trait JvmReader: std::fmt::Debug + Send + Sync {
    /// Notes that `address` ran at `time`, and tells what is there.
    fn visit(&self, address: RuntimeAddr, time: u64) -> Option<CodeKind>;

    /// Notes that an interpreted `frame` ran at `time`, and tells where in its method it was.
    fn visit_frame(&self, frame: &InterpreterFrame<'_>, time: u64) -> Option<InterpretedCall>;

    /// Whether compiled methods have their frames in the chain of frame pointers.
    fn keeps_frame_pointers(&self) -> bool;
}
