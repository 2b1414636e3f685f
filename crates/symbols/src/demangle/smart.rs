//! Shortens demangled C++ by leaving out what the standard library's templates have by default.

/// A name whose templates nest deeper than this is left as it is.
const MAX_DEPTH: usize = 128;

/// The `basic_` templates that have a name of their own for `char` and `wchar_t`.
const CHARACTER_TEMPLATES: [&str; 15] = [
    "string",
    "string_view",
    "ios",
    "streambuf",
    "istream",
    "ostream",
    "iostream",
    "filebuf",
    "ifstream",
    "ofstream",
    "fstream",
    "stringbuf",
    "istringstream",
    "ostringstream",
    "stringstream",
];

pub(super) fn shorten(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut plain = String::with_capacity(name.len());
    for piece in name.split_inclusive("std::") {
        let shorter = piece.strip_suffix("std::");
        plain.push_str(shorter.filter(|s| !s.ends_with(is_word)).unwrap_or(piece));
    }
    let rewritten = Parser { rest: &plain }.text(0);
    rewritten.unwrap_or_else(|| plain.replace(" >", ">"))
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    /// Rewrites the whole name or, at a greater depth, one template argument.
    fn text(&mut self, depth: usize) -> Option<String> {
        let mut text = String::new();
        let mut brackets = 0;
        while let Some(c) = self.rest.chars().next() {
            if depth > 0 && brackets == 0 && matches!(c, ',' | '>') {
                return Some(text.trim().to_owned());
            }
            self.rest = &self.rest[c.len_utf8()..];
            match c {
                '<' | '>' | '-' | ',' if text.ends_with("operator") => {
                    let length =
                        self.rest.len() - self.rest.trim_start_matches(['<', '>', '=']).len();
                    text.push(c);
                    text.push_str(&self.rest[..length]);
                    self.rest = &self.rest[length..];
                }
                '<' if depth < MAX_DEPTH => {
                    let arguments = self.arguments(depth + 1)?;
                    rewrite(&mut text, arguments);
                }
                '<' => return None,
                _ => {
                    brackets += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
                    text.push(c);
                }
            }
        }
        (depth == 0).then_some(text)
    }

    fn arguments(&mut self, depth: usize) -> Option<Vec<String>> {
        let mut arguments = Vec::new();
        loop {
            arguments.push(self.text(depth)?);
            let (separator, rest) = self.rest.split_at(1);
            self.rest = rest;
            if separator == ">" {
                return Some(arguments);
            }
        }
    }
}

/// Completes `text`, which ends with the name of a template.
fn rewrite(text: &mut String, mut arguments: Vec<String>) {
    let start = text.trim_end_matches(is_word).len();
    let template = text.split_off(start);
    while arguments.len() > 1 && is_default(&template, &arguments) {
        arguments.pop();
    }
    match alias(&template, &arguments) {
        Some(alias) => {
            text.truncate(text.trim_end_matches("__gnu_cxx::").len());
            text.push_str(&alias);
        }
        None => text.push_str(&format!("{template}<{}>", arguments.join(", "))),
    }
}

/// Whether the last of two or more arguments is what the template would take without it.
fn is_default(template: &str, arguments: &[String]) -> bool {
    let (first, second) = (&arguments[0], &arguments[1]);
    let of_first = |template| format!("{template}<{first}>");
    let is_facet = ["num_", "money_", "time_"]
        .iter()
        .any(|kind| template.starts_with(kind));
    let is_basic = template
        .strip_prefix("basic_")
        .is_some_and(|t| CHARACTER_TEMPLATES.contains(&t));
    let default = match (template, arguments.len()) {
        ("vector" | "list" | "deque" | "_List_base", 2) | ("set" | "multiset", 3) => {
            of_first("allocator")
        }
        ("set" | "multiset", 2) | ("map" | "multimap" | "priority_queue", 3) | ("_Rb_tree", 4) => {
            of_first("less")
        }
        ("map" | "multimap", 4) => format!("allocator<pair<{first} const, {second}>>"),
        ("_Rb_tree", 5) => format!("allocator<{second}>"),
        ("stack" | "queue", 2) => of_first("deque"),
        ("priority_queue", 2) => of_first("vector"),
        ("istreambuf_iterator" | "ostreambuf_iterator", 2) => of_first("char_traits"),
        ("istream_iterator", 4) => return matches!(&*arguments[3], "long" | "int"),
        ("istream_iterator" | "ostream_iterator", 3) => format!("char_traits<{second}>"),
        ("istream_iterator" | "ostream_iterator", 2) => "char".to_owned(),
        (_, 2) if is_facet && template.contains("_get") => of_first("istreambuf_iterator"),
        (_, 2) if is_facet => of_first("ostreambuf_iterator"),
        (_, 2) if is_basic => of_first("char_traits"),
        (_, 3) if is_basic => of_first("allocator"),
        _ => return false,
    };
    arguments.last() == Some(&default)
}

/// The shorter name of a type whose default arguments are gone.
fn alias(template: &str, arguments: &[String]) -> Option<String> {
    match (template, arguments) {
        ("fpos", [state]) if state == "__mbstate_t" => Some("streampos".to_owned()),
        ("_Identity", [value]) => Some(value.clone()),
        ("_Select1st", [pair]) => {
            let mut pair = Parser {
                rest: pair.strip_prefix("pair<")?,
            };
            pair.text(1).filter(|key| key.ends_with(" const"))
        }
        ("__normal_iterator", [pointer, container]) => {
            let name = container.strip_prefix("__cxx11::").unwrap_or(container);
            let is_known = name.starts_with("vector<") || matches!(name, "string" | "wstring");
            let constness = if pointer.ends_with(" const*") {
                "const_"
            } else {
                ""
            };
            is_known.then(|| format!("{container}::{constness}iterator"))
        }
        (_, [character]) => {
            let name = template.strip_prefix("basic_");
            let name = name.filter(|name| CHARACTER_TEMPLATES.contains(name))?;
            match &**character {
                "char" => Some(name.to_owned()),
                "wchar_t" => Some(format!("w{name}")),
                _ => None,
            }
        }
        _ => None,
    }
}
