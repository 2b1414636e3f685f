//! Names come from files that anyone can write, and must not steer the reader's terminal.

use std::borrow::Cow;

/// `text` with each control character spelled out, as in `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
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
    }
}
