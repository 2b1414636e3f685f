//! Which function of one side is which of the other, though it was rebuilt, moved or compiled anew.

mod scripts;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use profile::ImageKind;
use regex_lite::Regex;
use symbols::{Demangling, demangle};

use crate::names::ALL_JIT_CODE;
use crate::{FunctionId, HashMap, IndexMap, NamedCode, NamedImage, ResolvedFunction, shown};

/// What gcc and LLVM add to the name of a copy or a part of a function.
static CLONE_SUFFIX: LazyLock<Regex> = LazyLock::new(|| {
    let numbered = "constprop|isra|part|cold|lto_priv|llvm|clone|specialized|__uniq";
    Regex::new(&format!(r"(\.({numbered})\.\d+|\.cold|\.localalias)+$")).expect("it is valid")
});

/// The version in a file's name, as in `libz.so.1.3`, `libc-2.17.so` and `python3.12`.
static VERSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[-._]?\d+([-._]\d+)*").expect("it is valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PairingRule {
    /// Images pair by path, or else by file name, or else by that without its version. Functions pair
    /// by name, without a script's position or what a compiler adds to the name of a copy, and all
    /// copies are one function.
    ByName,
    /// The rule of OProfile's text reports: the path and the symbol must be the same. JIT code, whose
    /// path is new in every run, pairs by its symbol alone.
    OProfile,
}

/// A function as both sides know it.
pub struct PairedFunction<'a> {
    /// The first of the sides' functions that it stands for.
    first: &'a ResolvedFunction<'a>,
    /// The image's path on the later side, if the image is there.
    pub image: &'a Path,
    pub is_selected: bool,
}

/// The two sides of a comparison, and the functions and the images that they share.
pub struct Pairing<'a> {
    /// The earlier and the later side.
    pub codes: [&'a NamedCode<'a>; 2],
    pub rule: PairingRule,
    pub functions: Vec<PairedFunction<'a>>,
    /// For each function of each side, its index in `functions`.
    indexes: [Vec<usize>; 2],
    /// For an image's recorded path, the path by which both sides know it, where the rule has one.
    paths: HashMap<&'a Path, &'a Path>,
}

impl<'a> Pairing<'a> {
    pub fn new(codes: [&'a NamedCode<'a>; 2], rule: PairingRule) -> Self {
        let (paths, moved) = match rule {
            PairingRule::ByName => (shared_paths(codes), scripts::moved_functions(codes)),
            PairingRule::OProfile => Default::default(),
        };
        let mut pairing = Self {
            codes,
            rule,
            functions: Vec::new(),
            indexes: Default::default(),
            paths,
        };
        let mut functions = IndexMap::default();
        pairing.indexes = [0, 1].map(|side| {
            let index = |function: &'a ResolvedFunction| {
                let is_selected = function.is_selected;
                let later = moved.get(&*function.symbol.name).filter(|_| side == 0);
                let function = later.copied().unwrap_or(function);
                let image = pairing.path(function.image_name);
                let name = match rule {
                    // Demangling drops Rust's hash.
                    PairingRule::ByName => lasting_name(function, image, Demangling::Normal),
                    PairingRule::OProfile => Cow::Borrowed(&*function.symbol.name),
                };
                let entry = functions.entry((image.as_os_str(), name));
                let index = entry.index();
                let paired = entry.or_insert(PairedFunction {
                    first: function,
                    image,
                    is_selected: false,
                });
                paired.is_selected |= is_selected;
                index
            };
            codes[side].functions.iter().map(index).collect()
        });
        pairing.functions = functions.into_values().collect();
        pairing
    }

    /// The index in [`functions`](Self::functions) of a function of one side.
    pub fn index(&self, side: usize, function: FunctionId) -> usize {
        self.indexes[side][function.0 as usize]
    }

    /// The path by which both sides know an image or an application.
    pub fn path(&self, image: &'a NamedImage) -> &'a Path {
        match self.paths.get(&*image.recorded) {
            Some(shared) => shared,
            None if image.is_jit => ALL_JIT_CODE.as_ref(),
            None => &image.recorded,
        }
    }

    /// Whether the functions of one side that pair with the same function are added up. Otherwise
    /// they pair one by one, in their order.
    pub(crate) fn adds_up(&self, function: &ResolvedFunction) -> bool {
        // A JIT compiles a method several times, and differently in each run: only the sum compares.
        self.rule == PairingRule::ByName || function.image_name.is_jit
    }
}

