//! Finds any language's runtime in a file, and then in the processes that map the file.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use elf::{Elf, ElfSegment};

use crate::{Placement, cpython, hotspot};

pub const RUNTIMES: [&dyn Runtime; 2] = [&cpython::CPython, &hotspot::HotSpot];

/// A program that runs a language.
pub trait Runtime: Sync {
    /// The language's name, for users.
    fn language(&self) -> &'static str;

    /// Whether a file of this name is worth a look.
    fn may_be_in(&self, path: &Path) -> bool;

    /// The way to the language's frames, at link-time addresses. `None` if the file does not hold
    /// this runtime.
    fn find_in(&self, elf: &Elf) -> Option<Frames>;
}

/// Where a runtime keeps its language's frames, which decides when they have to be read. An error
/// is why this build cannot be read.
#[derive(Clone, Debug)]
pub enum Frames {
    /// Before the sampled thread goes on.
    OnHeap(Result<Arc<Placement>, String>),
    /// From the sample's copy of the stack, when that is unwound.
    OnStack(Result<hotspot::Library, hotspot::Unsupported>),
}

/// A runtime in one process.
#[derive(Clone, Debug)]
pub struct Instance {
    pub language: &'static str,
    pub frames: Frames,
}

/// A program or a library that holds a runtime.
pub struct Build {
    linked: Instance,
    segments: Vec<ElfSegment>,
}

impl Build {
    pub fn may_be_in(path: &Path) -> bool {
        RUNTIMES.iter().any(|runtime| runtime.may_be_in(path))
    }

    pub fn of(path: &Path, elf: &Elf) -> Option<Self> {
        let mut candidates = RUNTIMES.iter().filter(|runtime| runtime.may_be_in(path));
        candidates.find_map(|runtime| {
            let (language, frames) = (runtime.language(), runtime.find_in(elf)?);
            Some(Self {
                linked: Instance { language, frames },
                segments: elf.headers.segments.clone(),
            })
        })
    }

    /// The runtime of a process that maps the file as code at `addresses`, from `offset` on. Of an
    /// interpreter's mappings, only the one with its evaluator gives it.
    pub fn mapped(&self, addresses: Range<u64>, offset: u64) -> Option<Instance> {
        let bias = bias(&self.segments, addresses.start, offset)?;
        let frames = match &self.linked.frames {
            Frames::OnHeap(Ok(linked)) => {
                let placement = linked.moved_by(bias);
                let has_evaluator = addresses.contains(&placement.evaluator.start);
                has_evaluator.then(|| Frames::OnHeap(Ok(placement.into())))?
            }
            Frames::OnStack(Ok(linked)) => Frames::OnStack(Ok(linked.moved_by(bias))),
            unsupported => unsupported.clone(),
        };
        Some(Instance {
            frames,
            ..self.linked
        })
    }
}

/// What is added to link-time addresses, if the file's byte at `offset` is mapped at `start` as code.
pub(crate) fn bias(segments: &[ElfSegment], start: u64, offset: u64) -> Option<u64> {
    let mut segments = segments.iter();
    let code = segments.find(|s| s.is_code && offset < s.offset.saturating_add(s.file_size))?;
    let linked = code.address.wrapping_sub(code.offset).wrapping_add(offset);
    Some(start.wrapping_sub(linked))
}

/// The sentence that tells users why a process has only its native frames.
pub fn without_functions(language: &str, pid: u32, cause: impl Display) -> String {
    format!("process {pid} is shown without its {language} functions: {cause}.")
}
