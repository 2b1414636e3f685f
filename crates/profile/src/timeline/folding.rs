//! Folds the values of a label that has too many.

use std::sync::Arc;

use foldhash::HashSet;

/// This many values of one key are kept as they are. As many again are kept without their numbers.
pub(super) const MOST_NAMES: usize = 1024;
const NUMBER: &str = "<N>";
const OTHER: &str = "[other]";

/// Bounds the number of values that one key has in a profile. The values that it is given first
/// stay as they are.
#[derive(Default)]
pub(super) struct NameFolder(HashSet<Arc<str>>);

impl NameFolder {
    pub fn fold(&mut self, name: &Arc<str>) -> Arc<str> {
        let name = match self.0.len() < MOST_NAMES || self.0.contains(name) {
            true => name.clone(),
            false => without_numbers(name).into(),
        };
        if &*name == NUMBER || self.0.len() >= 2 * MOST_NAMES && !self.0.contains(&name) {
            return OTHER.into();
        }
        self.0.insert(name.clone());
        name
    }
}

pub(super) fn is_folded(name: &str) -> bool {
    name == OTHER || name.contains(NUMBER)
}

/// A container's id is hexadecimal, so a whole word of such digits is one number.
fn without_numbers(name: &str) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut folded = String::new();
    for piece in name.split_inclusive(|c: char| !c.is_ascii_alphanumeric()) {
        let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
        let is_number = word.contains(is_digit) && word.chars().all(|c| c.is_ascii_hexdigit());
        for (at, c) in piece.char_indices() {
            if !(is_digit(c) || is_number && at < word.len()) {
                folded.push(c);
            } else if !folded.ends_with(NUMBER) {
                folded.push_str(NUMBER);
            }
        }
    }
    folded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_ids_are_folded_and_words_are_not() {
        for (name, folded) in [
            ("pool-12-thread-7", "pool-<N>-thread-<N>"),
            ("worker42é", "worker<N>é"),
            ("/docker-3fa9c0.scope/face", "/docker-<N>.scope/face"),
            ("pool-<N>", "pool-<N>"),
        ] {
            assert_eq!(without_numbers(name), folded);
        }
    }
}
