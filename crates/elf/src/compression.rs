//! Compressed files and sections, unpacked within limits.

use std::io::{self, BufRead, Read};

use crate::limits;

/// A compressed file does not state its size. One that grows beyond this is first measured without
/// being kept, and is then unpacked again if it is within its limit.
const UNMEASURED: u64 = 128 * limits::MIB;
const MAX_XZ_DICTIONARY_KIB: u32 = 256 << 10;

#[derive(Clone, Copy)]
pub(crate) enum Compression {
    Gzip,
    Xz,
    Zlib,
    Zstd,
}

impl Compression {
    /// The compression of a file that starts with `head`.
    pub fn of_file(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// Unpacks a whole ELF file of at most `limit` bytes.
    pub fn unpack_elf(self, packed: impl BufRead + Clone, limit: u64) -> io::Result<Vec<u8>> {
        let mut rest = packed.clone();
        let mut decoder = self.decoder(&mut rest)?.take(limit + 1);
        let mut elf = vec![0; object::elf::ELFMAG.len()];
        decoder.read_exact(&mut elf)?;
        if elf != object::elf::ELFMAG {
            return Err(io::Error::other("it holds no ELF file"));
        }
        decoder.by_ref().take(UNMEASURED).read_to_end(&mut elf)?;
        let kept = elf.len() as u64;
        if kept < UNMEASURED.min(limit) {
            return Ok(elf);
        }
        drop(elf);
        let size = kept + io::copy(&mut decoder, &mut io::sink())?;
        drop(decoder);
        self.unpack(packed, size, limit)
    }

    /// Unpacks what is said to have `size` bytes.
    pub fn unpack(self, mut packed: impl BufRead, size: u64, limit: u64) -> io::Result<Vec<u8>> {
        limits::check("it unpacks to", size, limit)?;
        let mut unpacked = limits::buffer(size)?;
        // Linkers that compress in parallel write several zstd frames.
        while (unpacked.len() as u64) < size {
            let missing = size - unpacked.len() as u64;
            if packed.fill_buf()?.is_empty()
                || (self.decoder(&mut packed)?.take(missing)).read_to_end(&mut unpacked)? == 0
            {
                return Err(io::Error::other("it holds less than it claims"));
            }
        }
        Ok(unpacked)
    }

    fn decoder<'a>(self, packed: &'a mut dyn BufRead) -> io::Result<Box<dyn Read + 'a>> {
        use lzma_rust2::XzReader;
        use ruzstd::decoding::StreamingDecoder;
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::GzDecoder::new(packed)),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Self::Xz => Box::new(XzReader::new_mem_limit(
                packed,
                false,
                MAX_XZ_DICTIONARY_KIB,
            )),
            Self::Zstd => Box::new(StreamingDecoder::new(packed).map_err(io::Error::other)?),
        })
    }
}
