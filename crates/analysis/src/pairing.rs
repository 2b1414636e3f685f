//! Which function of one side is which of the other, though it was rebuilt, moved or compiled anew.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use profile::ImageKind;
use regex_lite::Regex;
use symbols::{Demangling, demangle};

use crate::{
    ALL_JIT_CODE, FunctionId, HashMap, IndexMap, NamedCode, NamedImage, ResolvedFunction, shown,
};

/// What gcc and LLVM add to the name of a copy or a part of a function.
static CLONE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    let numbered = "constprop|isra|part|cold|lto_priv|llvm|clone|specialized|__uniq";
    Regex::new(&format!(r"(\.({numbered})\.\d+|\.cold|\.localalias)+$")).expect("it is valid")
});

/// A function as both sides know it.
pub struct Paired {
    pub name: String,
    /// Its image's path on the later side, if it is there.
    pub image: PathBuf,
    pub is_selected: bool,
}

pub struct Pairing {
    pub functions: Vec<Paired>,
    /// For each function of each side, its index in `functions`.
    indexes: [Vec<usize>; 2],
}

impl Pairing {
    pub fn new(codes: [&NamedCode; 2], demangling: Demangling) -> Self {
        let paths = shared_paths(codes);
        let mut functions = IndexMap::default();
        let indexes = codes.map(|code| {
            let index = |function: &ResolvedFunction| {
                let image = paths[&*function.image_name.recorded];
                // Demangling drops Rust's hash.
                let name = |mode| match function.symbol.is_placeholder {
                    true => bracketed(image),
                    false => demangle(without_clone_suffix(&function.symbol.name), mode).into(),
                };
                let entry = functions.entry((image.to_owned(), name(Demangling::Normal)));
                let index = entry.index();
                let paired = entry.or_insert_with(|| Paired {
                    name: name(demangling),
                    image: image.to_owned(),
                    is_selected: false,
                });
                paired.is_selected |= function.is_selected;
                index
            };
            code.functions.iter().map(index).collect()
        });
        Self {
            functions: functions.into_values().collect(),
            indexes,
        }
    }

    pub fn index(&self, side: usize, function: FunctionId) -> usize {
        self.indexes[side][function.0 as usize]
    }
}

/// For the recorded path of each image and application, the one by which both sides know it.
pub fn shared_paths<'a>(codes: [&NamedCode<'a>; 2]) -> HashMap<&'a Path, &'a Path> {
    let sides = codes.map(|code| {
        let images = code.functions.iter().map(|function| function.image_name.id);
        let apps = code.selection.samples.iter().map(|sample| sample.app);
        let names = BTreeSet::from_iter(images.chain(apps)).into_iter();
        let names = names.map(|id| code.selection.name(id));
        Vec::from_iter(names.map(|name| (&*name.recorded, lasting_path(code, name))))
    });
    let lasting = |side: &Vec<(_, &'a Path)>| side.iter().map(|&(_, path)| path).collect();
    let moved = moved_images(&sides.each_ref().map(lasting));
    let paths = sides.into_iter().flatten();
    HashMap::from_iter(paths.map(|(recorded, path)| (recorded, *moved.get(path).unwrap_or(&path))))
}

/// The image's path, less what is new in every run.
fn lasting_path<'a>(code: &NamedCode<'a>, name: &'a NamedImage) -> &'a Path {
    match &code.selection.profile.image(name.builds[0]).kind {
        ImageKind::Jit { .. } => ALL_JIT_CODE.as_ref(),
        ImageKind::Anonymous { label, .. } => label.as_ref(),
        _ => &name.recorded,
    }
}

/// For each path that only the earlier side has, the one of its file name that only the later side
/// has, if neither side has another such.
fn moved_images<'a>(paths: &[BTreeSet<&'a Path>; 2]) -> HashMap<&'a Path, &'a Path> {
    let mut by_name = HashMap::<_, [Vec<&Path>; 2]>::default();
    for side in 0..2 {
        for &path in paths[side].difference(&paths[1 - side]) {
            by_name.entry(path.file_name()).or_default()[side].push(path);
        }
    }
    let pairs = by_name.into_values().filter_map(|[before, after]| {
        (before.len() == 1 && after.len() == 1).then(|| (before[0], after[0]))
    });
    pairs.collect()
}

fn without_clone_suffix(name: &str) -> &str {
    match CLONE_SUFFIX.find(name) {
        // In Go, that is the function `cold` of the package `main`.
        Some(suffix) if name != "main.cold" => &name[..suffix.start()],
        _ => name,
    }
}

fn bracketed(image: &Path) -> String {
    let name: Cow<str> = shown(image, false).to_string_lossy();
    format!("[{}]", name.trim_matches(['[', ']']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_compilers_suffixes_are_dropped() {
        for (name, plain) in [
            ("sort.constprop.0.isra.12", "sort"),
            ("_Z4sortv.part.3.cold", "_Z4sortv"),
            ("parse.llvm.8841203", "parse"),
            ("bytes.part", "bytes.part"),
            ("main.cold", "main.cold"),
            ("main.work.func1", "main.work.func1"),
        ] {
            assert_eq!(without_clone_suffix(name), plain);
        }
    }
}
