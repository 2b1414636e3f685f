//! The code of images that have no file to read.

use std::sync::{Arc, OnceLock};

use profile::{Function, Image, ImageKind, Offset};
use unwind::{Backing, CallFrameTable, Code, ImageBytes, ImageReader};

use crate::recording::{FunctionTable, identify_bytes};

/// The code of an image that the process `pid` has mapped, and that cannot be had because of
/// `reason`.
pub fn missing_code(image: Image, pid: u32, reason: &'static str) -> Arc<Code> {
    let backing = Backing::Image(image, ImageBytes::Unavailable);
    Code::new(backing, pid, Some(Arc::new(MissingFile { reason })))
}

/// The code of the vDSO, from a copy of its memory.
pub fn vdso_code(bytes: Vec<u8>, pid: u32) -> Arc<Code> {
    let image = Image::new(Image::VDSO, ImageKind::Vdso, identify_bytes(&bytes));
    let reader = Vdso {
        functions: OnceLock::new(),
        bytes: bytes.clone(),
    };
    let backing = Backing::Image(image, ImageBytes::Bytes(bytes));
    Code::new(backing, pid, Some(Arc::new(reader)))
}

#[derive(Debug)]
struct MissingFile {
    reason: &'static str,
}

impl ImageReader for MissingFile {
    fn call_frames(&self) -> Arc<CallFrameTable> {
        Arc::default()
    }

    fn function_at(&self, _: Offset) -> Option<Function> {
        None
    }

    fn failure(&self) -> Option<&str> {
        Some(self.reason)
    }
}

struct Vdso {
    bytes: Vec<u8>,
    functions: OnceLock<FunctionTable>,
}

impl std::fmt::Debug for Vdso {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Image::VDSO)
    }
}

impl ImageReader for Vdso {
    fn call_frames(&self) -> Arc<CallFrameTable> {
        Arc::new(CallFrameTable::load(&ImageBytes::Bytes(self.bytes.clone())))
    }

    fn function_at(&self, offset: Offset) -> Option<Function> {
        let functions = self
            .functions
            .get_or_init(|| FunctionTable::of_bytes(&self.bytes));
        functions.at(offset)
    }

    fn failure(&self) -> Option<&str> {
        None
    }
}
