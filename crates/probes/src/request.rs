//! One item of `--trace`, and the names that it matches.

use std::path::Path;

use symbols::Pattern;
use symbols::{Demangling, demangle};

use crate::Error;

/// Compilers append these to the name of a specialised copy of a function.
const COPY_MARKS: [&str; 5] = [".constprop.", ".isra.", ".part.", ".lto_priv.", ".llvm."];

pub(crate) struct Request {
    pub typed: String,
    pub image: Option<ImagePattern>,
    function: Pattern,
}

pub(crate) struct ImagePattern(pub Pattern);

impl Request {
    /// `words` have been split at commas. Those within a name's brackets are put together again.
    pub fn parse_all(words: &[String]) -> Result<Vec<Self>, Error> {
        let mut whole = Vec::<String>::new();
        for word in words {
            match whole.last_mut().filter(|last| has_open_bracket(last)) {
                Some(last) => *last += &format!(",{word}"),
                None => whole.push(word.clone()),
            }
        }
        whole.iter().map(|typed| Self::parse(typed)).collect()
    }

    fn parse(typed: &str) -> Result<Self, Error> {
        // Two colons belong to a name in C++ or Rust, and one after a bracket to a class or a tag.
        // Of the others, all but the last belong to the image's path.
        let outside = typed.split('[').next().unwrap_or_default();
        let (image, function) = match outside.replace("::", "__").rfind(':') {
            Some(colon) => (Some(&typed[..colon]), &typed[colon + 1..]),
            None => (None, typed),
        };
        if function.is_empty() || image == Some("") {
            return Err(Error::new(
                &format!("'{typed}'"),
                "the form is [IMAGE:]PATTERN",
            ));
        }
        Ok(Self {
            typed: typed.to_owned(),
            image: image.map(|image| ImagePattern(Pattern::new(image))),
            function: Pattern::new(function),
        })
    }

    /// Whether the pattern fits the symbol `name`: as it is, as reports print it, or without its
    /// version, its parameters, its template arguments or the mark of a specialised copy.
    pub fn matches(&self, name: &str) -> bool {
        // The unlikely parts of a function are reached by jumps, not by calls.
        if name.ends_with(".cold") || name.contains(".cold.") {
            return false;
        }
        let fits = |form: &str| self.function.matches(Path::new(form));
        let (dotted, name) = (name, profile::without_dot(name));
        let ends = COPY_MARKS.iter().chain(&["@"]);
        let end = ends.filter_map(|mark| name.find(mark)).min();
        let original = &name[..end.unwrap_or(name.len())];
        if fits(name) || name != dotted && fits(dotted) || end.is_some() && fits(original) {
            return true;
        }
        let printed = demangle(original, Demangling::Normal);
        let head = without_parameters(&printed);
        printed != original
            && (fits(&printed)
                || fits(head)
                || fits(without_return_type(head))
                || fits(&bare(head)))
    }

    pub fn refusal(&self, cause: impl Into<String>) -> Error {
        Error::new(&self.typed, cause)
    }
}

fn has_open_bracket(text: &str) -> bool {
    let is_open = |open, close| text.matches(open).count() > text.matches(close).count();
    is_open('(', ')') || is_open('<', '>') && !text.contains("operator")
}

fn without_parameters(printed: &str) -> &str {
    let printed = printed
        .trim_end_matches(['&', ' '])
        .trim_end_matches(" const");
    let mut depth = 0;
    let start = printed.rfind(|letter| {
        depth += i32::from(letter == ')') - i32::from(letter == '(');
        depth == 0
    });
    match start {
        Some(start) if printed.ends_with(')') => &printed[..start],
        _ => printed,
    }
}

/// The name of a template's instance begins with its return type.
fn without_return_type(head: &str) -> &str {
    let mut depth = 0;
    let space = head.rfind(|letter| {
        depth += i32::from(">)".contains(letter)) - i32::from("<(".contains(letter));
        depth == 0 && letter == ' '
    });
    space.map_or(head, |space| &head[space + 1..])
}

