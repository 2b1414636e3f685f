//! The bytes of a DWARF section, of which a large one is read page by page as it is used.
//!
//! A report needs a few units of a section that can have gigabytes. Mapping the file would be as
//! cheap, but is not safe when the file changes; see `checked_file.rs`.

use std::io;
use std::sync::OnceLock;

use bytes::Bytes;
use elf::{Elf, ElfInput, ElfSection, PackedSection, limits};

/// The kernel maps this much of a file at one page fault.
const MIN_PAGE_SIZE: u64 = 64 << 10;
/// A section that would have more pages gets larger ones.
const MAX_PAGES: u64 = 1 << 16;
const MAX_PAGE_SIZE: u64 = 1 << 20;

pub(super) enum SectionData {
    Whole(Bytes),
    Paged(Pages),
    Packed(Box<Packed>),
}

/// A compressed section that is unpacked at first use, which may never come.
pub(super) struct Packed {
    section: PackedSection<'static>,
    size: usize,
    contents: OnceLock<Option<Vec<u8>>>,
}

pub(super) struct Pages {
    input: ElfInput<'static>,
    offset: u64,
    size: usize,
    /// The base-2 logarithm of the size of a page.
    shift: u32,
    /// A page holds `None` if it could not be read.
    pages: Box<[OnceLock<Option<Bytes>>]>,
}

impl SectionData {
    pub fn of(elf: &Elf<'static>, section: &ElfSection) -> io::Result<Self> {
        let page_size = (section.size / MAX_PAGES).next_power_of_two();
        let page_size = page_size.max(MIN_PAGE_SIZE);
        let is_pageable = elf.is_stored_as_is(section) && page_size <= MAX_PAGE_SIZE;
        match usize::try_from(section.size) {
            Ok(size) if is_pageable && section.size > page_size => {
                let pages = (0..section.size.div_ceil(page_size)).map(|_| OnceLock::new());
                Ok(Self::Paged(Pages {
                    input: elf.input.clone(),
                    offset: section.offset,
                    size,
                    shift: page_size.ilog2(),
                    pages: pages.collect(),
                }))
            }
            _ => elf.contents(section).map(Self::Whole),
        }
    }

    /// `None` unless `section` is large and compressed.
    pub fn packed(elf: &Elf<'static>, section: &ElfSection) -> Option<Self> {
        let packed = elf
            .packed(section)
            .filter(|_| section.size > MIN_PAGE_SIZE)?;
        let size = packed
            .size()
            .ok()
            .filter(|&size| size <= limits::DWARF_SECTION)?;
        Some(Self::Packed(Box::new(Packed {
            section: packed,
            size: size.try_into().ok()?,
            contents: OnceLock::new(),
        })))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Whole(bytes) => bytes.len(),
            Self::Paged(pages) => pages.size,
            Self::Packed(packed) => packed.size,
        }
    }

    /// The bytes from `position` to the end of its page. `position` must be below the length.
    #[inline]
    pub fn starting_at(&self, position: usize) -> gimli::Result<&[u8]> {
        match self {
            Self::Whole(bytes) => Ok(&bytes[position..]),
            Self::Paged(pages) => pages.page_at(position).map(|(page, at)| &page[at..]),
            Self::Packed(packed) => Ok(&packed.contents()?[position..]),
        }
    }

    /// The byte at `position`, which must be below the length.
    #[inline]
    pub fn byte_at(&self, position: usize) -> gimli::Result<u8> {
        match self {
            Self::Whole(bytes) => Ok(bytes[position]),
            Self::Paged(pages) => pages.page_at(position).map(|(page, at)| page[at]),
            Self::Packed(packed) => Ok(packed.contents()?[position]),
        }
    }
}

impl Default for SectionData {
    fn default() -> Self {
        Self::Whole(Bytes::new())
    }
}

impl Packed {
    #[inline]
    fn contents(&self) -> gimli::Result<&[u8]> {
        let unpack = || self.section.unpack(limits::DWARF_SECTION).ok();
        let contents =
            (self.contents).get_or_init(|| unpack().filter(|all| all.len() == self.size));
        contents.as_deref().ok_or(gimli::Error::Io)
    }
}

impl Pages {
    /// The page that holds `position`, and the position within it.
    #[inline]
    fn page_at(&self, position: usize) -> gimli::Result<(&[u8], usize)> {
        let index = position >> self.shift;
        let start = index << self.shift;
        let page = self.pages[index].get_or_init(|| {
            let size = (self.size - start).min(1 << self.shift);
            let read = self.input.read(self.offset + start as u64, size as u64);
            read.ok()
        });
        match page {
            Some(page) => Ok((page, position - start)),
            None => Err(gimli::Error::Io),
        }
    }
}
