//! The nearest names to a mistyped one.

const MOST: usize = 4;
const LEAST_SIMILARITY: f64 = 0.6;

/// A line that offers the nearest of `names`, or an empty one if none is near.
pub(crate) fn suggestion<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> String {
    let plain = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let typed = plain(typed);
    let mut near: Vec<(f64, &str)> = names
        .map(|name| (similarity(&typed, &plain(name)), name))
        .filter(|(similarity, _)| *similarity >= LEAST_SIMILARITY)
        .collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    let names: Vec<&str> = near.iter().take(MOST).map(|(_, name)| *name).collect();
    if names.is_empty() {
        return String::new();
    }
    format!("Did you mean {}?", names.join(", "))
}

/// How alike two names are, from 0 to 1. A name that contains all that was typed counts as near,
/// however much longer it is.
fn similarity(typed: &str, name: &str) -> f64 {
    if typed.len() > 2 * name.len() {
        return 0.0;
    }
    let by_edits = strsim::normalized_damerau_levenshtein(typed, name);
    if typed.len() >= 3 && name.contains(typed) {
        return LEAST_SIMILARITY + (1.0 - LEAST_SIMILARITY) * by_edits;
    }
    by_edits
}
