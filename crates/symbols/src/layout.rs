//! How an image's offsets and its link-time addresses correspond.

use profile::{ImageKind, LinkAddr, Offset};

use crate::elf::Elf;

#[derive(Clone, Debug)]
pub(crate) enum Layout {
    /// Offsets are positions in the file.
    Spans(Vec<Span>),
    /// Offsets count from this address, and wrap for code before it.
    From(u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    offset: u64,
    address: u64,
    size: u64,
}

impl Layout {
    /// `None` if `elf` lacks the point that the offsets of `kind` count from.
    pub fn new(kind: &ImageKind, elf: &Elf) -> Option<Self> {
        Some(match kind {
            ImageKind::Vmlinux | ImageKind::Module => Self::From(elf.section(".text")?.address),
            ImageKind::Kallsyms => {
                let [stext, text] = elf.addresses_of(["_stext", "_text"]);
                Self::From(stext.or(text)?)
            }
            ImageKind::Jit { .. } => Self::From(0),
            _ if elf.has_code() => Self::Spans(spans(elf)),
            _ => Self::Spans(spans_before_stripping(elf)),
        })
    }

    /// Where the bytes of `elf` itself are.
    pub fn of_file(elf: &Elf) -> Self {
        Self::Spans(spans(elf))
    }

    pub fn address_of(&self, Offset(offset): Offset) -> Option<LinkAddr> {
        let address = match self {
            Self::From(origin) => Some(origin.wrapping_add(offset)),
            Self::Spans(spans) => spans.iter().find_map(|span| {
                let distance = offset.checked_sub(span.offset)?;
                (distance < span.size).then(|| span.address.wrapping_add(distance))
            }),
        };
        address.map(LinkAddr)
    }

    pub fn offset_of(&self, LinkAddr(address): LinkAddr) -> Option<Offset> {
        let offset = match self {
            Self::From(origin) => Some(address.wrapping_sub(*origin)),
            Self::Spans(spans) => spans.iter().find_map(|span| {
                let distance = address.checked_sub(span.address)?;
                (distance < span.size).then(|| span.offset.wrapping_add(distance))
            }),
        };
        offset.map(Offset)
    }
}

fn spans(elf: &Elf) -> Vec<Span> {
    let span = |offset, address, size| Span {
        offset,
        address,
        size,
    };
    if elf.headers.segments.is_empty() {
        let sections = elf.headers.code_sections().filter(|s| s.has_contents());
        return sections
            .map(|s| span(s.offset, s.address, s.size))
            .collect();
    }
    let segments = elf.headers.segments.iter();
    segments
        .map(|s| span(s.offset, s.address, s.file_size))
        .collect()
}

/// A debug file has lost its program's file offsets. Linkers put each segment, up to that of the
/// code, at the first offset after the one before that is congruent to its address.
fn spans_before_stripping(debug: &Elf) -> Vec<Span> {
    let mut end = 0u64;
    for segment in &debug.headers.segments {
        let padding = segment.address.wrapping_sub(end) % segment.alignment.max(1);
        let offset = end.wrapping_add(padding);
        if segment.is_code {
            return vec![Span {
                offset,
                address: segment.address,
                size: segment.memory_size,
            }];
        }
        end = offset.wrapping_add(segment.memory_size);
    }
    Vec::new()
}
