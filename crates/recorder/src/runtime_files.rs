//! Finds the runtimes of languages in the files that processes map.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use decode::Mapped;
use elf::{Elf, ElfInput};
use profile::ImageKind;
use runtimes::{Build, Instance};
use unwind::Code;

/// What each file that has been looked at holds, by its code's key.
#[derive(Default)]
pub(crate) struct RuntimeFiles(HashMap<usize, (Weak<Code>, Option<Build>)>);

impl RuntimeFiles {
    /// The runtime that a process has, now that it has `mapped` this `code`.
    pub fn find(&mut self, mapped: &Mapped<'_>, code: &Arc<Code>) -> Option<Instance> {
        let image = code.image().filter(|image| image.kind == ImageKind::File)?;
        if !Build::may_be_in(&image.path) {
            return None;
        }
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, (code, _)| code.strong_count() > 0);
        }
        let read = || {
            let input = ElfInput::of_file(code.reader()?.file()?).ok()?;
            Build::of(&image.path, &Elf::parse(input).ok()?)
        };
        let known = self.0.entry(code.key());
        let (_, build) = known.or_insert_with(|| (Arc::downgrade(code), read()));
        (build.as_ref()?).mapped(mapped.start.0..mapped.end.0, mapped.offset.0)
    }
}
