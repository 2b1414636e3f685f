//! Functions that a linker or a compiler has folded into one, because their code is the same.
//!
//! Nothing tells which of them ran, so the code is named after all of them, as in
//! `audit | sum_rows [identical code]`. A symbol table does not say whether the names of one
//! address are such functions or aliases of one function, so that is judged from the names.

use elf::Elf;
use foldhash::HashMap;

use crate::folded_name::{MARK, SEPARATOR};
use crate::{Demangling, demangle};

/// One of the symbols of an address.
pub(crate) struct Namesake {
    pub name: String,
    /// Whether the symbol is local to its source file or to its image.
    pub is_local: bool,
    /// The source file of a local symbol, or else empty.
    pub file: String,
}

/// Whether a tool that made `file` folds global functions with plain C names. gcc and GNU ld do
/// not, so in their files such names of one address are aliases that the author wrote.
pub(crate) fn may_fold_globals(file: &Elf) -> bool {
    let tools = file.contents_of(".comment").unwrap_or_default();
    let names = |tool: &str| memchr::memmem::find(&tools, tool.as_bytes()).is_some();
    file.section(".note.gnu.gold-version").is_some()
        || ["LLD", "mold", "rustc"].into_iter().any(names)
}

/// The name for the code of `symbols`, of which the first is the best. It is that symbol's, unless
/// the symbols are those of several functions.
pub(crate) fn name_of(symbols: &[Namesake], may_fold_globals: bool) -> String {
    // A C library gives one function many names, and at least one of those is reserved.
    let has_reserved = symbols.iter().any(|symbol| is_reserved(&symbol.name));
    let (mut names, mut files) = (Vec::new(), HashMap::default());
    let (mut has_alias, mut has_twins, mut length) = (false, false, MARK.len());
    for symbol in symbols {
        let is_plain = !is_mangled(&symbol.name);
        let is_alias = is_plain && (has_reserved || !symbol.is_local && !may_fold_globals);
        if is_alias && std::mem::replace(&mut has_alias, true) {
            continue;
        }
        let file = files.entry(source_name(&symbol.name)).or_insert_with(|| {
            length += symbol.name.len() + SEPARATOR.len();
            if length <= profile::MAX_NAME_LEN || names.is_empty() {
                names.push(symbol.name.as_str());
            }
            symbol.file.as_str()
        });
        // Static functions of two files can have one name.
        has_twins |= is_plain && !file.is_empty() && !["", file].contains(&symbol.file.as_str());
    }
    let mark = if files.len() > 1 || has_twins {
        MARK
    } else {
        ""
    };
    names.join(SEPARATOR) + mark
}

fn is_mangled(name: &str) -> bool {
    let name = profile::without_dot(name);
    name.starts_with("_Z") || name.starts_with("_R")
}

/// Whether C reserves `name` for the compiler and its library. gfortran and Cython give such names
/// to their users' functions.
fn is_reserved(name: &str) -> bool {
    let bytes = profile::without_dot(name).as_bytes();
    matches!(bytes, [b'_', b'_' | b'A'..=b'Z', ..])
        && !is_mangled(name)
        && !name.contains("_MOD_")
        && !name.contains("__pyx_")
}

/// What the symbols of one function have in common. They differ in their versions, in suffixes such
/// as `.localalias`, in the variant of a constructor or a destructor, and in Rust's hashes.
fn source_name(symbol: &str) -> String {
    let name = demangle(symbol, Demangling::Normal);
    if name == symbol {
        let stem = profile::without_dot(symbol).split(['.', '@']).next();
        let stem = stem.unwrap_or_default();
        return match is_mangled(stem) {
            true => stem.replace("C2", "C1").replace("D2", "D1"),
            false => stem.to_owned(),
        };
    }
    let end = name.find(" [clone ").or(name.find('@'));
    name[..end.unwrap_or(name.len())].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folded_name::{joined, true_names};

    /// Each word is a global symbol, or a local one as `FILE:NAME`.
    fn name(words: &str, may_fold_globals: bool) -> String {
        let symbols = words.split(' ').map(|word| {
            let (file, name) = word.split_once(':').unwrap_or(("", word));
            Namesake {
                name: name.to_owned(),
                is_local: word.contains(':'),
                file: file.to_owned(),
            }
        });
        let name = name_of(&symbols.collect::<Vec<_>>(), may_fold_globals);
        demangle(&name, Demangling::Normal).into()
    }

    #[test]
    fn aliases_keep_the_best_name() {
        assert_eq!(name("fgetpos fgetpos64", false), "fgetpos");
        assert_eq!(name("free cfree __libc_free m.c:__GI_free", true), "free");
        assert_eq!(name("f f@@V2 a.c:f.localalias", true), "f");
        assert_eq!(
            name("_ZN1AC1Ev _ZN1AC2Ev a:_ZN1AC2Ev.localalias", true),
            "A::A()"
        );
        let instances = "a:_ZN1f17h0123456789abcdefE b:_ZN1f17hfedcba9876543210E";
        assert_eq!(name(instances, true), "f");
    }

    #[test]
    fn folded_functions_have_all_their_names() {
        for (words, may_fold_globals, expected) in [
            ("f g f", true, "f | g"),
            ("f a.c:g.isra.0", false, "f | g.isra.0"),
            ("a.c:f b.c:f", false, "f"),
            ("_ZN1AC1Ev _ZN1AC2Ev _Z1gv", false, "A::A() | g()"),
            ("__m_MOD_f __m_MOD_g", true, "__m_MOD_f | __m_MOD_g"),
            (
                "a b c d e f g h i j",
                true,
                "a | b | c | d | e | f | g | h | 2 more",
            ),
        ] {
            assert_eq!(name(words, may_fold_globals), expected.to_owned() + MARK);
        }
    }

    #[test]
    fn only_a_marked_name_is_divided() {
        assert!(true_names("a | b").eq(["a | b"]));
        assert!(true_names(&joined("a", &joined("b", "c"))).eq(["a", "b", "c"]));
    }
}
