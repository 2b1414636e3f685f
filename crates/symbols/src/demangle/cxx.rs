//! C++ names, in the spelling of binutils.

use super::Bounded;

pub(super) fn demangle(name: &str) -> Option<String> {
    if !name.starts_with("_Z") && !name.starts_with("_GLOBAL_") {
        return None;
    }
    let symbol = cpp_demangle::Symbol::new(name.as_bytes()).ok()?;
    let mut text = Bounded::default();
    symbol
        .structured_demangle(&mut text, &Default::default())
        .ok()?;
    Some(text.0)
}
