//! How an image's offsets and its link-time addresses correspond.

use elf::Elf;
use profile::{ImageKind, LinkAddr, Offset};

#[derive(Clone, Debug)]
pub(crate) enum AddressMap {
    /// Offsets are positions in the file, and each segment maps a range of them.
    Segments(Vec<Segment>),
    /// Offsets count from this address, and wrap for code before it.
    Base(u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    offset: u64,
    address: u64,
    size: u64,
}

impl AddressMap {
    /// The map for an image of this `kind`. `None` if `elf` lacks the section or the symbol that its
    /// offsets count from.
    pub fn new(kind: &ImageKind, elf: &Elf) -> Option<Self> {
        Some(match kind {
            ImageKind::Vmlinux | ImageKind::Module => Self::Base(elf.section(".text")?.address),
            ImageKind::Kallsyms => {
                let [stext, text] = elf.addresses_of(["_stext", "_text"]);
                Self::Base(stext.or(text)?)
            }
            ImageKind::Jit { .. } => Self::Base(0),
            _ if elf.has_code() => Self::Segments(segments(elf)),
            _ => Self::Segments(segments_before_stripping(elf)),
        })
    }

    /// The map whose offsets are positions in `elf` itself, whatever its image counts from.
    pub fn of_file(elf: &Elf) -> Self {
        Self::Segments(segments(elf))
    }

    pub fn address_of(&self, Offset(offset): Offset) -> Option<LinkAddr> {
        let address = match self {
            Self::Base(origin) => Some(origin.wrapping_add(offset)),
            Self::Segments(segments) => segments.iter().find_map(|segment| {
                let distance = offset.checked_sub(segment.offset)?;
                (distance < segment.size).then(|| segment.address.wrapping_add(distance))
            }),
        };
        address.map(LinkAddr)
    }

    pub fn offset_of(&self, LinkAddr(address): LinkAddr) -> Option<Offset> {
        let offset = match self {
            Self::Base(origin) => Some(address.wrapping_sub(*origin)),
            Self::Segments(segments) => segments.iter().find_map(|segment| {
                let distance = address.checked_sub(segment.address)?;
                (distance < segment.size).then(|| segment.offset.wrapping_add(distance))
            }),
        };
        offset.map(Offset)
    }
}

fn segments(elf: &Elf) -> Vec<Segment> {
    let placed = |offset, address, size| Segment {
        offset,
        address,
        size,
    };
    if elf.headers.segments.is_empty() {
        let sections = elf.headers.code_sections().filter(|s| s.has_contents());
        return sections
            .map(|s| placed(s.offset, s.address, s.size))
            .collect();
    }
    let segments = elf.headers.segments.iter();
    segments
        .map(|s| placed(s.offset, s.address, s.file_size))
        .collect()
}

/// A debug file has lost its program's file offsets. Linkers put each segment, up to that of the
/// code, at the first offset after the one before that is congruent to its address.
fn segments_before_stripping(debug: &Elf) -> Vec<Segment> {
    let mut end = 0u64;
    for segment in &debug.headers.segments {
        let padding = segment.address.wrapping_sub(end) % segment.alignment.max(1);
        let offset = end.wrapping_add(padding);
        if segment.is_code {
            return vec![Segment {
                offset,
                address: segment.address,
                size: segment.memory_size,
            }];
        }
        end = offset.wrapping_add(segment.memory_size);
    }
    Vec::new()
}
