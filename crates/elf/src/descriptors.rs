//! Function descriptors, which big-endian ppc64 (ELFv1) has in the section `.opd`.
//!
//! There a function's symbol and a program's entry point are the address of a descriptor, whose
//! first word is the address of the code.

use bytes::Bytes;
use object::elf;

use crate::{Elf, ElfSection, ElfSymbol};

const SECTION: &str = ".opd";

pub struct Descriptors<'a> {
    binary: &'a Elf<'a>,
    contents: Bytes,
    /// The sections of code, in ascending order of their addresses.
    code: Vec<&'a ElfSection>,
}

impl Elf<'_> {
    /// `None` if the file has no descriptors. A debug file lacks their contents.
    pub fn descriptors(&self) -> Option<Descriptors<'_>> {
        let is_ppc64 = self.headers.machine == elf::EM_PPC64;
        let contents = is_ppc64.then(|| self.contents_of(SECTION))??;
        let mut code: Vec<_> = self.headers.code_sections().collect();
        code.sort_by_key(|section| (section.address, section.size));
        Some(Descriptors {
            binary: self,
            contents,
            code,
        })
    }

    /// The address of the instructions that a pointer to a function, such as the entry point or
    /// the address of a symbol, leads to.
    pub fn code_address(&self, pointer: u64) -> u64 {
        let described = || {
            let offset = pointer.checked_sub(self.section(SECTION)?.address)?;
            Some(self.descriptors()?.code_at(offset)?.0)
        };
        described().unwrap_or(pointer)
    }
}

impl<'a> Descriptors<'a> {
    /// The address of the code that `symbol` describes, and the section that the code is in. The
    /// symbol may be from the binary's debug file.
    pub fn code_of(&self, symbol: &ElfSymbol) -> Option<(u64, &'a ElfSection)> {
        let section = (symbol.section).filter(|section| section.name() == SECTION.as_bytes())?;
        self.code_at(symbol.address.checked_sub(section.address)?)
    }

    fn code_at(&self, offset: u64) -> Option<(u64, &'a ElfSection)> {
        let entry = self.binary.number(&self.contents, offset, 8)?;
        let not_above = self.code.partition_point(|code| code.address <= entry);
        let code = self.code[..not_above].last()?;
        (entry < code.end()).then_some((entry, *code))
    }
}
