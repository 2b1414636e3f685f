//! The comma-separated lists that tags and flags take.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::SpecificationError;

/// The items of a comma-separated list, in which `\,` is a comma.
pub fn split_list(list: &OsStr) -> Vec<OsString> {
    let mut items: Vec<Vec<u8>> = Vec::new();
    for piece in list.as_bytes().split(|&byte| byte == b',') {
        match items.last_mut().filter(|item| item.ends_with(b"\\")) {
            Some(item) => {
                item.pop();
                item.push(b',');
                item.extend(piece);
            }
            None => items.push(piece.to_vec()),
        }
    }
    items.retain(|item| !item.is_empty());
    items.into_iter().map(OsString::from_vec).collect()
}

/// The items of `list`, or `None` if it stands for all values.
pub(super) fn unless_all(list: &OsStr) -> Option<Vec<OsString>> {
    Some(split_list(list)).filter(|items| !items.is_empty() && !items.iter().any(|i| i == "all"))
}

pub(super) fn numbers(tag: &str, list: &OsStr) -> Result<Option<Vec<u64>>, SpecificationError> {
    let number = |item: &OsString| {
        let text = item.to_string_lossy();
        let parsed = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        parsed.map_err(|_| SpecificationError::NotANumber {
            tag: tag.to_owned(),
            value: text.into_owned(),
        })
    };
    let parse = |items: Vec<OsString>| items.iter().map(number).collect();
    unless_all(list).map(parse).transpose()
}
