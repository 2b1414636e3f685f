//! One file of a new archive. If it cannot be read, that costs only itself and a warning.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::SystemTime;

use guard::{Links, RootedPath};
use profile::Notice;
use rustix::fs::{CWD, FileType};

use crate::dir::{PRIVATE_DIR, PRIVATE_FILE, PUBLIC_DIR};
use crate::{Error, Result};

#[derive(Debug)]
pub enum MemberData {
    /// A file that the user's options or the profile name.
    File,
    /// A file of that kind in a container, where no link may lead outside.
    FileBelow(RootedPath),
    /// A file of a session, where no link is followed.
    SessionFile,
    /// Contents that were made for the archive, such as those derived from a profile.
    Bytes(Vec<u8>),
    /// A directory that the name of a source file passes through.
    Directory,
    /// A session's own directory. It is private, because even the names in a tree tell addresses.
    SessionDirectory,
}

#[derive(Debug)]
pub struct Member {
    /// The path, relative to the archive's root.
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
        let open = |links| guard::open_regular(CWD, path, links);
        let opened = match &self.data {
            MemberData::Bytes(bytes) => return Ok(made_now(bytes, PRIVATE_FILE)),
            MemberData::Directory => return Ok(directory(PUBLIC_DIR)),
            MemberData::SessionDirectory => return Ok(directory(PRIVATE_DIR)),
            MemberData::File => open(Links::Any),
            MemberData::FileBelow(place) => open_below(place).map_err(guard::Error::Io),
            MemberData::SessionFile => open(Links::Never),
        };
        let (file, metadata) = opened.map_err(|error| Error::guarded("read", path, error))?;
        // The copy has another owner and group, and may lie in more open directories. So it is
        // never set-user-id, and it is private unless everybody can read the original.
        let is_public = !matches!(self.data, MemberData::SessionFile) && guard::is_public(&file);
        Ok(OpenMember {
            contents: Box::new(file),
            size: metadata.len(),
            mode: metadata.mode() & if is_public { 0o777 } else { 0o700 } | PRIVATE_FILE,
            mtime: metadata.mtime().try_into().unwrap_or(0),
        })
    }

    pub fn open_or_warn(&self, warnings: &mut Vec<Notice>) -> Option<OpenMember<'_>> {
        let warn = |error: &Error| warnings.push(left_out(error));
        self.open().inspect_err(warn).ok()
    }
}

/// The warning about a file that is missing from the archive because of `error`.
pub fn left_out(error: &Error) -> Notice {
    Notice::warning(format!("{error}; left out of the archive"))
}

fn open_below(place: &RootedPath) -> io::Result<(File, Metadata)> {
    let file = place.follow()?.open()?;
    file.metadata().map(|metadata| (file, metadata))
}

fn directory(mode: u32) -> OpenMember<'static> {
    made_now(&[], FileType::Directory.as_raw_mode() | mode)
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
