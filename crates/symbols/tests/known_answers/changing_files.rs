//! Files that are truncated or overwritten while they are in use.

use oprofile_symbols::ImageSymbols;
use profile::{Image, ImageKind, Offset};
use test_support::Scratch;

use crate::support::*;

const CHANGED: &str = "could not be read: the file changed while it was being read.\n";

/// Each spoils `$FILE` in place. The last keeps its size and its modification time.
const CHANGES: [&str; 4] = [
    ": >$FILE",
    "truncate -s 5000 $FILE",
    "cp /bin/sh $FILE",
    "sed s/landmarks/imposters/g $FILE >copy; touch -r $FILE copy; cp -p copy $FILE",
];

#[track_caller]
fn assert_told_of_change(symbols: &ImageSymbols, scratch: &Scratch, file: &str) {
    let path = scratch.path(file);
    let expected = format!("warning: debug information in {} {CHANGED}", path.display());
    assert_eq!(warnings(symbols), expected);
}

#[test]
fn nothing_is_taken_from_a_file_that_changed_after_it_was_opened() {
    let builds = [
        ("-o app; cp app whole", "app"),
        ("-gz -o app; cp app whole", "app"),
        ("-o app; cp app whole; split app", "app.debug"),
    ];
    for (build, file) in builds {
        let scratch = Scratch::default();
        run(&scratch, &format!("{CC} {build}; cp {file} original"));
        let landmark = offset(&scratch, "whole", "landmark");
        for change in CHANGES {
            run(&scratch, &format!("cp original {file}"));
            let symbols = open(&image(&scratch.path("app")));
            assert!(symbols.has_debug_info());
            run(&scratch, &format!("FILE={file}; {change}"));
            assert_eq!(name_at(&symbols, landmark), None, "{build}: {change}");
            assert_eq!(symbols.line_at(landmark), None, "{build}: {change}");
            assert_eq!(symbols.inlined_at(landmark), [], "{build}: {change}");
            assert_told_of_change(&symbols, &scratch, file);
        }
    }
}

#[test]
fn a_module_is_watched_like_any_binary() {
    let scratch = Scratch::default();
    run(&scratch, &format!("{CC} -nostdlib -r -o module.ko"));
    let landmark = Offset(address(&scratch, "module.ko", "landmark"));
    let symbols = open(&Image {
        kind: ImageKind::Module,
        ..image(&scratch.path("module.ko"))
    });
    let symbol = symbols.symbol_at(landmark).unwrap();
    run(&scratch, ": >module.ko");
    assert_eq!(name_at(&symbols, landmark).unwrap(), "hidden");
    assert_eq!(
        (symbols.line_at(landmark), symbols.bytes(&symbol)),
        (None, None)
    );
    assert_told_of_change(&symbols, &scratch, "module.ko");
}

/// Builds `app` from a unit with several pages of every DWARF section, and then the landmarks.
/// Returns the offsets of the first function of that unit and of the landmark.
fn build_large(scratch: &Scratch, flags: &str) -> [Offset; 2] {
    let padding = "x".repeat(100);
    let functions = (0..3000).map(|i| {
        format!("int f{i}(int {padding}{i}) {{\n volatile int a = {padding}{i};\n a++;\n a *= a;\n a -= 7;\n return a; }}\n")
    });
    scratch.write("filler.c", functions.collect::<String>());
    let filler = format!("cc -g {flags} -c filler.c");
    run(
        scratch,
        &format!(
            "{filler}; {} {flags} -o app",
            CC.replace("$W", "filler.o $W")
        ),
    );
    ["f0", "landmark"].map(|symbol| offset(scratch, "app", symbol))
}

#[test]
fn a_large_section_gives_the_pages_that_were_read_before_the_change_and_no_others() {
    let scratch = Scratch::default();
    let [filler, landmark] = build_large(&scratch, "");
    let image = image(&scratch.path("app"));
    assert_landmark(&open(&image), landmark, "in pages");
    run(&scratch, "cp app original");
    for change in CHANGES {
        run(&scratch, "cp original app");
        let symbols = open(&image);
        assert_eq!(symbols.line_at(filler).unwrap().line, 1);
        run(&scratch, &format!("FILE=app; {change}"));
        assert_eq!(symbols.line_at(filler).unwrap().line, 1);
        assert_eq!(symbols.inlined_at(filler), []);
        // Its line is known only if its unit shares all its pages with the first.
        let file = symbols.line_at(landmark).map(|line| line.file);
        assert!(file.is_none_or(|file| file.ends_with("landmarks.c")));
        // The names were read with the first line, to see whether its function was folded.
        assert_eq!(name_at(&symbols, landmark).as_deref(), Some("hidden"));
        assert_told_of_change(&symbols, &scratch, "app");
    }
}

#[test]
fn a_package_of_split_dwarf_is_watched_too() {
    if !test_support::need_programs(&["dwp"]) {
        return;
    }
    let scratch = Scratch::default();
    let [filler, landmark] = build_large(&scratch, "-gdwarf-4 -gsplit-dwarf");
    run(&scratch, "dwp -e app; rm *.dwo");
    let symbols = open(&image(&scratch.path("app")));
    assert_landmark(&symbols, landmark, "dwp");
    run(&scratch, ": >app.dwp");
    assert_eq!(symbols.inlined_at(filler), []);
    assert!(warnings(&symbols).contains(&format!("app.dwp {CHANGED}")));
}

#[test]
fn an_open_file_outlives_its_name_but_cannot_be_handed_to_another_program() {
    let scratch = Scratch::default();
    run(&scratch, &format!("{CC} -o app"));
    let landmark = offset(&scratch, "app", "landmark");
    let symbols = open(&image(&scratch.path("app")));
    assert!(symbols.binary().is_some());
    assert_eq!(symbols.check_binary(), Ok(()));
    run(&scratch, "cp /bin/sh next; mv next app");
    assert_landmark(&symbols, landmark, "upgraded");
    assert!(symbols.check_binary().is_err());
    assert_told_of_change(&symbols, &scratch, "app");
}

#[test]
fn a_file_that_was_truncated_before_it_was_opened_is_named() {
    for (file, size) in [("app", 5000), ("app.debug", 2000), ("app.debug", 0)] {
        let scratch = Scratch::default();
        run(&scratch, &format!("{CC} -o app; cp app whole; split app"));
        let image = image(&scratch.path("app"));
        run(&scratch, &format!("truncate -s {size} {file}"));
        let symbols = open(&image);
        assert_eq!(symbols.line_at(offset(&scratch, "whole", "landmark")), None);
        let words = format!("{file} could not be read: it is cut short.");
        assert!(
            warnings(&symbols).contains(&words),
            "{}",
            warnings(&symbols)
        );
    }
}
