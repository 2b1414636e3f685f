//! A compressed section, which can be unpacked long after its file's headers were read.

use std::io::{self, BufRead, Read};

use object::Endianness;
use object::elf::{self, CompressionHeader32, CompressionHeader64};
use object::read::elf::CompressionHeader;

use crate::compression::Compression;
use crate::{Elf, ElfInput, ElfSection};

pub struct PackedSection<'a> {
    input: ElfInput<'a>,
    /// Its offset and its size in the file.
    stored: (u64, u64),
    /// The class and the byte order of its header, or `None` for that of a `.zdebug_` section.
    header: Option<(bool, Endianness)>,
}

impl<'a> PackedSection<'a> {
    pub(crate) fn of(elf: &Elf<'a>, section: &ElfSection) -> Self {
        let is_standard = section.flags.contains(elf::SHF_COMPRESSED);
        Self {
            input: elf.input.clone(),
            stored: (section.offset, section.size),
            header: is_standard.then_some((elf.headers.is_64, elf.headers.endian)),
        }
    }

    /// The size that it claims to have unpacked.
    pub fn size(&self) -> io::Result<u64> {
        Ok(self.open()?.2)
    }

    /// Its contents, unless they are larger than `limit`.
    pub fn unpack(&self, limit: u64) -> io::Result<Vec<u8>> {
        let (stream, compression, size) = self.open()?;
        compression.unpack(stream, size, limit)
    }

    fn open(&self) -> io::Result<(impl BufRead, Compression, u64)> {
        let mut stored = self.input.stream(self.stored.0, self.stored.1)?;
        let header = match self.header {
            None => zdebug_header(&mut stored),
            Some((true, endian)) => {
                compression_header::<CompressionHeader64<_>>(&mut stored, endian)
            }
            Some((false, endian)) => {
                compression_header::<CompressionHeader32<_>>(&mut stored, endian)
            }
        };
        let (compression, size) =
            header.ok_or_else(|| io::Error::other("its compression is unknown"))?;
        Ok((stored, compression, size))
    }
}

/// Reads the compression and the unpacked size from the start of a `.zdebug_` section.
fn zdebug_header(stored: &mut impl Read) -> Option<(Compression, u64)> {
    let mut header = [0; 12];
    stored.read_exact(&mut header).ok()?;
    let size = header.strip_prefix(b"ZLIB")?.try_into().ok()?;
    Some((Compression::Zlib, u64::from_be_bytes(size)))
}

/// Reads the compression and the unpacked size from the start of an `SHF_COMPRESSED` section.
fn compression_header<H: CompressionHeader<Endian = Endianness>>(
    stored: &mut impl Read,
    endian: Endianness,
) -> Option<(Compression, u64)> {
    let mut header = vec![0; size_of::<H>()];
    stored.read_exact(&mut header).ok()?;
    let (header, _) = object::pod::from_bytes::<H>(&header).ok()?;
    let compression = match header.ch_type(endian) {
        elf::ELFCOMPRESS_ZLIB => Compression::Zlib,
        elf::ELFCOMPRESS_ZSTD => Compression::Zstd,
        _ => return None,
    };
    Some((compression, header.ch_size(endian).into()))
}
