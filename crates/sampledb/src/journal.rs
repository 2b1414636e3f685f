//! The profile file of a running recording, to which checkpoints are appended.

use std::fs::File;
use std::io::Write;

use profile::Profile;

use crate::dir::{Dir, SESSION_FILE, Survives};
use crate::file::{ChecksumChain, Defect, Encoding};
use crate::fold::{StackFolder, changing};
use crate::{Error, PROFILE_FILE, Result};

/// The file is rewritten as one block when it has grown to this many times its size as one
/// block, and by at least the slack. So rewriting costs a constant share of the appending.
const GROWTH: u64 = 4;
const SLACK: u64 = 256 << 10;

#[derive(Debug)]
pub struct Journal {
    file: File,
    chain: ChecksumChain,
    size: u64,
    /// Once the file has this size, it is rewritten.
    rewrite_at: u64,
    max_size: u64,
}

impl Journal {
    /// Replaces the file with one that holds `profile`, which is folded if it is too large.
    pub fn write(
        session: &Dir,
        profile: &mut Profile,
        folder: &mut StackFolder,
        survives: Survives,
        encoding: Encoding,
    ) -> Result<Self> {
        profile.bound_timeline();
        let encoded = changing(profile, |profile| folder.encode(profile, encoding));
        let (bytes, chain) = encoded.map_err(|defect| too_large(session, &defect))?;
        let size = bytes.len() as u64;
        Ok(Self {
            file: session.replace(PROFILE_FILE, &bytes, SESSION_FILE, survives)?,
            chain,
            size,
            rewrite_at: size * GROWTH + SLACK,
            max_size: folder.limits.file_size,
        })
    }

    /// Adds a checkpoint. Returns `None` if the file has to be rewritten instead.
    pub fn append(mut self, session: &Dir, new: &Profile) -> Result<Option<Self>> {
        if self.size >= self.rewrite_at {
            return Ok(None);
        }
        let mut block = Vec::new();
        self.chain.push_block(&mut block, new);
        if self.size + block.len() as u64 > self.max_size {
            return Ok(None);
        }
        if let Err(error) = self.file.write_all(&block) {
            // After a run that is marked as finished, half a block would count as damage.
            let _ = self.file.set_len(self.size);
            return Err(session.error("write", PROFILE_FILE, error));
        }
        self.size += block.len() as u64;
        Ok(Some(self))
    }
}

fn too_large(session: &Dir, defect: &Defect) -> Error {
    let problem = format!("not written, because it {defect}; start a new session");
    Error::invalid(&session.path().join(PROFILE_FILE), problem)
}
