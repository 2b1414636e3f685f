//! A compressed section, which can be unpacked long after its file's headers were read.

use std::io::{self, BufRead, Read};

use object::Endianness;
use object::elf::{self, CompressionHeader32, CompressionHeader64};
use object::read::elf::CompressionHeader;

use crate::compression::Compression;
use crate::headers::{ElfHeaders, ElfSection};
use crate::input::ElfInput;

pub struct PackedSection<'a> {
    input: ElfInput<'a>,
    /// Where the section is in the file.
    offset: u64,
    stored_size: u64,
    header_kind: HeaderKind,
}

/// The layout of the header that comes before the compressed bytes.
#[derive(Clone, Copy)]
enum HeaderKind {
    Zdebug,
    Elf32(Endianness),
    Elf64(Endianness),
}

struct Header {
    compression: Compression,
    unpacked_size: u64,
}

impl<'a> PackedSection<'a> {
    pub(crate) fn new(input: &ElfInput<'a>, headers: &ElfHeaders, section: &ElfSection) -> Self {
        let header_kind = match section.flags.contains(elf::SHF_COMPRESSED) {
            false => HeaderKind::Zdebug,
            true if headers.is_64 => HeaderKind::Elf64(headers.endian),
            true => HeaderKind::Elf32(headers.endian),
        };
        Self {
            input: input.clone(),
            offset: section.offset,
            stored_size: section.size,
            header_kind,
        }
    }

    /// The size that the section claims to have once it is unpacked.
    pub fn size(&self) -> io::Result<u64> {
        self.open().map(|(header, _)| header.unpacked_size)
    }

    /// The unpacked contents, unless they are larger than `limit`.
    pub fn unpack(&self, limit: u64) -> io::Result<Vec<u8>> {
        let (header, stream) = self.open()?;
        (header.compression).unpack(stream, header.unpacked_size, limit)
    }

    /// The header, and the compressed bytes that follow it.
    fn open(&self) -> io::Result<(Header, impl BufRead)> {
        let mut stored = self.input.stream(self.offset, self.stored_size)?;
        let header = match self.header_kind {
            HeaderKind::Zdebug => zdebug_header(&mut stored),
            HeaderKind::Elf32(endian) => elf_header::<CompressionHeader32<_>>(&mut stored, endian),
            HeaderKind::Elf64(endian) => elf_header::<CompressionHeader64<_>>(&mut stored, endian),
        };
        let header = header.ok_or_else(|| io::Error::other("its compression is unknown"))?;
        Ok((header, stored))
    }
}

/// Reads the header of a `.zdebug_` section.
fn zdebug_header(stored: &mut impl Read) -> Option<Header> {
    let mut header = [0; 12];
    stored.read_exact(&mut header).ok()?;
    let size = header.strip_prefix(b"ZLIB")?.try_into().ok()?;
    Some(Header {
        compression: Compression::Zlib,
        unpacked_size: u64::from_be_bytes(size),
    })
}

/// Reads the header of an `SHF_COMPRESSED` section.
fn elf_header<H: CompressionHeader<Endian = Endianness>>(
    stored: &mut impl Read,
    endian: Endianness,
) -> Option<Header> {
    let mut header = vec![0; size_of::<H>()];
    stored.read_exact(&mut header).ok()?;
    let (header, _) = object::pod::from_bytes::<H>(&header).ok()?;
    let compression = match header.ch_type(endian) {
        elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
        elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
        _ => return None,
    };
    Some(Header {
        compression,
        unpacked_size: header.ch_size(endian).into(),
    })
}
