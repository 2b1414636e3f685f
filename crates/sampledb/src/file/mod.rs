//! The profile file: a header, then checksummed blocks that are each a whole profile. The file's
//! profile is their sum, so a checkpoint is one `write` at the end.

mod decode;
mod encode;
mod wire;

use std::io::{self, Read};

use profile::Profile;

pub(crate) use encode::image_key;

/// The newest format version, and the one that is written.
pub const VERSION: u32 = 1;
/// The largest profile file that is read.
pub const MAX_FILE_SIZE: u64 = 1 << 30;
/// The most events, and the most runs, in one profile.
pub const MAX_EVENTS: usize = 4096;
pub const MAX_RUNS: usize = 65_536;

const MAGIC: [u8; 8] = *b"\x89OPROF\r\n";
/// The size of the file's header, and of each block's. Both end in their own checksum.
const HEADER_SIZE: usize = 16;

/// The sections of a block, in their order. A reader skips an unknown section if its tag is
/// even, and refuses the file if it is odd.
mod tag {
    pub const EVENTS: u64 = 1;
    pub const IMAGES: u64 = 3;
    pub const STACKS: u64 = 5;
    pub const SAMPLES: u64 = 7;
    pub const ARCS: u64 = 9;
    pub const RUNS: u64 = 11;
    pub const BOOKS: u64 = 13;
}

/// Why a file, or its rest, cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Defect {
    #[error("not a profile file")]
    NotAProfile,
    #[error(
        "written in profile format version {0}, but this release reads only up to version \
         {VERSION}; use a newer oprofile-rs"
    )]
    NewerVersion(u32),
    #[error("holds a section of type {0}, which this release cannot read; use a newer oprofile-rs")]
    NewerSection(u64),
    #[error("the file ends in the middle of a block")]
    Truncated,
    #[error("damaged: a checksum does not match")]
    Checksum,
    #[error("damaged: {0}")]
    Malformed(&'static str),
    #[error("exceeds the limit of {limit} {what}")]
    Limit { what: &'static str, limit: u64 },
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// What a file holds up to its first defect.
#[derive(Debug)]
pub struct Contents {
    pub profile: Profile,
    /// What is wrong with the rest of the file, if there is more.
    pub defect: Option<Defect>,
}

/// The checksum of the last header. Each covers the one before it, so that blocks cannot be
/// dropped, repeated or swapped unnoticed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chain(u32);

impl Chain {
    /// The bytes of a file that holds `profile`, and the chain to go on with.
    pub fn start(profile: &Profile) -> (Vec<u8>, Self) {
        let mut chain = Self::default();
        let mut bytes = chain.header(MAGIC, VERSION).to_vec();
        chain.push_block(&mut bytes, profile);
        (bytes, chain)
    }

    /// Appends the block that adds `profile` to the file.
    pub fn push_block(&mut self, bytes: &mut Vec<u8>, profile: &Profile) {
        let body = encode::block(profile);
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
pub fn read(mut file: impl Read) -> Result<Contents, Defect> {
    let mut chain = Chain::default();
    let header = read_up_to(&mut file, HEADER_SIZE as u64)?;
    if !header.starts_with(&MAGIC) {
        return Err(Defect::NotAProfile);
    }
    let (_, version) = chain.check(&header)?;
    if version > VERSION {
        return Err(Defect::NewerVersion(version));
    }
    let mut profile = read_block(&mut file, &mut chain)?.ok_or(Defect::Truncated)?;
    let defect = loop {
        match read_block(&mut file, &mut chain) {
            Ok(Some(block)) => profile.merge(&block),
            Ok(None) => break None,
            Err(defect @ Defect::NewerSection(_)) => return Err(defect),
            Err(defect) => break Some(defect),
        }
        within("events", profile.events().len(), MAX_EVENTS)?;
        within("runs", profile.runs.len(), MAX_RUNS)?;
    };
    Ok(Contents { profile, defect })
}

fn read_block(file: &mut impl Read, chain: &mut Chain) -> Result<Option<Profile>, Defect> {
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
    decode::block(&body).map(Some)
}

fn read_up_to(file: &mut impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn within(what: &'static str, amount: usize, limit: usize) -> Result<(), Defect> {
    if amount > limit {
        let limit = limit as u64;
        return Err(Defect::Limit { what, limit });
    }
    Ok(())
}
