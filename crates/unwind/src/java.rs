//! What a JVM's own structures say of a frame, beyond its machine code.

use profile::RuntimeAddr;
use runtimes::hotspot::{CodeKind, InterpretedCall, InterpreterFrame};

use crate::rule::Step;
use crate::task::{Link, Task};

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

/// The step from `link`, where the kind of its code decides that.
pub(super) fn step_at(jvm: &dyn JvmReader, task: &Task<'_>, link: Link) -> Option<&'static Step> {
    match jvm.visit(link.address(), task.time)? {
        CodeKind::Continuation => Some(&Step::CallersInHeap),
        CodeKind::Interpreter if cfg!(target_arch = "x86_64") => Some(&Step::Interpreter),
        // The frame pointer's register may still lead to a frame, which is not the caller's.
        CodeKind::Method if cfg!(target_arch = "aarch64") && !jvm.keeps_frame_pointers() => {
            Some(&Step::Unknown)
        }
        _ => None,
    }
}
