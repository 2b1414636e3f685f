//! Agreement with llvm-symbolizer and c++filt on a large C++ library. `LARGE_BINARY` names
//! another than the debug build of libstdc++; `--nocapture` shows the figures.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use oprofile_symbols::{Demangling, demangle};
use profile::Offset;
use test_support::{Scratch, need, need_programs};

use crate::support::*;

const ADDRESSES: u64 = 10_000;

fn large_binary() -> Option<String> {
    let debian = format!(
        "/usr/lib/{}-linux-gnu/debug/libstdc++.so.6",
        std::env::consts::ARCH
    );
    let path = std::env::var("LARGE_BINARY").unwrap_or(debian);
    need("the debug build of libstdc++", Path::new(&path).exists()).then_some(path)
}

/// `path` without the `.` and `..` that the two spell differently.
fn tail(path: &Path) -> Vec<String> {
    let parts = path
        .iter()
        .rev()
        .map(|part| part.to_string_lossy().into_owned());
    parts
        .take_while(|part| part != "..")
        .filter(|part| part != ".")
        .take(2)
        .collect()
}

#[test]
fn functions_inlines_files_and_lines_agree_with_llvm_symbolizer() {
    use object::{Object, ObjectSection};
    let Some(path) = large_binary().filter(|_| need_programs(&["llvm-symbolizer"])) else {
        return;
    };
    let bytes = std::fs::read(&path).unwrap();
    let elf = object::File::parse(&*bytes).unwrap();
    let text = elf.section_by_name(".text").unwrap();
    let image = image(Path::new(&path));
    let symbols = open(&image);
    let distances = (0..ADDRESSES).map(|i| i * text.size() / ADDRESSES);

    let scratch = Scratch::default();
    let listed = distances
        .clone()
        .map(|distance| format!("{:#x}\n", text.address() + distance));
    scratch.write("addresses", listed.collect::<String>());
    let flags = "--inlines --no-demangle --output-style=GNU --addresses";
    let theirs = run(
        &scratch,
        &format!("llvm-symbolizer {flags} --obj={path} <addresses"),
    );
    // For each address, a name and a position for each frame, innermost first.
    let theirs = theirs
        .split("\n0x")
        .map(|answer| answer.lines().skip(1).collect());
    let theirs: Vec<Vec<_>> = theirs.collect();
    assert_eq!(theirs.len() as u64, ADDRESSES);

    // Constructors have several names, each as right as the other.
    let debug = locator(&image, Default::default()).files(&image);
    let mut aliases: HashMap<u64, HashSet<String>> = HashMap::new();
    for (file, _) in debug.files {
        for line in scratch
            .try_sh(&format!("nm --defined-only {}", file.display()))
            .stdout
            .lines()
        {
            let address = u64::from_str_radix(line.split(' ').next().unwrap(), 16).unwrap();
            aliases
                .entry(address)
                .or_default()
                .extend(line.rsplit(' ').next().map(Into::into));
        }
    }

    let (mut with_lines, mut differences) = (0, Vec::new());
    for (distance, answer) in distances.zip(theirs) {
        let offset = Offset(text.file_range().unwrap().0 + distance);
        let (file, line) = answer[1]
            .split(" (")
            .next()
            .unwrap()
            .rsplit_once(':')
            .unwrap();
        let mut inlined: Vec<_> = answer.iter().step_by(2).map(|&name| name.into()).collect();
        let function: std::sync::Arc<str> = inlined.pop().unwrap();
        let symbol = symbols.symbol_at(offset).unwrap();
        let ours = symbols.line_at(offset);
        // The peer gives the name and the lines of one of several folded functions.
        if oprofile_symbols::is_folded(&symbol.name) {
            assert_eq!(ours, None);
            continue;
        }
        let is_same_function = match aliases.get(&symbol.address.0) {
            _ if symbol.is_placeholder => &*function == "??",
            names => names.is_some_and(|names| names.contains(&*function)),
        };
        let is_same_line = match &ours {
            Some(ours) => tail(&ours.file) == tail(file.as_ref()) && ours.line.to_string() == line,
            None => line == "0",
        };
        with_lines += u64::from(ours.is_some());
        if !is_same_function || !is_same_line || symbols.inlined_at(offset) != inlined {
            differences.push(format!(
                "{offset:x?}: {} {ours:?} / {answer:?}",
                symbol.name
            ));
        }
    }
    println!(
        "{} of {ADDRESSES} differ, {with_lines} have lines",
        differences.len()
    );
    assert!(with_lines > ADDRESSES * 8 / 10);
    assert!(
        differences.len() as u64 <= ADDRESSES / 1000,
        "{differences:#?}"
    );
}

#[test]
fn demangled_names_agree_with_binutils() {
    let Some(path) = large_binary().filter(|_| need_programs(&["c++filt"])) else {
        return;
    };
    let scratch = Scratch::default();
    let functions = "awk '$2 ~ /[TtW]/ && $3 ~ /^_Z/ { print $3 }' | sort -u >names";
    let theirs = run(
        &scratch,
        &format!("nm {path} | {functions}; c++filt -i <names"),
    );
    let names = scratch.read("names");
    let pairs = names.lines().zip(theirs.lines());
    let different = pairs.filter(|(name, theirs)| demangle(name, Demangling::Normal) != *theirs);
    let (different, count) = (different.collect::<Vec<_>>(), names.lines().count());
    println!("{} of {count} differ", different.len());
    assert!(
        count > 5000 && different.len() <= count / 100,
        "{different:#?}"
    );
}
