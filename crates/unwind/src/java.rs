//! What a JVM's own structures say of a frame, beyond its machine code.

use runtimes::hotspot::CodeKind;

use crate::jvm_reader::JvmReader;
use crate::rule::Step;
use crate::task::{Link, Task};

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
