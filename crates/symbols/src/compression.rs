//! Compressed files and sections, unpacked within limits.

use std::io::{self, Read};

/// For a kernel, a module or MiniDebugInfo, whose size shows only while it is unpacked.
const MAX_FILE_MIB: u64 = 512;
/// For a debug section, which declares its size.
const MAX_SECTION_MIB: u64 = 4096;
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

    pub fn unpack_elf(self, mut packed: &[u8]) -> io::Result<Vec<u8>> {
        let mut decoder = self.decoder(&mut packed)?;
        let mut elf = vec![0; object::elf::ELFMAG.len()];
        decoder.read_exact(&mut elf)?;
        if elf != object::elf::ELFMAG {
            return Err(io::Error::other("it holds no ELF file"));
        }
        let room = (MAX_FILE_MIB << 20) - elf.len() as u64;
        decoder.by_ref().take(room).read_to_end(&mut elf)?;
        match decoder.read(&mut [0])? {
            0 => Ok(elf),
            _ => Err(too_large(MAX_FILE_MIB)),
        }
    }

    pub fn unpack_section(self, mut packed: &[u8], size: u64) -> io::Result<Vec<u8>> {
        if size > MAX_SECTION_MIB << 20 {
            return Err(too_large(MAX_SECTION_MIB));
        }
        let mut section = Vec::new();
        section.try_reserve_exact(size.try_into().map_err(io::Error::other)?)?;
        // Linkers that compress in parallel write several zstd frames.
        while (section.len() as u64) < size {
            let missing = size - section.len() as u64;
            let mut frame = self.decoder(&mut packed)?.take(missing);
            if frame.read_to_end(&mut section)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(section)
    }

    fn decoder<'a>(self, packed: &'a mut &[u8]) -> io::Result<Box<dyn Read + 'a>> {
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

fn too_large(limit: u64) -> io::Error {
    io::Error::other(format!("it unpacks to more than the limit of {limit} MiB"))
}
