//! What a JVM's own structures say of a frame, beyond its machine code.

use runtimes::hotspot::{CodeKind, FrameShape, Machine};

use crate::jvm_reader::JvmReader;
use crate::rule::{FixedFrame, Step};
use crate::task::{Link, Task};

/// The step from `link`, where the JVM decides that. On x86-64 the machine code mostly does.
pub(super) fn step_at(jvm: &dyn JvmReader, task: &Task<'_>, link: Link) -> Option<Step> {
    let kind = jvm.visit(link.address(), task.time)?;
    let shape = match kind {
        CodeKind::Continuation => return Some(Step::CallersInHeap),
        CodeKind::Interpreter => return Some(Step::Interpreter),
        _ if Machine::THIS == Machine::X86_64 => return None,
        CodeKind::Method | CodeKind::Stub => jvm.frame_at(link)?,
    };
    let is_aarch64 = Machine::THIS == Machine::Aarch64;
    // On aarch64, compiled code uses the frame pointer's register like any other.
    let keeps_chain = !is_aarch64 || kind == CodeKind::Stub || jvm.keeps_frame_pointers();
    Some(match shape {
        FrameShape::Whole(size @ 16..) if is_aarch64 => Step::Fixed(FixedFrame {
            return_at: size - 8,
            pointer_at: Some(size - 16),
            keeps_chain,
            is_java: true,
            may_be_chained: false,
        }),
        FrameShape::InRegister(_) | FrameShape::Unknown if is_aarch64 => Step::Shaped {
            shape,
            keeps_chain: false,
        },
        shape => Step::Shaped { shape, keeps_chain },
    })
}
