//! Images as a recorder would have stored them, and binutils' word on where things are.

use std::fs::File;
use std::path::Path;

use oprofile_symbols::{FunctionTable, ImageSymbols, Locator, Rules, Search, identify};
use profile::{Identity, Image, ImageKind, Offset, Whereabouts};
use test_support::{Scratch, repo_path};

/// Builds `landmarks.c`; flags and `-o` may follow.
pub const CC: &str = "cc -O2 -g -Wl,--build-id $WORKLOADS/landmarks.c";

/// `split FILE` moves the symbols and DWARF to FILE.debug; `entry FILE` prints its build-id path.
pub const HELPERS: &str = r#"
split() {
    objcopy --only-keep-debug "$1" "$1.debug"
    strip "$1"
    objcopy --add-gnu-debuglink="$1.debug" "$1"
}
entry() { readelf -n "$1" | sed -n 's|.*Build ID: \(..\)\(.*\)|usr/lib/debug/.build-id/\1/\2.debug|p'; }
put() { mkdir -p "$(dirname "$2")"; mv "$1" "$2"; }
"#;

#[track_caller]
pub fn run(scratch: &Scratch, script: &str) -> String {
    scratch.sh(&format!("{HELPERS}{script}")).stdout
}

/// The link-time address of `symbol`, according to nm.
pub fn address(scratch: &Scratch, file: &str, symbol: &str) -> u64 {
    let script = format!("nm {file} | awk '$3 == \"{symbol}\" {{ print $1 }}'");
    u64::from_str_radix(run(scratch, &script).trim(), 16).expect(symbol)
}

/// The file offset of `address`, according to the section headers.
pub fn offset_at(scratch: &Scratch, file: &str, address: u64) -> Offset {
    use object::{Object, ObjectSection, SectionKind};
    let bytes = std::fs::read(scratch.path(file)).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let mut code = elf.sections().filter(|s| s.kind() == SectionKind::Text);
    let section = code.find(|s| address.wrapping_sub(s.address()) < s.size());
    let section = section.unwrap();
    Offset(section.file_range().unwrap().0 + address - section.address())
}

pub fn offset(scratch: &Scratch, file: &str, symbol: &str) -> Offset {
    offset_at(scratch, file, address(scratch, file, symbol))
}

/// The image of `file`, with its identity and no names.
pub fn image(file: &Path) -> Image {
    let (identity, mtime) = identify(&File::open(file).unwrap()).unwrap();
    Image {
        mtime,
        ..Image::new(file, ImageKind::File, identity)
    }
}

/// The image of `path` below the directory `root`, which stands for an archive.
pub fn archived(scratch: &Scratch, path: &str) -> Image {
    Image {
        path: path.into(),
        whereabouts: Whereabouts::Archive(scratch.path("root")),
        ..image(&scratch.path(format!("root{path}")))
    }
}

/// `image` as a sample tree has it.
pub fn from_tree(image: Image) -> Image {
    Image {
        identity: Identity::Unrecorded,
        ..image
    }
}

pub fn recorder_table(file: &Path) -> FunctionTable {
    FunctionTable::of_file(&File::open(file).unwrap(), &image(file), Path::new("/"))
}

pub fn locator(image: &Image, search: Search) -> Locator {
    match &image.whereabouts {
        Whereabouts::Archive(archive) => Locator::new(search, &[archive]).unwrap(),
        _ => Locator::new(search, &[]).unwrap(),
    }
}

pub fn open_with(image: &Image, search: Search, rules: Rules) -> ImageSymbols {
    ImageSymbols::open(image, &locator(image, search), rules)
}

pub fn open(image: &Image) -> ImageSymbols {
    open_with(image, Search::default(), Rules::Full)
}

pub fn image_path(directory: impl AsRef<Path>) -> Search {
    Search {
        image_dirs: vec![directory.as_ref().into()],
        ..Search::default()
    }
}

/// The name at `offset`, unless that is the image's placeholder.
pub fn name_at(symbols: &ImageSymbols, offset: Offset) -> Option<String> {
    let symbol = symbols.symbol_at(offset).filter(|s| !s.is_placeholder);
    symbol.map(|symbol| symbol.name.to_string())
}

pub fn warnings(symbols: &ImageSymbols) -> String {
    let problems = symbols.problems();
    problems
        .iter()
        .map(|p| format!("{}\n", p.notice()))
        .collect()
}

/// Asserts the function, the line and the inline chain of the label `landmark`.
#[track_caller]
pub fn assert_landmark(symbols: &ImageSymbols, landmark: Offset, case: &str) {
    let source = repo_path("tests/workloads/landmarks.c");
    let text = std::fs::read_to_string(&source).unwrap();
    let line = text
        .lines()
        .position(|line| line.contains("LANDMARK"))
        .unwrap() as u32
        + 1;
    let name = name_at(symbols, landmark);
    assert_eq!(
        name.as_deref().map(|n| n.trim_start_matches('.')),
        Some("hidden"),
        "{case}"
    );
    let found = symbols
        .line_at(landmark)
        .map(|at| (at.file.to_path_buf(), at.line));
    assert_eq!(found, Some((source, line)), "{case}");
    let inlined = symbols.inlined_at(landmark);
    assert_eq!(inlined, ["innermost".into(), "middle".into()], "{case}");
    assert_eq!(warnings(symbols), "", "{case}");
}
