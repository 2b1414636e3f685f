//! The user who ran this tool through sudo.

use std::ffi::CString;
use std::sync::LazyLock;

use nix::unistd::{User, getgrouplist};

use crate::trust::ROOT;

/// The caller's user id. Anyone can set `SUDO_UID`, so it counts only if the real user is root.
pub fn caller() -> Option<u32> {
    static CALLER: LazyLock<Option<u32>> = LazyLock::new(|| {
        id_in("SUDO_UID").filter(|&user| user != ROOT && rustix::process::getuid().is_root())
    });
    *CALLER
}

pub fn has_sudo_caller() -> bool {
    caller().is_some()
}

/// Whether the caller belongs to `group`. The first call may have to ask a directory server.
pub fn is_caller_in(group: u32) -> bool {
    static GROUPS: LazyLock<Vec<u32>> = LazyLock::new(|| groups_of_caller().unwrap_or_default());
    id_in("SUDO_GID") == Some(group) || GROUPS.contains(&group)
}

fn groups_of_caller() -> Option<Vec<u32>> {
    let user = User::from_uid(caller()?.into()).ok()??;
    let groups = getgrouplist(&CString::new(user.name).ok()?, user.gid).ok()?;
    Some(groups.into_iter().map(u32::from).collect())
}

fn id_in(variable: &str) -> Option<u32> {
    std::env::var(variable).ok()?.parse().ok()
}
