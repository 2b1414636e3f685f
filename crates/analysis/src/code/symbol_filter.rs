//! `--include-symbols` and `--exclude-symbols`: from the names that a user typed to functions.

use std::borrow::Cow;

use rayon::prelude::*;
use symbols::Demangling;

use super::function::ResolvedFunction;
use crate::{IndexSet, Pattern};

/// Each name is taken as a symbol if some function has that symbol. Otherwise it is taken as a printed
/// name, and last as a pattern. Folded functions go by any of their names.
#[derive(Clone, Debug, Default)]
pub struct SymbolFilter {
    included: Vec<String>,
    excluded: Vec<String>,
}

/// The names of a [`SymbolFilter`] that match no function.
#[derive(Debug, Default)]
pub struct UnmatchedNames {
    pub included: Vec<String>,
    pub excluded: Vec<String>,
}

impl SymbolFilter {
    /// Takes the items of two lists, which may have been split at the commas inside a name.
    pub fn new(included: Vec<String>, excluded: Vec<String>) -> Self {
        Self {
            included: rejoined(included),
            excluded: rejoined(excluded),
        }
    }

    /// Unselects the functions that the filter leaves out.
    pub(super) fn apply(&self, functions: &mut [ResolvedFunction]) -> UnmatchedNames {
        let mut keep = |names: &[String], if_named: bool| {
            if names.is_empty() {
                return Vec::new();
            }
            let (is_named, unmatched) = search(names, functions);
            for (function, is_named) in functions.iter_mut().zip(is_named) {
                function.is_selected &= is_named == if_named;
            }
            unmatched
        };
        UnmatchedNames {
            included: keep(&self.included, true),
            excluded: keep(&self.excluded, false),
        }
    }
}

/// Whether each function has one of `names`, and the names that none has.
fn search(names: &[String], functions: &[ResolvedFunction]) -> (Vec<bool>, Vec<String>) {
    let mut search = Search {
        functions,
        is_named: vec![false; functions.len()],
        open: names.iter().map(String::as_str).collect(),
    };
    search.settle(|open, function| {
        let symbol = &*function.symbol.name;
        let symbols = symbols::true_names(symbol).chain([symbol]);
        symbols.filter_map(|name| open.get_index_of(name)).collect()
    });
    search.settle(|open, function| {
        let printed = printed_names(function);
        let spellings = printed.iter().flat_map(|name| spellings(name));
        spellings
            .filter_map(|name| open.get_index_of(name))
            .collect()
    });
    let patterns = search.open.iter().enumerate();
    let patterns = patterns.filter(|(_, name)| is_pattern(name));
    let patterns = Vec::from_iter(patterns.map(|(index, name)| (index, Pattern::new(name))));
    if !patterns.is_empty() {
        search.settle(|open, function| {
            let printed = printed_names(function);
            let fits = |(index, pattern): &&(usize, Pattern)| {
                // Letters occur by chance in mangled names, so only a pattern like one is tried on them.
                let mangled = open[*index]
                    .starts_with('_')
                    .then_some(&*function.symbol.name);
                let mut names = printed
                    .iter()
                    .flat_map(|name| spellings(name))
                    .chain(mangled);
                names.any(|name| pattern.matches(name.as_ref()))
            };
            patterns
                .iter()
                .filter(fits)
                .map(|(index, _)| *index)
                .collect()
        });
    }
    let unmatched = search.open.into_iter().map(str::to_owned);
    (search.is_named, unmatched.collect())
}

struct Search<'s> {
    functions: &'s [ResolvedFunction<'s>],
    is_named: Vec<bool>,
    /// The names that no function has matched yet.
    open: IndexSet<&'s str>,
}

impl Search<'_> {
    /// Tries one way of matching. `find` gives the indexes of the open names that a function matches.
    fn settle(&mut self, find: impl Fn(&IndexSet<&str>, &ResolvedFunction) -> Vec<usize> + Sync) {
        if self.open.is_empty() {
            return;
        }
        let found = (self.functions.par_iter()).map(|function| find(&self.open, function));
        let mut is_settled = vec![false; self.open.len()];
        for (is_named, names) in self.is_named.iter_mut().zip(found.collect::<Vec<_>>()) {
            *is_named |= !names.is_empty();
            names.into_iter().for_each(|name| is_settled[name] = true);
        }
        let mut is_settled = is_settled.into_iter();
        self.open.retain(|_| is_settled.next() == Some(false));
    }
}

/// A name such as `[not sampled]` is that of a row, and must not match every function of one letter.
fn is_pattern(name: &str) -> bool {
    let is_row = name.starts_with('[') && name.find(']') == Some(name.len() - 1);
    name.contains(['*', '?', '[', '\\']) && !is_row
}

