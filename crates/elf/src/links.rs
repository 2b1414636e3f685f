//! The sections by which one file names another that holds its debug information.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::Elf;

impl Elf<'_> {
    /// The name of the debug file, and its CRC.
    pub fn debuglink(&self) -> Option<(PathBuf, u32)> {
        let link = self.contents_of(".gnu_debuglink")?;
        let (name, _) = split_name(&link)?;
        let crc_offset = (name.as_os_str().len() + 1).next_multiple_of(4);
        Some((name, self.number(&link, crc_offset as u64, 4)? as u32))
    }

    /// The path and id of the file to which dwz moved what several debug files share.
    pub fn supplement_link(&self) -> Option<(PathBuf, Vec<u8>)> {
        let Some(link) = self.contents_of(".gnu_debugaltlink") else {
            return self.debug_sup();
        };
        split_name(&link).map(|(name, id)| (name, id.to_vec()))
    }

    /// The id by which other files link to this one.
    pub fn supplement_id(&self) -> Option<Vec<u8>> {
        let standard = self.debug_sup().map(|(_, id)| id);
        standard.or_else(|| self.headers.build_id.clone())
    }

    /// Reads `.debug_sup`, DWARF 5's link to a supplement: a version, a flag, the name,
    /// and the id with its length.
    fn debug_sup(&self) -> Option<(PathBuf, Vec<u8>)> {
        let section = self.contents_of(".debug_sup")?;
        let (name, rest) = split_name(section.get(3..)?)?;
        let (&length, id) = rest.split_first()?;
        Some((name, id.get(..length.into())?.to_vec()))
    }
}

fn split_name(bytes: &[u8]) -> Option<(PathBuf, &[u8])> {
    let end = memchr::memchr(0, bytes)?;
    Some((OsStr::from_bytes(&bytes[..end]).into(), &bytes[end + 1..]))
}
