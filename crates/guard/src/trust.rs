//! The rule that says which symbolic links can be trusted.

use std::sync::LazyLock;

use rustix::fs::{Mode, Stat};

pub const ROOT: u32 = 0;

/// What is to be done at the far end of a link.
#[derive(Clone, Copy, Debug)]
pub enum LinkUse {
    /// Reading one file.
    Read { file_owner: u32 },
    /// Reading, making and deleting files with names of our choice, as in a session directory.
    Manage,
    /// Truncating a file. `directory_owner` owns the directory that holds the link.
    Overwrite { directory_owner: u32 },
}

/// Whether this process can trust a link of `link_owner`.
pub fn is_trusted(link_owner: u32, link_use: LinkUse) -> bool {
    is_trusted_by(rustix::process::geteuid().as_raw(), link_owner, link_use)
}

/// Whether this process has rights that the maker of a link may lack, whoever that is.
pub fn is_root() -> bool {
    // The root of `unshare -r` is an ordinary user, to whom the real root's links look foreign.
    static IS_ORDINARY_USER: LazyLock<bool> = LazyLock::new(|| {
        let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        matches!(Vec::from_iter(map.split_whitespace())[..], ["0", outside, "1"] if outside != "0")
    });
    rustix::process::geteuid().is_root() && !*IS_ORDINARY_USER
}

/// Whether a user other than root can make names in `directory`.
pub fn others_can_write(directory: &Stat) -> bool {
    directory.st_uid != ROOT || directory.st_mode & 0o022 != 0
}

/// Whether a user other than root can put something else in the place of a name of root's.
pub fn others_can_exchange(directory: &Stat) -> bool {
    let is_sticky = Mode::from_raw_mode(directory.st_mode).contains(Mode::SVTX);
    others_can_write(directory) && !(is_sticky && directory.st_uid == ROOT)
}

fn is_trusted_by(user: u32, link_owner: u32, link_use: LinkUse) -> bool {
    let is_trusted = |owner| owner == ROOT || owner == user;
    match link_use {
        // The file's owner could as well have put a copy in the link's place.
        LinkUse::Read { file_owner } => is_trusted(link_owner) || link_owner == file_owner,
        LinkUse::Manage => is_trusted(link_owner),
        // A directory's owner can give any link in it the name of the output.
        LinkUse::Overwrite { directory_owner } => {
            is_trusted(link_owner) && is_trusted(directory_owner)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALICE: u32 = 1000;
    const BOB: u32 = 1001;

    #[test]
    fn another_users_link_leads_only_to_a_file_of_theirs_and_only_for_reading() {
        for user in [ROOT, ALICE] {
            let trusts = |link_use| is_trusted_by(user, BOB, link_use);
            assert!(trusts(LinkUse::Read { file_owner: BOB }));
            assert!(!trusts(LinkUse::Read { file_owner: user }));
            assert!(!trusts(LinkUse::Manage));
            for directory_owner in [ROOT, BOB] {
                assert!(!trusts(LinkUse::Overwrite { directory_owner }));
            }
        }
    }

    #[test]
    fn ones_own_links_and_roots_are_trusted_but_for_output_in_another_users_directory() {
        for (user, link_owner) in [(ROOT, ROOT), (ALICE, ROOT), (ALICE, ALICE)] {
            let trusts = |link_use| is_trusted_by(user, link_owner, link_use);
            let overwrites_in = |directory_owner| trusts(LinkUse::Overwrite { directory_owner });
            assert!(trusts(LinkUse::Read { file_owner: BOB }) && trusts(LinkUse::Manage));
            assert!(overwrites_in(user) && !overwrites_in(BOB));
        }
    }
}