/// A C++ name without its template arguments, its tags, its return type and unnamed namespaces.
fn bare(head: &str) -> String {
    let mut depth = 0;
    let outside = |letter: &char| {
        let was_outside = depth == 0;
        depth += i32::from("<[".contains(*letter)) - i32::from(">]".contains(*letter));
        was_outside && depth == 0
    };
    let named = head.replace("(anonymous namespace)::", "");
    without_return_type(&named)
        .chars()
        .filter(outside)
        .collect()
}

impl ImagePattern {
    /// Whether the pattern fits the path, its last part, or that without a library's version.
    pub fn matches(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stems = name.split_once(".so").into_iter().flat_map(|(stem, _)| {
            let is_version = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
            let older = stem.rsplit_once('-').filter(|(_, rest)| is_version(rest));
            let plain = older.map_or(stem, |(plain, _)| plain);
            [stem.to_owned(), plain.to_owned(), format!("{plain}.so")]
        });
        let mut forms = stems.chain([name.to_string()]);
        self.0.matches(path) || forms.any(|form| self.0.matches(form.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_is_found_by_each_name_that_people_know() {
        for (pattern, symbol, expected) in [
            ("tk::sum", "_ZN2tk3sumEPKci", true),
            ("tk::sum(char const*, int)", "_ZN2tk3sumEPKci", true),
            ("sum", "_ZN2tk3sumEPKci", false),
            ("tk::Set::size", "_ZNK2tk3Set4sizeEv", true),
            ("pick", "_Z4pickIiET_S0_", true),
            ("pick<int, long>", "_Z4pickIilET_S0_", true),
            ("pick<int, int>", "_Z4pickIilET_S0_", false),
            ("./a:b/lib.so:tk::sum", "_ZN2tk3sumEPKci", true),
            ("hidden", "_ZN12_GLOBAL__N_16hiddenEv", true),
            ("app::run", "_ZN3app3run17h0123456789abcdefE", true),
            ("main.(*T).Get", "main.(*T).Get", true),
            ("parse", "parse.constprop.0", true),
            ("parse", "parse@@V2", true),
            ("parse", ".parse.constprop.0", true),
            (".parse", ".parse", true),
            ("tk::sum", "._ZN2tk3sumEPKci", true),
            ("parse", "parser", false),
            ("parse*", "parse.cold", false),
            ("lib:tk::s*", "_ZN2tk3sumEPKci", true),
        ] {
            let matches = Request::parse(pattern).unwrap().matches(symbol);
            assert_eq!(matches, expected, "{pattern} on {symbol}");
        }
        assert!(
            ["", ":f", "libc:"]
                .iter()
                .all(|bad| Request::parse(bad).is_err())
        );
    }

    #[test]
    fn a_comma_within_brackets_ends_no_word() {
        let expected = ["db::pick<int, long>", "operator<", "sum(int, int)", "main"];
        let words = Vec::from_iter(expected.join(",").split(',').map(str::to_owned));
        let requests = Request::parse_all(&words).unwrap();
        assert_eq!(Vec::from_iter(requests.iter().map(|r| &r.typed)), expected);
    }

    #[test]
    fn a_library_is_found_without_its_version() {
        for (pattern, path, expected) in [
            ("libc", "/lib/libc.so.6", true),
            ("libc", "/lib/libc-2.17.so", true),
            ("libc.so", "/lib/libc.so.6", true),
            ("libc", "/lib/libcap.so.2", false),
            ("libc", "/lib/libc-client.so", false),
            ("/lib/libc*", "/lib/libcap.so.2", true),
        ] {
            let matches = ImagePattern(Pattern::new(pattern)).matches(path.as_ref());
            assert_eq!(matches, expected, "{pattern} on {path}");
        }
    }
}
