//! Creating or truncating an output file. It may be a device or a FIFO, such as `/dev/stdout`,
//! but root opens no FIFO of another user's.

use std::fs::File;
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, OFlags, Stat};

use crate::walk::{Entry, Walk, split};
use crate::{Error, trust};

/// Who is to read an output file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Whoever the umask or the mode of an existing file lets.
    Usual,
    /// The caller must also pass the file to [`keep_private`](crate::keep_private).
    Owner,
}

impl Readers {
    fn file_mode(self) -> u32 {
        match self {
            Self::Usual => 0o666,
            Self::Owner => 0o600,
        }
    }
}

/// Creates or truncates `path`.
pub fn create(path: &Path, readers: Readers) -> Result<File, Error> {
    let (parent, name) = split(path);
    let directory = Walk::MANAGE.into_directory(CWD, parent)?;
    open_empty(&Walk::OVERWRITE.to(directory, name)?, readers)
}

/// Like [`create`] for the owner alone, of the plain path `relative` below `top`. It makes the
/// directories between the two.
pub fn create_below(top: &Path, relative: &Path) -> Result<File, Error> {
    let (parent, name) = split(top);
    let directory = Walk::MANAGE.into_directory(CWD, parent)?;
    let entry = Walk::OVERWRITE
        .making(0o700)
        .to(directory, &name.join(relative))?;
    open_empty(&entry, Readers::Owner)
}

fn open_empty(entry: &Entry, readers: Readers) -> Result<File, Error> {
    let file = open_checked(entry, readers.file_mode())?;
    let stat = fs::fstat(&file)?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
        return Ok(file);
    }
    if readers == Readers::Owner && !entry.is_link {
        // Whoever owns the old file, or has it open, could read it whatever its mode became.
        if fs::unlinkat(&entry.directory, &entry.name, AtFlags::empty()).is_ok() {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
            return Ok(entry.open(flags, readers.file_mode())?.into());
        } else if stat.st_uid != rustix::process::geteuid().as_raw() {
            return Err(Error::OtherUsersFile);
        }
    }
    file.set_len(0)?;
    Ok(file)
}

/// Opens or makes the file, and leaves its contents alone.
fn open_checked(entry: &Entry, mode: u32) -> Result<File, Error> {
    let mut flags = OFlags::WRONLY | OFlags::CREATE | OFlags::NOCTTY;
    if entry.is_link || !trust::is_root() {
        return Ok(entry.open(flags, mode)?.into());
    }
    let may_be_planted = trust::others_can_write(&fs::fstat(&entry.directory)?);
    let refusal = || Error::UntrustedOutput(entry.name.clone().into());
    let check = |stat: &Stat| match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => Ok(()),
        FileType::Fifo if stat.st_uid != trust::ROOT => Err(refusal()),
        _ if stat.st_nlink > 1 && may_be_planted => Err(refusal()),
        _ => Ok(()),
    };
    // Merely opening a file can block or have effects, so it is checked before and after.
    let before = fs::statat(&entry.directory, &entry.name, AtFlags::SYMLINK_NOFOLLOW).ok();
    before.as_ref().map_or(Ok(()), check)?;
    let is_fifo =
        before.is_some_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Fifo);
    flags.set(OFlags::NONBLOCK, may_be_planted && !is_fifo);
    let file = entry.open(flags, mode)?;
    let after = fs::fstat(&file)?;
    check(&after)?;
    // Removing a hard link just after it was opened must not hide that it was one.
    let named = fs::statat(&entry.directory, &entry.name, AtFlags::SYMLINK_NOFOLLOW)?;
    check(&named)?;
    if may_be_planted && (named.st_dev, named.st_ino) != (after.st_dev, after.st_ino) {
        return Err(refusal());
    }
    fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file.into())
}
