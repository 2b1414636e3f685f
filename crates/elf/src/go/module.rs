//! Finds the description that Go's linker leaves for the runtime, `runtime.moduledata`.
//!
//! The table of functions has no section of its own after some external links, and from Go 1.26 on
//! does not say where the code starts. The description always tells both.

use std::io;

use crate::{Elf, limits};

// Positions in the description, in words. Each table is a pointer, a length and a capacity.
const HEADER: usize = 0;
const NAMES: usize = 1;
const UNITS: usize = 4;
const FILES: usize = 7;
const VALUES: usize = 10;
const FUNCTIONS: usize = 13;
const INDEX: usize = 16;
const TEXT: usize = 22;
/// The fields after this one have moved between releases.
const FIRST_MOVING: usize = 37;
/// Where the list of text sections is in Go 1.26, which put a field before it.
const SECTIONS_SINCE_1_26: usize = 42;
const WORDS: usize = 56;

const MAX_HEADER_SIZE: u64 = 256;
const MAX_TEXT_SECTIONS: u64 = 1024;

/// Where the parts of a Go program's table are. All are link-time addresses.
pub(super) struct Module {
    pub header: u64,
    pub names: u64,
    pub units: u64,
    pub files: u64,
    pub values: u64,
    pub functions: u64,
    pub end: u64,
    /// What offsets to a function's further data count from, since Go 1.18.
    pub function_data: u64,
    /// The sections of code, in ascending order. A large program for POWER or aarch64 has several,
    /// and an external linker puts its stubs between them.
    pub text: Vec<TextSection>,
}

pub(super) struct TextSection {
    /// The offsets that the table has for the section's code.
    pub start: u64,
    pub end: u64,
    pub address: u64,
}

impl Module {
    /// `None` if `elf` is not a Go program, or one from before Go 1.16.
    pub fn find(elf: &Elf) -> io::Result<Option<Self>> {
        let section = elf.section(".go.module").or(elf.section(".noptrdata"));
        let Some(section) = section.filter(|section| section.has_contents()) else {
            return Ok(None);
        };
        let data = elf.loaded(section.address, section.size, limits::GO_TABLE)?;
        let size = usize::from(elf.address_size());
        let found = (0..data.len()).step_by(size).find_map(|start| {
            let word = |index: usize| elf.number(&data, (start + index * size) as u64, size);
            is_description(word).then(|| std::array::from_fn(|i| word(i).unwrap_or(0)))
        });
        found.map(|words| Self::decode(elf, &words)).transpose()
    }

    fn decode(elf: &Elf, words: &[u64; WORDS]) -> io::Result<Self> {
        let is_list = |&i: &usize| {
            words[i + 1] == words[i + 2] && (1..=MAX_TEXT_SECTIONS).contains(&words[i + 1])
        };
        let list = (FIRST_MOVING..WORDS - 2).find(is_list);
        let list = list.ok_or_else(damaged)?;
        let text = match words[list + 1] {
            1 => vec![TextSection {
                start: 0,
                end: words[TEXT + 1].saturating_sub(words[TEXT]),
                address: words[TEXT],
            }],
            count => text_sections(elf, words[list], count)?,
        };
        Ok(Self {
            header: words[HEADER],
            names: words[NAMES],
            units: words[UNITS],
            files: words[FILES],
            values: words[VALUES],
            functions: words[FUNCTIONS],
            end: words[FUNCTIONS].saturating_add(words[FUNCTIONS + 1]),
            function_data: words[list - if list < SECTIONS_SINCE_1_26 { 1 } else { 2 }],
            text,
        })
    }
}

/// Whether the words are a pointer to a header, and then the tables that follow that header.
fn is_description(word: impl Fn(usize) -> Option<u64>) -> bool {
    let (Some(header), Some(names)) = (word(HEADER), word(NAMES)) else {
        return false;
    };
    let is_table = |i| word(i + 1) == word(i + 2) && word(i) <= word(INDEX);
    let starts = || [NAMES, UNITS, FILES, VALUES, FUNCTIONS].map(&word);
    (1..=MAX_HEADER_SIZE).contains(&names.wrapping_sub(header))
        && word(FUNCTIONS) == word(INDEX)
        && starts().is_sorted_by(|earlier, later| earlier < later)
        && (NAMES..=INDEX).step_by(3).all(is_table)
}

fn text_sections(elf: &Elf, address: u64, count: u64) -> io::Result<Vec<TextSection>> {
    let size = usize::from(elf.address_size());
    let list = elf.loaded(address, count * 3 * size as u64, limits::GO_TABLE)?;
    let sections = list.chunks_exact(3 * size).filter_map(|entry| {
        let word = |index: usize| elf.number(entry, (index * size) as u64, size);
        Some(TextSection {
            start: word(0)?,
            end: word(1)?,
            address: word(2)?,
        })
    });
    Ok(sections.collect())
}

pub(super) fn damaged() -> io::Error {
    io::Error::other("it is damaged")
}
