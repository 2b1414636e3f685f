//! Names come from files that anyone can write, and must not steer the reader's terminal.

use std::borrow::Cow;

/// `text` with each control character spelled out, as in `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    // Each control character has such a byte. Without an early end, many bytes are checked at once.
    let is_suspect = |byte: u8| (byte < 0x20) | (byte == 0x7f) | (byte == 0xc2);
    let has_suspects = text.bytes().fold(false, |any, byte| any | is_suspect(byte));
    if !has_suspects || !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_control_characters_change() {
        assert_eq!(printable("é\\<\x1b[2J\n\u{9b}"), "é\\<\\u{1b}[2J\\n\\u{9b}");
        for c in '\0'..'\u{200}' {
            assert_eq!(
                printable(&c.to_string()) != c.to_string(),
                c.is_control(),
                "{c:?}"
            );
        }
    }
}
