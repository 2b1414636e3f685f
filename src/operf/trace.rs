//! `--trace`: from the words of the flag to the calls that are traced.

use std::collections::BTreeSet;
use std::path::Path;

use analysis::Pattern;
use recorder::Trace;

use crate::cli::Failure;
use crate::machine::CANNOT_OPEN;

/// The image that stands for the system calls.
const SYSTEM: &str = "sys:";

/// What the `words` of `--trace` ask for, unless there are none.
pub fn choose(words: &[String]) -> Result<Option<Trace>, Failure> {
    let mut names = BTreeSet::new();
    for word in words {
        let pattern = word.strip_prefix(SYSTEM).ok_or_else(|| {
            Failure::new(format!(
                "--trace={word}: name system calls, as in {SYSTEM}read."
            ))
        })?;
        names.extend(system_calls(pattern)?);
    }
    let find = || Trace::system_calls(&names).map_err(|e| Failure::new(e).with_status(CANNOT_OPEN));
    let system_calls = (!names.is_empty()).then(find).transpose()?;
    Ok((!words.is_empty()).then(|| Trace {
        system_calls,
        ..Trace::default()
    }))
}

/// The names that `pattern` matches, of which there is at least one.
fn system_calls(pattern: &str) -> Result<Vec<&'static str>, Failure> {
    let (all, matcher) = (Trace::system_call_names(), Pattern::new(pattern));
    let found = Vec::from_iter(
        all.iter()
            .copied()
            .filter(|n| matcher.matches(Path::new(n))),
    );
    if !found.is_empty() {
        return Ok(found);
    }
    let distance = |name: &&str| strsim::damerau_levenshtein(pattern, name);
    let nearest = all.into_iter().min_by_key(distance);
    let cure = match nearest.filter(|name| distance(name) <= 2) {
        Some(name) => format!("Did you mean {SYSTEM}{name}?"),
        None => format!("Give a name or a pattern, as in {SYSTEM}read or '{SYSTEM}*'."),
    };
    Err(Failure::new(format!(
        "--trace={SYSTEM}{pattern} matches no system call of this machine.\n{cure}"
    )))
}
