//! HotSpot 8 to 25, read from outside.
//!
//! HotSpot exports tables for debuggers, its vmStructs, that say where each field of its own
//! structures lies. They lead from an address to the compiled method or the stub that holds it, and
//! from an interpreted frame to its method. All of that outlasts a sample by far, so the JVM is
//! read when the sample is counted. `history.rs` decides whether the code was still the same.

mod blob;
mod blob_layout;
mod code;
mod code_cache;
mod compressed;
mod flags;
mod frame;
mod history;
mod jvm;
mod layout;
mod library;
mod machine;
mod metered;
mod method;
mod shape;
mod stubs;
mod tables;
#[cfg(test)]
mod tests;
mod unloads;

use std::path::Path;

use elf::Elf;

use crate::{Frames, Runtime};

pub use code::{CodeKind, GeneratedCode, InlineScope, Position};
pub use frame::{InterpretedCall, InterpreterFrame};
pub use jvm::{Found, Jvm};
pub use library::{Library, is_jvm_library};
pub use machine::Machine;
pub use method::Method;
pub use shape::FrameShape;

pub struct HotSpot;

impl Runtime for HotSpot {
    fn language(&self) -> &'static str {
        "Java"
    }

    fn may_be_in(&self, path: &Path) -> bool {
        is_jvm_library(path)
    }

    fn find_in(&self, elf: &Elf) -> Option<Frames> {
        Some(Frames::OnStack(Library::linked(elf)))
    }
}

/// Why a process that has a JVM's library cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it is not a 64-bit HotSpot")]
    NotHotSpot,
    #[error("it is Java {0}, and only 8 to 25 are known")]
    Version(u32),
    #[error("it does not say where {0} is")]
    Missing(&'static str),
    #[error("its libjvm.so could not be read")]
    NoLibrary,
    #[error("its memory may be read only with the right to trace it")]
    Forbidden,
    #[error("its memory could not be read")]
    Unreadable,
}

impl From<crate::Unreadable> for Unsupported {
    fn from(_: crate::Unreadable) -> Self {
        Self::Unreadable
    }
}
