//! Tells whether an open file still has the contents that it had when it was found.
//!
//! `cp` overwrites a file in place, so holding it open does not preserve it. The new contents
//! may have the same size and, to the second or by `cp -p`, the same modification time.

use std::fs::{File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt};

use profile::Identity;

/// A checksum covers so many bytes at each end of a file, where its headers and symbols lie.
const CHECKED_AT_EACH_END: u64 = 8 << 20;
const CHUNK: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct FileVersion {
    size: u64,
    /// The time of the inode's last change, in nanoseconds since 1970. No user can set it.
    pub changed: u64,
    pub identity: Identity,
    /// Only a file without a build-id has one.
    pub checksum: Option<u32>,
}

impl FileVersion {
    /// Also returns the modification time in seconds. `None` if `file` cannot be read.
    pub fn of(file: &File) -> Option<(Self, u64)> {
        let metadata = file.metadata().ok()?;
        let (identity, mtime) = symbols::identify(file).ok()?;
        let checksum = match identity {
            Identity::BuildId(_) => None,
            _ => Some(checksum(file, metadata.len())?),
        };
        // If it is written meanwhile, the later time shows that.
        let changed = change_time(&file.metadata().ok()?);
        let version = Self {
            size: metadata.len(),
            changed,
            identity,
            checksum,
        };
        Some((version, mtime))
    }

    /// Renaming or deleting a file changes its inode too, and then its contents are compared.
    pub fn is_still_in(&self, file: &File) -> bool {
        let is_untouched =
            |now: Metadata| (now.len(), change_time(&now)) == (self.size, self.changed);
        file.metadata().is_ok_and(is_untouched)
            || Self::of(file).is_some_and(|(now, _)| self.has_contents_of(&now))
    }

    pub fn has_contents_of(&self, other: &Self) -> bool {
        (self.size, self.checksum) == (other.size, other.checksum)
            && (self.checksum.is_some() || self.identity == other.identity)
    }
}

pub(super) fn change_time(metadata: &Metadata) -> u64 {
    let seconds = u64::try_from(metadata.ctime()).unwrap_or(0);
    (seconds.saturating_mul(1_000_000_000)).saturating_add(metadata.ctime_nsec() as u64)
}

fn checksum(file: &File, size: u64) -> Option<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; CHUNK as usize]);
    let head = size.min(CHECKED_AT_EACH_END);
    for part in [
        0..head,
        head.max(size.saturating_sub(CHECKED_AT_EACH_END))..size,
    ] {
        for start in part.clone().step_by(CHUNK as usize) {
            let chunk = &mut buffer[..CHUNK.min(part.end - start) as usize];
            file.read_exact_at(chunk, start).ok()?;
            hasher.update(chunk);
        }
    }
    Some(hasher.finalize())
}
