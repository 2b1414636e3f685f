//! One file of a new archive. If it cannot be read, that costs only itself and a warning.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use guard::Links;
use rustix::fs::{CWD, FileType};

use crate::dir::{SHARED_DIR, SHARED_FILE};
use crate::{Error, Result};

#[derive(Debug)]
pub enum MemberData {
    /// A file that the user's options or the profile name.
    File,
    /// A file of a session, where no link is followed.
    SessionFile,
    /// Contents that were made for the archive, such as those derived from a profile.
    Bytes(Vec<u8>),
    Directory,
}

#[derive(Debug)]
pub struct Member {
    /// Its path, relative to the archive's root.
    pub name: PathBuf,
    /// The file on this machine that it is a copy of, or was made from.
    pub origin: Option<PathBuf>,
    pub data: MemberData,
}

pub struct OpenMember<'a> {
    pub contents: Box<dyn Read + 'a>,
    pub size: u64,
    pub mode: u32,
    /// The modification time in whole seconds, which is what a profile records of an image.
    pub mtime: u64,
}

impl OpenMember<'_> {
    pub fn is_directory(&self) -> bool {
        FileType::from_raw_mode(self.mode) == FileType::Directory
    }
}

impl Member {
    pub fn open(&self) -> Result<OpenMember<'_>> {
        let path = self.origin.as_deref().unwrap_or(&self.name);
        let links = match &self.data {
            MemberData::Bytes(bytes) => return Ok(made_now(bytes, SHARED_FILE)),
            MemberData::Directory => {
                return Ok(made_now(
                    &[],
                    FileType::Directory.as_raw_mode() | SHARED_DIR,
                ));
            }
            MemberData::File => Links::Any,
            MemberData::SessionFile => Links::Never,
        };
        let (file, metadata) =
            guard::open_regular(CWD, path, links).map_err(|e| Error::guarded("read", path, e))?;
        Ok(OpenMember {
            contents: Box::new(file),
            size: metadata.len(),
            // Never set-user-id: the copy has another owner.
            mode: metadata.mode() & 0o777 | 0o200,
            mtime: metadata.mtime().try_into().unwrap_or(0),
        })
    }

    pub fn open_or_warn(&self, warnings: &mut Vec<String>) -> Option<OpenMember<'_>> {
        let warn = |error: &Error| warnings.push(left_out(error));
        self.open().inspect_err(warn).ok()
    }
}

/// The warning about a file that is missing from the archive because of `error`.
pub fn left_out(error: &Error) -> String {
    format!("warning: {error}; left out of the archive")
}

fn made_now(bytes: &[u8], mode: u32) -> OpenMember<'_> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    OpenMember {
        contents: Box::new(bytes),
        size: bytes.len() as u64,
        mode,
        mtime: now.as_secs(),
    }
}
