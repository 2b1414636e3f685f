//! The profile file: a header, then checksummed blocks that are each a whole profile. The file's
//! profile is their sum, so a checkpoint is one `write` at the end.

mod conditions;
mod decode;
mod defect;
mod encode;
mod limits;
mod packed;
mod timeline;
mod version_1;
mod wire;

use std::io::{self, Read};

use profile::Profile;

use defect::within;
use limits::PLAIN_VERSION;

pub(crate) use decode::Sections;
pub use defect::Defect;
pub(crate) use encode::image_key;
pub use limits::{MAX_EVENTS, MAX_FILE_SIZE, MAX_RUNS, VERSION};
pub(crate) use version_1::implied_unit;

const MAGIC: [u8; 8] = *b"\x89OPROF\r\n";
/// The size of the file's header, and of each block's. Both end in their own checksum.
const HEADER_SIZE: usize = 16;
/// The most memory that is reserved for a block before its bytes have been read.
const LARGEST_GUESS: u64 = 64 << 20;

/// What a file holds up to its first defect.
#[derive(Debug)]
pub struct ProfileFile {
    pub profile: Profile,
    /// What is wrong with the rest of the file, if there is more.
    pub defect: Option<Defect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Quick to write and to read.
    Plain,
    /// Small.
    Packed,
}

/// The state for writing or reading a file's next block: the checksum of the last header. Each
/// covers the one before it, so that blocks cannot be dropped, repeated or swapped unnoticed.
#[derive(Clone, Copy, Debug, Default)]
pub struct ChecksumChain(u32);

impl ChecksumChain {
    /// The bytes of a file that holds `profile`, and the chain to go on with.
    pub fn start(profile: &Profile) -> (Vec<u8>, Self) {
        Self::start_as(Encoding::Plain, profile)
    }

    pub fn start_as(encoding: Encoding, profile: &Profile) -> (Vec<u8>, Self) {
        let (version, body) = match encoding {
            Encoding::Plain => (PLAIN_VERSION, encode::block(profile)),
            Encoding::Packed => (VERSION, packed::block(profile)),
        };
        let mut chain = Self::default();
        let mut bytes = chain.header(MAGIC, version).to_vec();
        chain.push_body(&mut bytes, body);
        (bytes, chain)
    }

    /// Appends the block that adds `profile` to the file.
    pub fn push_block(&mut self, bytes: &mut Vec<u8>, profile: &Profile) {
        self.push_body(bytes, encode::block(profile));
    }

    fn push_body(&mut self, bytes: &mut Vec<u8>, body: Vec<u8>) {
        bytes.extend(self.header((body.len() as u64).to_le_bytes(), crc32fast::hash(&body)));
        bytes.extend(body);
    }

    fn header(&mut self, long: [u8; 8], short: u32) -> [u8; HEADER_SIZE] {
        let mut header = [0; HEADER_SIZE];
        header[..8].copy_from_slice(&long);
        header[8..12].copy_from_slice(&short.to_le_bytes());
        let mut hasher = crc32fast::Hasher::new_with_initial(self.0);
        hasher.update(&header[..12]);
        self.0 = hasher.finalize();
        header[12..].copy_from_slice(&self.0.to_le_bytes());
        header
    }

    /// The two fields of `header`, if its checksum is the next of the chain.
    fn check(&mut self, header: &[u8]) -> Result<([u8; 8], u32), Defect> {
        let (&long, rest) = header.split_first_chunk().ok_or(Defect::Truncated)?;
        let short = u32::from_le_bytes(*rest.first_chunk().ok_or(Defect::Truncated)?);
        if header.len() < HEADER_SIZE {
            Err(Defect::Truncated)
        } else if self.header(long, short) == header {
            Ok((long, short))
        } else {
            Err(Defect::Checksum)
        }
    }
}

/// Reads a profile file. It is an error if not even the first block can be used, or if any part
/// needs a newer reader.
pub fn read(file: impl Read) -> Result<ProfileFile, Defect> {
    read_sections(file, &mut Sections::default())
}

pub(crate) fn read_sections(
    mut file: impl Read,
    sections: &mut Sections,
) -> Result<ProfileFile, Defect> {
    let mut chain = ChecksumChain::default();
    let header = read_up_to(&mut file, HEADER_SIZE as u64)?;
    if !header.starts_with(&MAGIC) {
        return Err(Defect::NotAProfile);
    }
    let (_, version) = chain.check(&header)?;
    if version > VERSION {
        return Err(Defect::NewerVersion(version));
    }
    let mut profile =
        read_block(&mut file, &mut chain, version, sections)?.ok_or(Defect::Truncated)?;
    let defect = loop {
        match read_block(&mut file, &mut chain, version, sections) {
            Ok(Some(block)) => profile.merge(&block),
            Ok(None) => break None,
            Err(defect @ Defect::NewerSection(_)) => return Err(defect),
            Err(defect) => break Some(defect),
        }
        check_counts(&profile)?;
    };
    Ok(ProfileFile { profile, defect })
}

/// Checks the limits that hold for the sum of all blocks.
pub(crate) fn check_counts(profile: &Profile) -> Result<(), Defect> {
    within("events", profile.events().len(), MAX_EVENTS)?;
    within("runs", profile.runs.len(), MAX_RUNS)
}

fn read_block(
    file: &mut impl Read,
    chain: &mut ChecksumChain,
    version: u32,
    sections: &mut Sections,
) -> Result<Option<Profile>, Defect> {
    let header = read_up_to(file, HEADER_SIZE as u64)?;
    if header.is_empty() {
        return Ok(None);
    }
    let (size, checksum) = chain.check(&header)?;
    let size = u64::from_le_bytes(size);
    let body = read_up_to(file, size)?;
    if (body.len() as u64) < size {
        return Err(Defect::Truncated);
    }
    if crc32fast::hash(&body) != checksum {
        return Err(Defect::Checksum);
    }
    decode::block(&body, version, sections).map(Some)
}

fn read_up_to(file: &mut impl Read, size: u64) -> io::Result<Vec<u8>> {
    // The size may be forged, but memory that stays unused costs nothing.
    let mut bytes = Vec::with_capacity(size.min(LARGEST_GUESS) as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}
