//! The BPF programs that a recording lists, both those that were loaded already and those that came.

use std::collections::BTreeMap;

use decode::KernelSymbol;
use profile::{Image, NamedFrame, Offset};

struct Program {
    end: u64,
    /// `None` where several programs have been, one after the other.
    name: Option<String>,
}

/// Programs by their starts. They do not overlap.
#[derive(Default)]
pub struct RecordedPrograms(BTreeMap<u64, Program>);

impl RecordedPrograms {
    pub fn add(&mut self, symbol: KernelSymbol) {
        let (mut start, mut name) = (symbol.start.0, Some(symbol.name));
        let mut end = start.saturating_add(symbol.size);
        while let Some((&other_start, other)) = self.0.range(..end).next_back()
            && other.end > start
        {
            name.take_if(|name| other_start != start || other.name.as_ref() != Some(name));
            (start, end) = (start.min(other_start), end.max(other.end));
            self.0.remove(&other_start);
        }
        self.0.insert(start, Program { end, name });
    }

    /// `None` if no program has been at `address`.
    pub fn place(&self, address: u64) -> Option<NamedFrame> {
        let (start, Program { end, name }) = self.0.range(..=address).next_back()?;
        (address < *end).then(|| match name {
            Some(name) => symbols::kernel::in_program(name, address - start, end - start),
            None => (Image::no_vmlinux(), Offset(0), None),
        })
    }
}
