//! Writing an archive, as a directory or as a `.tar.gz`. A file that cannot be read costs only
//! itself, and a line among the warnings that are returned; one that cannot be written fails all.

use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::write::GzEncoder;
use guard::Links;
use rustix::fs::{CWD, FileType};

use super::builder::{ArchiveBuilder, Member, MemberData};
use crate::dir::{Dir, DirCursor, SHARED_DIR, SHARED_FILE};
use crate::{Error, Result};

/// Debug files run to gigabytes; higher levels take three times as long to save a tenth.
const COMPRESSION: Compression = Compression::new(2);
const DRAFT: &str = ".oparchive.new";

struct OpenMember<'a> {
    contents: Box<dyn Read + 'a>,
    size: u64,
    mode: u32,
    /// The modification time in whole seconds, which is what a profile records of an image.
    mtime: u64,
}

impl OpenMember<'_> {
    fn is_directory(&self) -> bool {
        FileType::from_raw_mode(self.mode) == FileType::Directory
    }
}

impl ArchiveBuilder {
    /// Whether some file is not for everyone to read.
    pub fn holds_private_files(&self) -> bool {
        let mut files = self.members.iter().flat_map(open);
        files.any(|file| file.mode & 0o004 == 0)
    }

    /// Writes the files below `root`, in place of any with the same names.
    pub fn write_directory(&self, root: &Path) -> Result<Vec<String>> {
        let identity = |path: &Path| path.metadata().map(|m| (m.dev(), m.ino())).ok();
        for (session, place) in &self.sessions {
            if identity(session).is_some_and(|id| identity(&root.join(place)) == Some(id)) {
                return Err(Error::invalid(
                    root,
                    "the archive would overwrite its own source",
                ));
            }
        }
        let top = Dir::open_or_make(root)?.confined();
        for name in self.superseded() {
            if let Some(dir) = top.dir_if_any(name.parent().unwrap_or(&name))? {
                dir.remove(name.file_name().unwrap_or_default())?;
            }
        }
        let mut cursor = DirCursor::new(top);
        self.pack(|name, mut source| {
            let (dir, name) = cursor.parent_of(name)?;
            if source.is_directory() {
                return dir.make_dir(name, SHARED_DIR).map(drop);
            }
            dir.remove(DRAFT)?;
            let mut file = dir.create(DRAFT, &[], source.mode)?;
            let mtime = SystemTime::UNIX_EPOCH + Duration::from_secs(source.mtime);
            let copied = io::copy(&mut source.contents, &mut file);
            if let Err(error) = copied.and_then(|_| file.set_modified(mtime)) {
                let _ = dir.remove(DRAFT);
                return Err(dir.error("write", name, error));
            }
            dir.rename(DRAFT, dir, name)
        })
    }

    /// Writes a `.tar.gz` to `output`, which messages call `shown`.
    pub fn write_tar_gz(&self, output: impl Write, shown: &Path) -> Result<Vec<String>> {
        let failed = |error| Error::io("write", shown, error);
        let compressor = GzEncoder::new(output, COMPRESSION);
        let mut tar = tar::Builder::new(BufWriter::with_capacity(1 << 16, compressor));
        let warnings = self.pack(|name, source| {
            let mut header = tar::Header::new_gnu();
            if source.is_directory() {
                header.set_entry_type(tar::EntryType::Directory);
            }
            header.set_size(source.size);
            header.set_mode(source.mode & 0o777);
            header.set_mtime(source.mtime);
            header.set_uid(0);
            header.set_gid(0);
            let mut contents = source.contents.take(source.size);
            tar.append_data(&mut header, name, &mut contents)
                .map_err(failed)?;
            match contents.limit() {
                0 => Ok(()),
                _ => Err(Error::invalid(name, "it shrank while it was copied")),
            }
        })?;
        let compressor = tar.into_inner().and_then(|buffer| Ok(buffer.into_inner()?));
        let output = compressor.and_then(GzEncoder::finish);
        output
            .and_then(|mut output| output.flush())
            .map_err(failed)?;
        Ok(warnings)
    }

    fn pack(&self, mut write: impl FnMut(&Path, OpenMember) -> Result<()>) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for member in &self.members {
            match open(member) {
                Ok(source) => write(&member.name, source)?,
                Err(error) => {
                    warnings.push(format!("warning: {error}; left out of the archive"));
                }
            }
        }
        Ok(warnings)
    }
}

fn open(member: &Member) -> Result<OpenMember<'_>> {
    let path = member.origin.as_deref().unwrap_or(&member.name);
    let links = match &member.data {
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

fn made_now(bytes: &[u8], mode: u32) -> OpenMember<'_> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    OpenMember {
        contents: Box::new(bytes),
        size: bytes.len() as u64,
        mode,
        mtime: now.as_secs(),
    }
}
