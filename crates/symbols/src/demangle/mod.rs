//! Symbol names as people write them.

mod cxx;
mod java;
mod smart;

use std::borrow::Cow;
use std::fmt::{self, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Demangling {
    None,
    /// C++ and Rust as binutils prints them, and the methods of a JVM.
    #[default]
    Normal,
    /// Like `Normal`, and also shortens the C++ standard library's types.
    Smart,
}

pub fn demangle(name: &str, mode: Demangling) -> Cow<'_, str> {
    if let Some(names) = crate::folded_name::shown(name, |part| demangle(part, mode)) {
        return names.into();
    }
    if let Some(section) = name.strip_prefix("??") {
        return format!("anonymous symbol from section {section}").into();
    }
    if name.starts_with('?') {
        return "(no symbols)".into();
    }
    if mode == Demangling::None {
        return name.into();
    }
    let demangled = native(name, mode).or_else(|| java::demangle(name));
    demangled.map_or(name.into(), Cow::Owned)
}

fn native(name: &str, mode: Demangling) -> Option<String> {
    let name = profile::without_dot(name);
    let (name, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    let demangled = rust(name).or_else(|| {
        let demangled = cxx::demangle(name)?;
        Some(match mode {
            Demangling::Smart => smart::shorten(&demangled),
            _ => demangled,
        })
    })?;
    Some(demangled + version)
}

fn rust(name: &str) -> Option<String> {
    // Rust's older mangling is C++'s with a hash for its last name.
    let has_hash = |(at, _)| {
        let hash = name.as_bytes().get(at + 3..at + 20);
        hash.is_some_and(|hash| hash[..16].iter().all(u8::is_ascii_hexdigit) && hash[16] == b'E')
    };
    let is_older = name.starts_with("_ZN") && name.match_indices("17h").any(has_hash);
    if !is_older && !name.starts_with("_R") {
        return None;
    }
    let mut text = Bounded::default();
    write!(text, "{:#}", rustc_demangle::try_demangle(name).ok()?).ok()?;
    Some(text.0)
}

/// A string that refuses to grow past a limit: back references let a name expand exponentially.
#[derive(Default)]
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > profile::MAX_NAME_LEN {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}
