//! C++ names, in the spelling of binutils. The work is cpp_demangle's; this mends what it gets
//! wrong or spells differently.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::LazyLock;

use cpp_demangle::{DemangleNodeType, DemangleOptions, DemangleWrite, Symbol};
use regex_lite::{Captures, Regex};

use super::Bounded;

/// These marks enclose what a template parameter stands for. No name that is demangled has them.
const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';

const SPELLINGS: [(&str, &str); 10] = [
    ("std::nullptr_t", "decltype(nullptr)"),
    (
        "std::basic_istream<char, std::char_traits<char> > >",
        "std::istream>",
    ),
    (
        "std::basic_istream<char, std::char_traits<char> >",
        "std::istream",
    ),
    (
        "std::basic_iostream<char, std::char_traits<char> > >",
        "std::iostream>",
    ),
    (
        "std::basic_iostream<char, std::char_traits<char> >",
        "std::iostream",
    ),
    // An empty pack leaves commas. After one, binutils does not keep closing brackets apart.
    (", , ", ", "),
    (", >", ">"),
    (", )", ")"),
    ("<, ", "<"),
    ("(, ", "("),
];

const LITERALS: [(&str, &str); 5] = [
    ("(unsigned int)", "u"),
    ("(long)", "l"),
    ("(unsigned long)", "ul"),
    ("(long long)", "ll"),
    ("(unsigned long long)", "ull"),
];

pub(super) fn demangle(name: &str) -> Option<String> {
    let is_mangled = name.starts_with("_Z") || name.starts_with("_GLOBAL_");
    if !is_mangled || name.contains([OPEN, CLOSE]) {
        return None;
    }
    let name = mark_packs(name);
    let mut text = as_template_constructor(&name)
        .or_else(|| as_local_name(&name))
        .or_else(|| print(&name, DemangleOptions::new()))
        .or_else(|| print(&with_plain_traits(&name)?, DemangleOptions::new()))?;
    while let Some(close) = text.find(CLOSE) {
        let open = text[..close].rfind(OPEN)?;
        expand_parameter(&mut text, open, close);
    }
    // All that needs mending is in a list or in the standard library.
    if !text.contains(['<', ',']) && !text.contains("std::") && text.ends_with("()") {
        return Some(text);
    }
    Some(spell_out_constructors(respell_arguments(&respell(text))))
}

fn print(name: &str, options: DemangleOptions) -> Option<String> {
    let mut printer = Printer {
        marks_parameters: name.contains("DpU2$"),
        text: Bounded(String::with_capacity(2 * name.len())),
        is_parameter: Vec::new(),
    };
    let symbol = Symbol::new(name.as_bytes()).ok()?;
    let printed = symbol.structured_demangle(&mut printer, &options);
    printed.ok().map(|()| printer.text.0)
}

struct Printer {
    text: Bounded,
    marks_parameters: bool,
    is_parameter: Vec<bool>,
}

impl DemangleWrite for Printer {
    fn push_demangle_node(&mut self, node: DemangleNodeType) {
        if self.marks_parameters {
            let is_parameter = node == DemangleNodeType::TemplateParam;
            self.is_parameter.push(is_parameter);
            self.text.0.extend(is_parameter.then_some(OPEN));
        }
    }

    fn write_string(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }

    fn pop_demangle_node(&mut self) {
        let is_parameter = self.is_parameter.pop() == Some(true);
        self.text.0.extend(is_parameter.then_some(CLOSE));
    }
}

/// cpp_demangle takes the first parameter of a constructor template for a return type, and leaves
/// it out. So it is given one to leave out.
fn as_template_constructor(name: &str) -> Option<String> {
    let is_candidate = |w: &[u8]| matches!(w, [b'C', b'1'..=b'5', b'I']);
    let nested = name
        .strip_prefix("_Z")
        .filter(|rest| rest.starts_with('N'))?;
    nested.as_bytes().windows(3).find(|w| is_candidate(w))?;
    let (_, parameters) = Symbol::with_tail(nested.as_bytes()).ok()?;
    let (head, parameters) = name.split_at_checked(name.len() - parameters.len())?;
    let text = head
        .ends_with("EE")
        .then(|| print(&format!("{head}v{parameters}"), DemangleOptions::new()))?;
    text.filter(|text| !text.starts_with("void "))
}

