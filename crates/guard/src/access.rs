//! Who may read what the tools write: its owner, sudo's caller, and the group of a directory that
//! was set up for one. Every descriptor here must have been opened without `O_PATH`.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{self, FileType, Gid, Mode, Stat};
use rustix::io::Errno;

use crate::acl::{Acl, READ, SEARCH, WRITE};
use crate::{AccessError, sudo, trust};

/// Whether `directory` passes readers on to new files: it is set-group-id, or has a default ACL.
pub fn is_shared(directory: impl AsFd) -> bool {
    fs::fstat(&directory).is_ok_and(|stat| is_set_group_id(&stat))
        || matches!(Acl::default_of(directory.as_fd()), Ok(Some(_)))
}

fn is_set_group_id(stat: &Stat) -> bool {
    Mode::from_raw_mode(stat.st_mode).contains(Mode::SGID)
}

/// Whether only root can make names in `directory`.
pub fn is_roots_alone(directory: impl AsFd) -> bool {
    fs::fstat(directory).is_ok_and(|stat| !trust::others_can_write(&stat))
}

/// Whether every user of this machine can reach and read `file`.
pub fn is_public(file: &File) -> bool {
    let path = std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()));
    let (Ok(path), Ok(opened)) = (path, file.metadata()) else {
        return false;
    };
    // A container's file has a path of that container.
    let is_same =
        |named: std::fs::Metadata| (named.dev(), named.ino()) == (opened.dev(), opened.ino());
    let is_open = |directory: &Path| {
        directory
            .metadata()
            .is_ok_and(|it| it.mode() & 0o011 == 0o011)
    };
    opened.mode() & 0o044 == 0o044
        && path.metadata().is_ok_and(is_same)
        && path.ancestors().skip(1).all(is_open)
}

/// Leaves a regular file to its owner and sudo's caller. A pipe or a terminal stays as it is.
pub fn keep_private(file: impl AsFd) -> Result<(), AccessError> {
    let file = file.as_fd();
    let not_private = |errno: Errno| AccessError::NotPrivate(errno.into());
    let stat = fs::fstat(file).map_err(not_private)?;
    if FileType::from_raw_mode(stat.st_mode) != FileType::RegularFile {
        return Ok(());
    }
    // The group's bits are also the mask of an ACL, so this shuts out named users too.
    if stat.st_mode & 0o077 != 0 {
        fs::fchmod(file, Mode::from_raw_mode(stat.st_mode & 0o700)).map_err(not_private)?;
    }
    let_caller_read(file)
}

/// Under sudo, lets the caller read a file or list a directory.
pub fn let_caller_read(file: impl AsFd) -> Result<(), AccessError> {
    let file = file.as_fd();
    for_caller(|caller| {
        let (stat, mut acl) = (fs::fstat(file)?, Acl::of(file)?);
        let wanted = match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory => READ | SEARCH,
            _ => READ,
        };
        let has_it = stat.st_uid == caller || acl.others & acl.group & wanted == wanted;
        if !has_it && add_reader(&mut acl, caller, wanted, stat.st_gid) {
            acl.apply_to(file)?;
        }
        Ok(())
    })
}

/// Under sudo, lets the caller read `directory` and whatever is made in it later with a mode that
/// lets the group read. The directory [is shared](is_shared) from then on.
pub fn let_caller_read_new_files(directory: impl AsFd) -> Result<(), AccessError> {
    let directory = directory.as_fd();
    let_caller_read(directory)?;
    for_caller(|caller| {
        let stat = fs::fstat(directory)?;
        let group = if is_set_group_id(&stat) {
            Acl::of(directory)?.group
        } else {
            0
        };
        let mut acl = Acl::default_of(directory)?.unwrap_or(Acl {
            owner: READ | WRITE | SEARCH,
            group,
            ..Acl::default()
        });
        if add_reader(&mut acl, caller, READ | SEARCH, stat.st_gid) {
            acl.make_default_of(directory)?;
        }
        Ok(())
    })
}

fn for_caller(grant: impl FnOnce(u32) -> Result<(), Errno>) -> Result<(), AccessError> {
    sudo::caller().map_or(Ok(()), |caller| {
        grant(caller).map_err(|errno| AccessError::CallerCannotRead {
            caller,
            cause: errno.into(),
        })
    })
}

/// Gives `caller` the `wanted` rights to a file of `owning_group`, and tells whether `acl` changed.
fn add_reader(acl: &mut Acl, caller: u32, wanted: u16, owning_group: u32) -> bool {
    let old = acl.users.get(&caller).copied();
    // A user's own entry overrides the groups' entries, so it would take a right to write away.
    let mut groups = acl.groups.iter().chain([(&owning_group, &acl.group)]);
    let lets_write = |rights: u16| rights & (wanted | WRITE) == wanted | WRITE;
    if old.is_none() && groups.any(|(&id, &rights)| lets_write(rights) && sudo::is_caller_in(id)) {
        return false;
    }
    let new = old.unwrap_or(0) | wanted;
    acl.users.insert(caller, new);
    old != Some(new)
}

/// Shuts out of a `directory` of ours those who may read it only because it is open to all or to
/// our group. Whoever may write in it was let in on purpose, and so was the group that it or its
/// `parent` [is shared](is_shared) with.
pub fn close_to_strangers(directory: impl AsFd, parent: impl AsFd) -> Result<(), AccessError> {
    close(directory.as_fd(), parent.as_fd()).map_err(|errno| AccessError::NotPrivate(errno.into()))
}

fn close(directory: BorrowedFd, parent: BorrowedFd) -> Result<(), Errno> {
    let stat = fs::fstat(directory)?;
    let is_readable_by_all = stat.st_mode & 0o007 != 0 && stat.st_mode & 0o002 == 0;
    if stat.st_uid != rustix::process::geteuid().as_raw() || !is_readable_by_all {
        return Ok(());
    }
    if !is_shared(directory) {
        share_like(directory, parent)?;
    }
    let mut acl = Acl::of(directory)?;
    acl.others = 0;
    if acl.group & WRITE == 0 && !is_shared(directory) {
        acl.group = 0;
    }
    acl.apply_to(directory)
}

/// Gives `directory` what it would have inherited if `parent` had been shared before it was made.
fn share_like(directory: BorrowedFd, parent: BorrowedFd) -> Result<(), Errno> {
    let parent_stat = fs::fstat(parent)?;
    // An owner who is not in the group cannot do this.
    if is_set_group_id(&parent_stat)
        && fs::fchown(directory, None, Some(Gid::from_raw(parent_stat.st_gid))).is_ok()
    {
        fs::fchmod(
            directory,
            Mode::from_raw_mode(fs::fstat(directory)?.st_mode) | Mode::SGID,
        )?;
    }
    if let Some(acl) = Acl::default_of(parent)? {
        acl.make_default_of(directory)?;
        Acl { others: 0, ..acl }.apply_to(directory)?;
    }
    Ok(())
}
