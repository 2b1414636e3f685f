//! Why a list of functions may not be what its reader expected.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use profile::{Notice, Offset};
use rayon::prelude::*;
use symbols::Demangling;

use crate::code::spellings;
use crate::{HashSet, NamedCode, ResolvedFunction, UnmatchedNames, share};

/// So many unmatched names get a notice of their own.
const MOST_EXPLAINED: usize = 5;
/// Edit distance takes time in the product of two lengths, so names are compared by their starts.
const LONGEST_COMPARED: usize = 80;
/// A function with this share of the samples is worth dividing into what was inlined in it.
const DOMINANT: f64 = 0.25;
/// So many of the hottest addresses are searched for inlined functions, which bounds the cost.
const MOST_ADDRESSES: usize = 256;

/// A warning for each name of one list that matches no function on any side. `flag` took the list.
pub fn unmatched_symbols(
    sides: &[NamedCode],
    flag: &str,
    list: impl Fn(&UnmatchedNames) -> &Vec<String>,
) -> Vec<Notice> {
    let mut names = Vec::from_iter(list(&sides[0].unmatched));
    for side in &sides[1..] {
        let also = HashSet::from_iter(list(&side.unmatched));
        names.retain(|name| also.contains(name));
    }
    let explained = names.iter().take(MOST_EXPLAINED).map(|name| {
        let notice = Notice::warning(format!(
            "{flag}={name} matches no function that has samples."
        ));
        match nearest(name, sides) {
            _ if sides.iter().any(|side| was_inlined(name, side)) => {
                notice.with_cure("It was inlined into others, and opreport --inline finds it.")
            }
            Some(nearest) => notice.with_cure(format!("The nearest is {nearest}")),
            None => notice,
        }
    });
    let rest = names.len().saturating_sub(MOST_EXPLAINED);
    let rest =
        (rest > 0).then(|| Notice::warning(format!("{rest} more names of {flag} match none.")));
    explained.chain(rest).collect()
}

/// Whether a function that is called `typed` was inlined at one of the hottest addresses.
fn was_inlined(typed: &str, code: &NamedCode) -> bool {
    let samples = code.selection.samples.iter().filter_map(|sample| {
        let function = code
            .innermost(sample.stack)
            .filter(|f| f.image == sample.leaf.image)?;
        Some(((function.id, sample.leaf.offset), sample.count))
    });
    let hottest = heaviest_first(samples).into_iter().take(MOST_ADDRESSES);
    let mut inlined = hottest.flat_map(|((id, at), _)| code.function(id).symbols().inlined_at(at));
    inlined.any(|symbol| {
        *symbol == *typed
            || spellings(&symbols::demangle(&symbol, Demangling::Normal)).contains(&typed)
    })
}

fn nearest<'a>(typed: &str, sides: &'a [NamedCode]) -> Option<&'a str> {
    let plain = |name: &str| format!("{name:.LONGEST_COMPARED$}").to_lowercase();
    let typed = plain(spellings(typed.trim_matches('*'))[2]);
    let likeness = |function: &ResolvedFunction| {
        let name = spellings(function.name())[2];
        let unqualified = name.rsplit([':', '.']).next().unwrap_or(name);
        let [whole, last] = [name, unqualified].map(plain);
        let by_edits = |name| strsim::normalized_levenshtein(&typed, name);
        by_edits(&whole).max(by_edits(&last)) + f64::from(whole.contains(&typed)) / 2.0
    };
    let functions = sides.par_iter().flat_map(|side| &side.functions);
    let scored = functions.map(|function| (likeness(function), Reverse(function.name())));
    let (_, Reverse(name)) = scored.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
    Some(name)
}

/// Points to `--inline`, if the hottest function of the first column is mostly inlined code.
pub fn hidden_by_inlining(code: &NamedCode) -> Option<Notice> {
    let samples = || {
        let samples = code.samples_of(&code.selection.whole);
        samples.filter(|(sample, _)| sample.column == 0)
    };
    let functions = heaviest_first(samples().map(|(sample, function)| (function.id, sample.count)));
    let &(hottest, count) = functions.first()?;
    if share(count, total(&functions)) < DOMINANT {
        return None;
    }
    let function = code.function(hottest);
    let own = samples().filter(|(sample, f)| f.id == hottest && sample.leaf.image == f.image);
    let mut addresses = heaviest_first(own.map(|(sample, _)| (sample.leaf.offset, sample.count)));
    addresses.truncate(MOST_ADDRESSES);
    let looked_up = total(&addresses);
    addresses
        .retain(|&(offset, _): &(Offset, _)| !function.symbols().inlined_at(offset).is_empty());
    (share(total(&addresses), looked_up) > 0.5).then(|| {
        let name = spellings(function.name())[2];
        Notice::advice(format!(
            "Most samples of {name} are in functions that were inlined into it."
        ))
        .with_cure("opreport --inline lists those.")
    })
}

fn heaviest_first<K: Ord>(counts: impl Iterator<Item = (K, u64)>) -> Vec<(K, u64)> {
    let mut sums = BTreeMap::<K, u64>::new();
    for (key, count) in counts {
        let sum = sums.entry(key).or_default();
        *sum = sum.saturating_add(count);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|&(_, sum)| Reverse(sum));
    sums
}

fn total<K>(counts: &[(K, u64)]) -> u64 {
    (counts.iter()).fold(0, |sum, (_, count)| sum.saturating_add(*count))
}
