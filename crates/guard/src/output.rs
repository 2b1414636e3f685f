//! Creating or truncating an output file. It may be a device or a FIFO, such as `/dev/stdout`,
//! but root opens no FIFO of another user's.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{AtFlags, CWD, FileType, OFlags, Stat};
use rustix::io::Errno;

use crate::open::without_final_slash;
use crate::trust::{self, LinkUse};
use crate::{DIRECTORY, Error};

const NEW_FILE: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::TRUNC);

/// Creates or truncates `path`. Only its last component is under suspicion.
pub fn create(path: &Path) -> Result<File, Error> {
    Ok(open_for_output(CWD, path, NEW_FILE)?.into())
}

/// Creates or truncates the plain path `relative` below `top`, and makes the directories between
/// them. Each of those is under suspicion, and so is the last component of `top`.
pub fn create_below(top: &Path, relative: &Path) -> Result<File, Error> {
    let mut directory = open_for_output(CWD, &without_final_slash(top), DIRECTORY)?;
    let mut names = relative.iter();
    let file_name = names.next_back().unwrap_or_default();
    for name in names {
        directory = match rustix::fs::mkdirat(&directory, name, 0o777.into()) {
            Ok(()) | Err(Errno::EXIST) => open_for_output(&directory, name.as_ref(), DIRECTORY)?,
            Err(errno) => return Err(errno.into()),
        };
    }
    Ok(open_for_output(&directory, file_name.as_ref(), NEW_FILE)?.into())
}

/// A trusted link is left for the kernel to follow: those in `/proc/self/fd` name no path.
fn open_for_output(directory: impl AsFd, name: &Path, mut flags: OFlags) -> Result<OwnedFd, Error> {
    if trust::is_root() {
        let stat = |path: &Path| rustix::fs::statat(&directory, path, AtFlags::SYMLINK_NOFOLLOW);
        let is_trusted_link = |owner| {
            stat(&name.with_file_name(".")).is_ok_and(|parent| {
                let directory_owner = parent.st_uid;
                trust::is_trusted(owner, LinkUse::Overwrite { directory_owner })
            })
        };
        let kind_and_owner = |file: Stat| (FileType::from_raw_mode(file.st_mode), file.st_uid);
        match stat(name).map(kind_and_owner) {
            Ok((FileType::Symlink, owner)) if is_trusted_link(owner) => {}
            Ok((FileType::Symlink, _) | (FileType::Fifo, 1..)) => {
                return Err(Error::UntrustedOutput(name.to_owned()));
            }
            _ => flags |= OFlags::NOFOLLOW,
        }
    }
    let flags = flags | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(directory, name, flags, 0o666.into())?)
}
