//! POSIX access control lists, in the form in which the kernel keeps them as extended attributes.

use std::collections::BTreeMap;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, Mode, XattrFlags};
use rustix::io::Errno;

pub const READ: u16 = 4;
pub const WRITE: u16 = 2;
pub const SEARCH: u16 = 1;

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";

/// The attribute is this version, and then entries of a tag, rights and an id, in the order of
/// their tags. All numbers are little-endian.
const VERSION: [u8; 4] = 2u32.to_le_bytes();
const OWNER: u16 = 0x01;
const NAMED_USER: u16 = 0x02;
const GROUP: u16 = 0x04;
const NAMED_GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;
const NO_ID: u32 = u32::MAX;

/// The rights that are in effect. The mask has been applied to them, so adding a user does not
/// widen anybody else's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acl {
    pub owner: u16,
    pub users: BTreeMap<u32, u16>,
    pub group: u16,
    pub groups: BTreeMap<u32, u16>,
    pub others: u16,
}

impl Acl {
    /// The rights to `file`, which are those of its mode if it has no ACL.
    pub fn of(file: BorrowedFd) -> Result<Self, Errno> {
        if let Some(acl) = Self::read(file, ACCESS)? {
            return Ok(acl);
        }
        let mode = fs::fstat(file)?.st_mode as u16;
        Ok(Self {
            owner: mode >> 6 & 7,
            group: mode >> 3 & 7,
            others: mode & 7,
            ..Self::default()
        })
    }

    /// What `directory` passes on to new files, if it has a default ACL.
    pub fn default_of(directory: BorrowedFd) -> Result<Option<Self>, Errno> {
        Self::read(directory, DEFAULT)
    }

    pub fn apply_to(&self, file: BorrowedFd) -> Result<(), Errno> {
        match fs::fsetxattr(file, ACCESS, &self.to_bytes(), XattrFlags::empty()) {
            Err(Errno::OPNOTSUPP) if !self.has_names() => {
                let special = fs::fstat(file)?.st_mode & 0o7000;
                let rights = self.owner << 6 | self.group << 3 | self.others;
                fs::fchmod(file, Mode::from_raw_mode(special | u32::from(rights)))
            }
            other => other,
        }
    }

    pub fn make_default_of(&self, directory: BorrowedFd) -> Result<(), Errno> {
        fs::fsetxattr(directory, DEFAULT, &self.to_bytes(), XattrFlags::empty())
    }

    fn has_names(&self) -> bool {
        !self.users.is_empty() || !self.groups.is_empty()
    }

    fn read(file: BorrowedFd, attribute: &str) -> Result<Option<Self>, Errno> {
        let mut bytes = match fs::fgetxattr_query(file, attribute) {
            Err(Errno::NODATA | Errno::OPNOTSUPP) => return Ok(None),
            size => vec![0; size?],
        };
        let size = fs::fgetxattr(file, attribute, &mut bytes[..])?;
        let entries = bytes
            .get(..size)
            .and_then(|bytes| bytes.strip_prefix(&VERSION));
        Ok(Some(Self::from_entries(
            entries.ok_or(Errno::INVAL)?.as_chunks().0,
        )))
    }

    fn from_entries(entries: &[[u8; 8]]) -> Self {
        let (mut acl, mut mask) = (Self::default(), READ | WRITE | SEARCH);
        // The mask follows the entries that it limits.
        for &[tag, _, rights, _, id @ ..] in entries.iter().rev() {
            let (rights, id) = (u16::from(rights), u32::from_le_bytes(id));
            match u16::from(tag) {
                OWNER => acl.owner = rights,
                NAMED_USER => drop(acl.users.insert(id, rights & mask)),
                GROUP => acl.group = rights & mask,
                NAMED_GROUP => drop(acl.groups.insert(id, rights & mask)),
                MASK => mask = rights,
                _ => acl.others = rights,
            }
        }
        acl
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = VERSION.to_vec();
        let mut put = |tag: u16, rights: u16, id: u32| {
            bytes.extend([tag, rights].map(u16::to_le_bytes).as_flattened());
            bytes.extend(id.to_le_bytes());
        };
        put(OWNER, self.owner, NO_ID);
        for (&user, &rights) in &self.users {
            put(NAMED_USER, rights, user);
        }
        put(GROUP, self.group, NO_ID);
        for (&group, &rights) in &self.groups {
            put(NAMED_GROUP, rights, group);
        }
        if self.has_names() {
            let named = self.users.values().chain(self.groups.values());
            put(
                MASK,
                named.fold(self.group, |all, rights| all | rights),
                NO_ID,
            );
        }
        put(OTHERS, self.others, NO_ID);
        bytes
    }
}