/// The function around a lambda or a local class is printed without its return type.
fn as_local_name(name: &str) -> Option<String> {
    let options = DemangleOptions::new().no_return_type();
    let text = name.starts_with("_ZZ").then(|| print(name, options))??;
    let (parameters, _) = outermost(&text).filter(|&(_, c)| c == '(').last()?;
    let is_template = text[..parameters].ends_with('>');
    (!is_template).then_some(text)
}

/// cpp_demangle cannot parse GCC's form of `trait<T>::value`, which libstdc++'s `enable_if`s are
/// full of. As the name of a variable it has the same back references.
fn with_plain_traits(name: &str) -> Option<String> {
    static TRAIT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Xsr((?:St)?\d.*?valueE)").unwrap());
    name.contains("Xsr")
        .then(|| TRAIT.replace_all(name, "L_ZN${1}E").into_owned())
}

/// cpp_demangle does not apply the `const&` of `const Args&...` to each type. As vendor qualifiers
/// they take the same places among the back references, and are printed after the whole pack.
fn mark_packs(name: &str) -> Cow<'_, str> {
    static EXPANSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Dp([ROPK]+)(T\d*_)").unwrap());
    if !name.contains("Dp") {
        return name.into();
    }
    EXPANSION.replace_all(name, |found: &Captures| {
        let marks: String = found[1].chars().map(|c| format!("U2${c}")).collect();
        format!("Dp{marks}{}", &found[2])
    })
}

/// Replaces the parameter between the marks at `open` and `close`, and the modifiers after it.
fn expand_parameter(text: &mut String, open: usize, close: usize) {
    let mut types: Vec<String> = split_list(&text[open + 1..close]).map(Into::into).collect();
    types.retain(|name| !name.is_empty());
    let mut end = close + 1;
    while let [b' ', b'$', code @ (b'R' | b'O' | b'P' | b'K'), ..] = text.as_bytes()[end..] {
        types.iter_mut().for_each(|name| modify(name, code));
        end += 3;
    }
    text.replace_range(open..end, &types.join(", "));
}

/// Makes the type `name` a constant (`K`), a pointer (`P`) or a reference (`R`, or `O` for `&&`).
fn modify(name: &mut String, code: u8) {
    // Where a variable's name would go: at the end, or as in `char x[3]` and `void (*x)()`.
    let bracket = outermost(name).find(|&(at, c)| {
        matches!(c, '(' | '[') && name.ends_with([')', ']']) && name[..at].ends_with(' ')
    });
    let declarator = bracket.and_then(|(at, _)| {
        let end = at + name[at..].find(')')?;
        (name[..end].ends_with(['*', '&']) || name[..end].ends_with("* const"))
            .then_some(end)
            .filter(|end| end + 1 < name.len())
    });
    let at = declarator.or(bracket.map(|(at, _)| at - 1));
    let at = at.unwrap_or(name.len());
    let modifier = match code {
        b'K' | b'O' if name[..at].ends_with('&') => return,
        b'R' if name[..at].ends_with("&&") => return name.replace_range(at - 1..at, ""),
        b'R' if name[..at].ends_with('&') => return,
        b'K' if name[..at].ends_with(" const") => return,
        b'K' => return name.insert_str(at, " const"),
        b'R' => "&",
        b'O' => "&&",
        _ => "*",
    };
    match (declarator, bracket) {
        (None, Some((_, '('))) => name.insert_str(at + 1, &format!("({modifier})")),
        (None, Some(_)) => name.insert_str(at, &format!(" ({modifier})")),
        _ => name.insert_str(at, modifier),
    }
}

