//! String tables.

use crate::limits;

/// The string at `offset` of a string table, cut at [`limits::NAME_LEN`].
pub fn string_at(table: &[u8], offset: u32) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(limits::NAME_LEN)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
