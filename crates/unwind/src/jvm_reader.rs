//! What the unwinder asks of a running JVM.

use profile::RuntimeAddr;
use runtimes::hotspot::{CodeKind, FrameShape, InterpretedCall, InterpreterFrame};

use crate::task::Link;

/// Reads a JVM soon after its samples, while it still has their code. The caller implements this
/// trait, and keeps what was read in order to name the frames.
pub trait JvmReader: std::fmt::Debug + Send + Sync {
    /// Notes that `address` ran at `time`, and tells what is there.
    fn visit(&self, address: RuntimeAddr, time: u64) -> Option<CodeKind>;

    /// The frame at a `link` that has just been visited, on an architecture with a link register.
    fn frame_at(&self, link: Link) -> Option<FrameShape>;

    /// Notes that an interpreted `frame` ran at `time`, and tells where in its method it was.
    fn visit_frame(&self, frame: &InterpreterFrame<'_>, time: u64) -> Option<InterpretedCall>;

    /// Whether compiled methods have their frames in the chain of frame pointers.
    fn keeps_frame_pointers(&self) -> bool;
}