/// The name that the report prints, and those that a report with other flags does.
fn printed_names<'f>(function: &'f ResolvedFunction) -> Vec<Cow<'f, str>> {
    let symbol = &*function.symbol.name;
    let mut names = vec![Cow::Borrowed(function.name())];
    if function.demangling != Demangling::Normal || symbols::is_folded(symbol) {
        let symbols = symbols::true_names(symbol);
        names.extend(symbols.map(|name| symbols::demangle(name, Demangling::Normal)));
    }
    names
}

/// `printed` whole, then without its parameters and its return type, and then also without its template
/// arguments.
pub(crate) fn spellings(printed: &str) -> [&str; 3] {
    let parameters = printed.rfind(')').filter(|&end| {
        let rest = &printed[end + 1..];
        rest.is_empty() || rest.starts_with([' ', '@', '~']) && !rest.contains("::")
    });
    let called = parameters.and_then(|end| before_brackets(&printed[..=end], ['(', ')']));
    let called = called.map_or(printed, |called| {
        let mut depth = 0;
        let is_top_space = |char| {
            depth += nesting(char);
            depth == 0 && char == ' '
        };
        let (return_type, name) = called.rsplit_once(is_top_space).unwrap_or(("", called));
        if return_type.ends_with("operator") {
            called
        } else {
            name
        }
    });
    let generic = before_brackets(called, ['<', '>']).map(|name| name.trim_end_matches("::"));
    [printed, called, generic.unwrap_or(called)]
}

/// What precedes the pair of brackets with which `text` ends, if anything does.
fn before_brackets(text: &str, [open, close]: [char; 2]) -> Option<&str> {
    let mut depth = 1;
    let start = text.strip_suffix(close)?.rfind(|char| {
        depth += i32::from(char == close) - i32::from(char == open);
        depth == 0
    })?;
    (start > 0).then(|| &text[..start])
}

fn nesting(char: char) -> i32 {
    i32::from("(<[".contains(char)) - i32::from(")>]".contains(char))
}

/// Joins the items between an opening bracket and the closing one, as in `f(int, long)`.
fn rejoined(items: Vec<String>) -> Vec<String> {
    const NO_BRACKETS: [&str; 6] = [
        "operator<=>",
        "operator<<",
        "operator>>",
        "operator<",
        "operator>",
        "->",
    ];
    let (mut names, mut unclosed, mut depth) = (Vec::new(), Vec::new(), 0);
    for item in items {
        let bare = (NO_BRACKETS.iter()).fold(item.clone(), |text, word| text.replace(word, ""));
        depth = (depth + bare.chars().map(nesting).sum::<i32>()).max(0);
        unclosed.push(item);
        if depth == 0 {
            names.push(std::mem::take(&mut unclosed).join(","));
        }
    }
    names.extend(unclosed);
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_be_spelled_without_its_types() {
        for (printed, called, generic) in [
            ("main", "main", "main"),
            ("tk::sum(char const*, int) const", "tk::sum", "tk::sum"),
            (
                "int tk::sum<a, b>(void (*)(int)) [clone .cold]",
                "tk::sum<a, b>",
                "tk::sum",
            ),
            (
                "(anonymous namespace)::f(int)",
                "(anonymous namespace)::f",
                "(anonymous namespace)::f",
            ),
            (
                "operator new(unsigned long)",
                "operator new",
                "operator new",
            ),
            ("A::operator()(int)", "A::operator()", "A::operator()"),
            ("void Shop.sell(int, long)~2", "Shop.sell", "Shop.sell"),
            ("tk::sum::<u8>", "tk::sum::<u8>", "tk::sum"),
            ("<(A, B) as T>::f", "<(A, B) as T>::f", "<(A, B) as T>::f"),
            (
                "main.(*Shop).Sell",
                "main.(*Shop).Sell",
                "main.(*Shop).Sell",
            ),
            ("<module>", "<module>", "<module>"),
        ] {
            assert_eq!(spellings(printed), [printed, called, generic]);
        }
    }

    #[test]
    fn commas_in_brackets_do_not_end_a_name() {
        let list = "a,f(int, m<b,c>),operator<(x, y),p::operator->(),g(,h";
        let names = rejoined(list.split(',').map(str::to_owned).collect());
        let expected = [
            "a",
            "f(int, m<b,c>)",
            "operator<(x, y)",
            "p::operator->()",
            "g(",
            "h",
        ];
        assert_eq!(names, expected);
    }
}
