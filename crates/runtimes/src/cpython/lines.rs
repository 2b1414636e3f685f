//! The three formats of the table from bytecode to lines.

use super::layout::Version;

/// The line of the instruction that is `position` bytes into the bytecode, if it has one.
pub(super) fn line_at(version: Version, table: &[u8], first: u32, position: u64) -> Option<u32> {
    let change = match version {
        Version(3, 11..) => in_locations(table, position / 2),
        Version(3, 10) => in_ranges(table, position),
        _ => Some(in_steps(table, position, version >= Version(3, 6))),
    };
    u32::try_from(i64::from(first) + change?).ok()
}

/// Each pair of bytes moves on in the bytecode, and then in the lines.
fn in_steps(table: &[u8], position: u64, is_signed: bool) -> i64 {
    let (mut start, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        start += u64::from(bytes);
        if start > position {
            break;
        }
        line += match is_signed {
            true => i64::from(lines.cast_signed()),
            false => i64::from(lines),
        };
    }
    line
}

/// Each pair of bytes is the length of a range, and how its line differs from the one before.
fn in_ranges(table: &[u8], position: u64) -> Option<i64> {
    let (mut end, mut line) = (0, 0);
    for &[bytes, lines] in table.as_chunks().0 {
        let change = Some(lines.cast_signed()).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += u64::from(bytes);
        if end > position {
            return change.map(|_| line);
        }
    }
    None
}

/// Only an entry's first byte has the top bit. Its other bits are the entry's form and its length
/// in instructions.
fn in_locations(table: &[u8], instruction: u64) -> Option<i64> {
    const NO_LOCATION: u8 = 15;
    let (mut end, mut line) = (0, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let form = entry[0] >> 3 & 15;
        line += match form {
            10..=12 => i64::from(form - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += u64::from(entry[0] & 7) + 1;
        if end > instruction {
            return (form != NO_LOCATION).then_some(line);
        }
    }
    None
}

/// Six bits in each byte, lowest first, and a seventh if more follow. The lowest bit is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (i, &byte) in bytes.iter().take(6).enumerate() {
        number |= i64::from(byte & 63) << (6 * i);
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 1 {
        -(number >> 1)
    } else {
        number >> 1
    }
}