impl PairedFunction<'_> {
    pub fn name(&self) -> Cow<'_, str> {
        lasting_name(self.first, self.image, self.first.demangling)
    }
}

/// The name of `function`, which lies in `image`, less what a rebuild may change.
fn lasting_name<'a>(
    function: &'a ResolvedFunction,
    image: &Path,
    demangling: Demangling,
) -> Cow<'a, str> {
    match function.symbol.is_placeholder {
        true => bracketed(image).into(),
        false => demangle(without_clone_suffix(&function.symbol.name), demangling),
    }
}

/// For the recorded path of each image and application, the one by which both sides know it.
fn shared_paths<'a>(codes: [&NamedCode<'a>; 2]) -> HashMap<&'a Path, &'a Path> {
    let sides = codes.map(|code| {
        let images = code.functions.iter().map(|function| function.image_name.id);
        let apps = code.selection.applications.iter().copied();
        let names = BTreeSet::from_iter(images.chain(apps)).into_iter();
        let names = names.map(|id| code.selection.name(id));
        Vec::from_iter(names.map(|name| (&*name.recorded, lasting_path(code, name))))
    });
    let lasting = |side: &Vec<(_, &'a Path)>| side.iter().map(|&(_, path)| path).collect();
    let paths = sides.each_ref().map(lasting);
    let mut moved = moved_images(&paths);
    moved.extend(other_versions(&paths, &moved));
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

/// The new path of each image that has moved. Among the paths that only one side has, its file name
/// is on each side once. Where a name is there more often, as `__init__.py` is in two checkouts, the
/// directories above it decide.
fn moved_images<'a>(paths: &[BTreeSet<&'a Path>; 2]) -> HashMap<&'a Path, &'a Path> {
    let alone =
        [0, 1].map(|side| Vec::from_iter(paths[side].difference(&paths[1 - side]).copied()));
    // Each group's paths agree in so many components at their ends.
    let (mut groups, mut moved) = (vec![(alone, 0)], HashMap::default());
    while let Some((group, agreeing)) = groups.pop() {
        let mut by_component = HashMap::<_, [Vec<&Path>; 2]>::default();
        for (side, paths) in group.into_iter().enumerate() {
            for path in paths {
                if let Some(component) = path.iter().nth_back(agreeing) {
                    by_component.entry(component).or_default()[side].push(path);
                }
            }
        }
        let mut rest = [Vec::new(), Vec::new()];
        for group in by_component.into_values() {
            match [&group[0][..], &group[1][..]] {
                [[before], [after]] => _ = moved.insert(*before, *after),
                [[], after] => rest[1].extend(after),
                [before, []] => rest[0].extend(before),
                _ => groups.push((group, agreeing + 1)),
            }
        }
        // The file at the top of each checkout has no directory in common with its twin.
        if let ([before], [after], 1..) = (&rest[0][..], &rest[1][..], agreeing) {
            moved.insert(*before, *after);
        }
    }
    moved
}

/// The new path of each image that has not `moved`, but whose name has another version.
fn other_versions<'a>(
    paths: &[BTreeSet<&'a Path>; 2],
    moved: &HashMap<&'a Path, &'a Path>,
) -> Vec<(&'a Path, &'a Path)> {
    let paired = BTreeSet::from_iter(moved.iter().flat_map(|(&before, &after)| [before, after]));
    let mut by_name = HashMap::<_, [Vec<&Path>; 2]>::default();
    for side in 0..2 {
        let alone = paths[side].difference(&paths[1 - side]);
        for &path in alone.filter(|&path| !paired.contains(path)) {
            let name = shown(path, false).to_string_lossy();
            let name = VERSION.replace_all(&name, "").into_owned();
            by_name.entry(name).or_default()[side].push(path);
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
    fn files_of_one_name_pair_by_their_directories() {
        let names = [
            "x/__init__.py",
            "y/__init__.py",
            "y/x/__init__.py",
            "app.py",
        ];
        let [base, head] =
            ["/base", "/new/head"].map(|top| names.map(|name| Path::new(top).join(name)));
        let sides = [&base, &head].map(|side| BTreeSet::from_iter(side.iter().map(|path| &**path)));
        let moved = moved_images(&sides);
        for (before, after) in base.iter().zip(&head) {
            assert_eq!(moved.get(&**before), Some(&&**after));
        }
    }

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
