//! Unpacking a `.tar.gz` that anyone may have made. Only directories and plain files come of it,
//! so no later look-up can be led outside.

#![allow(
    clippy::disallowed_methods,
    reason = "it writes in a new private directory"
)]

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::bufread::MultiGzDecoder;
use tar::EntryType;
use tempfile::TempDir;

use super::limits::{ALLOWANCE, MAX_ENTRIES, MAX_HEADER_SIZE, max_unpacked_size};
use super::paths::confine;
use crate::dir::{PRIVATE_DIR, PRIVATE_FILE};
use crate::{Error, Result};

pub fn unpack(path: &Path) -> Result<TempDir> {
    let file = File::open(path)
        .map_err(|error| Error::io("open the archive", path, error).explain_refusal(path))?;
    let into = tempfile::Builder::new()
        .prefix("archive-")
        .permissions(fs::Permissions::from_mode(PRIVATE_DIR))
        .tempdir();
    let into = into.map_err(|e| Error::io("create a directory in", &std::env::temp_dir(), e))?;
    unpack_into(file, into.path()).map_err(|error| Error::io("unpack", path, error))?;
    Ok(into)
}

fn unpack_into(file: File, root: &Path) -> io::Result<()> {
    let metadata = file.metadata()?;
    // A pipe has no size.
    let size = if metadata.is_file() {
        metadata.len()
    } else {
        u64::MAX
    };
    let limit = max_unpacked_size(size);

    let budget = Cell::new(MAX_HEADER_SIZE);
    let mut archive = tar::Archive::new(Budgeted {
        inner: MultiGzDecoder::new(BufReader::new(file)),
        budget: &budget,
    });
    let mut tree = UnpackedFiles {
        root,
        directories: 0,
    };
    let (mut unpacked, mut links) = (0u64, Vec::new());
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        // What the header cost counts too, or an archive could be endless in headers alone.
        let cost = entry.size().saturating_add(MAX_HEADER_SIZE - budget.get());
        unpacked = unpacked.saturating_add(cost);
        if unpacked > limit {
            return Err(too_large(&format!(
                "{limit} bytes that an archive of its size may hold"
            )));
        }
        if index == MAX_ENTRIES {
            return Err(too_large(&format!("{MAX_ENTRIES} files")));
        }
        budget.set(entry.size());
        let name = entry.path()?.into_owned();
        let inside = confine(&name).ok_or_else(|| {
            let name = name.display();
            io::Error::other(format!(
                "{name} lies outside the archive, or too deep in it"
            ))
        })?;
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut file = File::create_new(tree.vacate(&inside)?)?;
                io::copy(&mut entry, &mut file)?;
                let mode = entry.header().mode().unwrap_or(0) & 0o777 | PRIVATE_FILE;
                file.set_permissions(fs::Permissions::from_mode(mode))?;
                let mtime = Duration::from_secs(entry.header().mtime().unwrap_or(0));
                file.set_modified(
                    SystemTime::UNIX_EPOCH
                        .checked_add(mtime)
                        .unwrap_or(SystemTime::UNIX_EPOCH),
                )?;
            }
            EntryType::Directory => tree.make_directories(&inside)?,
            kind @ (EntryType::Link | EntryType::Symlink) => {
                let target = entry.link_name()?.unwrap_or_default();
                let beside = inside.parent().filter(|_| kind == EntryType::Symlink);
                let target = confine(&beside.unwrap_or(Path::new("")).join(target));
                links.extend(target.map(|target| Link {
                    target,
                    name: inside,
                }));
            }
            _ => {}
        }
        io::copy(&mut entry, &mut io::sink())?;
        budget.set(MAX_HEADER_SIZE);
    }
    // The checksum follows the end of the tar data.
    budget.set(ALLOWANCE);
    io::copy(&mut archive.into_inner(), &mut io::sink())?;

    // A link to a file of the archive becomes another name of that file. Others are dropped.
    for Link { target, name } in links {
        if target != name && root.join(&target).is_file() {
            fs::hard_link(root.join(target), tree.vacate(&name)?)?;
        }
    }
    Ok(())
}

/// A link of either kind. Both paths are relative to the archive's root.
struct Link {
    target: PathBuf,
    name: PathBuf,
}

/// The unpacked files. Paths are relative to `root`.
struct UnpackedFiles<'a> {
    root: &'a Path,
    /// How many directories were made. One entry can ask for hundreds.
    directories: usize,
}

impl UnpackedFiles<'_> {
    /// Makes `inside` and its parents, but never the root, which a signal may just have removed.
    fn make_directories(&mut self, inside: &Path) -> io::Result<()> {
        let is_missing = |dir: &&Path| *dir != Path::new("") && !self.root.join(dir).is_dir();
        let missing: Vec<_> = inside.ancestors().take_while(is_missing).collect();
        self.directories += missing.len();
        if self.directories > MAX_ENTRIES {
            return Err(too_large(&format!("{MAX_ENTRIES} directories")));
        }
        (missing.iter().rev()).try_for_each(|dir| fs::create_dir(self.root.join(dir)))
    }

    /// Makes way for a new file. Of two entries with one name the later counts, as in tar.
    fn vacate(&mut self, inside: &Path) -> io::Result<PathBuf> {
        let no_name = || io::Error::other("a file in it has no name");
        self.make_directories(inside.parent().ok_or_else(no_name)?)?;
        let path = self.root.join(inside);
        let _ = fs::remove_file(&path);
        Ok(path)
    }
}

fn too_large(limit: &str) -> io::Error {
    io::Error::other(format!(
        "it exceeds the limit of {limit}; if you trust it, unpack it with tar and name the directory"
    ))
}

/// Fails once more has been read than the budget allows.
struct Budgeted<'a, R> {
    inner: R,
    budget: &'a Cell<u64>,
}

impl<R: Read> Read for Budgeted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        let left = self.budget.get().checked_sub(read as u64);
        let exceeded = || too_large(&format!("{MAX_HEADER_SIZE} bytes for a file's name"));
        self.budget.set(left.ok_or_else(exceeded)?);
        Ok(read)
    }
}