/// The characters that no bracket encloses, opening brackets included.
fn outermost(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0usize;
    text.char_indices().filter(move |&(at, c)| {
        let was_outside = depth == 0;
        match c {
            '<' | '>' if is_in_operator(&text[..at]) => {}
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside
    })
}

/// Whether an angle bracket after `before` belongs to a name such as `operator<<`.
fn is_in_operator(before: &str) -> bool {
    let before = before.strip_suffix("<=").unwrap_or(before);
    let before = before.strip_suffix(['<', '>', '-']).unwrap_or(before);
    before.ends_with("operator")
}

fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let commas = outermost(list).filter(|&(_, c)| c == ',').map(|(at, _)| at);
    let mut start = 0;
    commas.chain([list.len()]).map(move |end| {
        let item = &list[start..end];
        start = end + 1;
        item.trim_start()
    })
}

fn respell(mut text: String) -> String {
    for (from, to) in SPELLINGS {
        if text.contains(from) {
            text = text.replace(from, to);
        }
    }
    text
}

/// An abbreviation such as `std::ostream` is not the name of a constructor or a destructor.
fn spell_out_constructors(text: String) -> String {
    let spelled_out = ["string", "istream", "ostream", "iostream"]
        .into_iter()
        .find_map(|class| {
            let (before, member) = text.split_once("std::")?;
            let member = member.strip_prefix(class)?.strip_prefix("::")?;
            let (tilde, name) = member.split_at(usize::from(member.starts_with('~')));
            let name = name.strip_prefix("basic_").unwrap_or(name);
            let rest = name
                .strip_prefix(class)
                .filter(|rest| rest.starts_with(['(', '<']))?;
            let allocator = if class == "string" {
                ", std::allocator<char>"
            } else {
                ""
            };
            let class = format!("basic_{class}");
            let arguments = format!("char, std::char_traits<char>{allocator} ");
            Some(format!(
                "{before}std::{class}<{arguments}>::{tilde}{class}{rest}"
            ))
        });
    spelled_out.unwrap_or(text)
}

/// Mends each template argument and array size as its end is reached, so inner ones first.
fn respell_arguments(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    // For each open bracket: what it is, and where its current item starts.
    let mut open: Vec<(char, usize)> = Vec::new();
    for (at, c) in text.char_indices() {
        let is_bracket = !matches!(c, '<' | '>') || !is_in_operator(&text[..at]);
        if let Some(('<' | '[', start)) = open.last_mut()
            && matches!(c, ',' | '>' | ']')
            && is_bracket
        {
            respell_argument(&mut mended, *start);
            *start = mended.len() + ", ".len();
        }
        mended.push(c);
        match c {
            '<' | '(' | '[' | '{' if is_bracket => open.push((c, mended.len())),
            '>' | ')' | ']' | '}' if is_bracket => _ = open.pop(),
            _ => {}
        }
    }
    mended
}

fn respell_argument(text: &mut String, start: usize) {
    let Some(argument) = text.get(start..) else {
        return;
    };
    let literal = LITERALS.iter().find(|(cast, _)| {
        let number = argument.strip_prefix(cast);
        number.is_some_and(|number| number.parse::<i128>().is_ok())
    });
    if let Some((cast, suffix)) = literal {
        text.replace_range(start..start + cast.len(), "");
        return text.push_str(suffix);
    }
    if !argument.trim_end_matches(" const").ends_with(')') || argument.starts_with("decltype") {
        return;
    }
    let Some((parameters, _)) = outermost(argument).filter(|&(_, c)| c == '(').last() else {
        return;
    };
    let before = &argument[..parameters];
    if let Some(function) = before.strip_prefix('&') {
        // The address of a function. binutils gives the parameters only of those without a scope.
        if outermost(function).any(|(_, c)| c == ':') && !function.ends_with('>') {
            if argument.ends_with(')') {
                text.truncate(start + parameters);
            }
        } else {
            text.insert(start + 1, '(');
            text.push(')');
        }
    } else if !before.is_empty() && !before.ends_with([' ', ')']) {
        text.insert(start + parameters, ' ');
    }
}
