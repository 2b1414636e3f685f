//! What people type without having read the manual, and what they are told.

use test_support::{Scratch, need_programs};

use crate::fixture::{Program, Recording, assert_holds, layers, rows};

/// What `command`, which must hold no double quote, prints on a terminal.
#[track_caller]
fn on_terminal(scratch: &Scratch, command: &str) -> String {
    let printed = scratch.sh(&format!("script -qec \"{command}\" /dev/null"));
    printed.stdout.replace('\r', "")
}

/// Functions whose numbers of samples are powers of two, so that a sum tells which were kept.
fn toolkit() -> Scratch {
    let mut recording = Recording::new();
    let symbols = [
        "_ZN2tk8checksumEPKci",
        "_ZN2tk8checksumEv",
        "_ZN2tk4pack17h0123456789abcdefE",
        "parse",
        "_Z5parsei",
        "a",
    ];
    for (bit, symbol) in symbols.into_iter().enumerate() {
        recording.add("app", symbol, 1 << bit);
    }
    recording.saved()
}

#[test]
fn a_function_is_found_by_its_symbol_else_its_printed_name_else_a_pattern() {
    let scratch = toolkit();
    for (flags, expected) in [
        ("-i tk::checksum", 1 + 2),
        ("-i 'tk::checksum(char const*, int),a'", 1 + 32),
        ("-i tk::pack -D none", 4),
        ("-i parse", 8),
        ("-i 'parse(int)'", 16),
        ("-i 'tk::*' -e 'tk::checksum()'", 1 + 4),
        ("-i '_Z5*,*sum'", 1 + 2 + 16),
        ("-e '[not sampled]'", 63),
    ] {
        let ran = scratch.sh(&format!("opreport -ln {flags}"));
        assert_eq!(
            test_support::SymbolReport::parse(&ran.stdout).total(),
            expected,
            "{flags}"
        );
        assert!(!ran.stderr.contains("matches no"), "{flags}: {ran:?}");
    }
}

#[test]
fn a_name_that_matches_nothing_is_told_once_with_the_nearest() {
    let scratch = toolkit();
    let warning = "warning: --include-symbols=chekcsum matches no function that has samples. The \
                   nearest is tk::checksum(";
    for flags in ["-l", "-c", "--format=json", "-l { session:current } { }"] {
        let stderr = scratch.sh(&format!("opreport -i chekcsum {flags}")).stderr;
        assert_eq!(stderr.matches(warning).count(), 1, "{stderr}");
    }
    assert_holds(
        &scratch.try_sh("opannotate -s -i chekcsum").stderr,
        &[warning],
    );
    if need_programs(&["script"]) {
        let told = on_terminal(&scratch, "opreport -l -e pakc");
        assert_holds(
            &told,
            &["--exclude-symbols=pakc matches no", "nearest is tk::pack"],
        );
    }
}

#[test]
fn an_empty_report_says_if_the_function_was_inlined_or_only_calls() {
    let scratch = layers();
    let stderr = |flags| scratch.sh(&format!("opreport {flags}")).stderr;
    assert_holds(&stderr("-l -i tucked"), &["It was inlined into others"]);
    assert_eq!(
        rows(&scratch, "opreport -n --inline -i tucked"),
        ["100 100.000 tucked"]
    );
    assert_holds(
        &stderr("--format=folded -i main"),
        &["no sample is left in the functions"],
    );
}

#[test]
fn the_short_flag_for_help_works() {
    Scratch::default().sh(
        "for tool in opreport opannotate optop opgprof oparchive opimport ophelp; do
             $tool -h > short; $tool --help | cmp - short; done",
    );
}

#[test]
fn text_in_a_file_that_is_named_like_another_format_draws_a_hint() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = Recording::office().saved();
    for (file, format) in [
        ("x.html", "html"),
        ("x.SVG", "flamegraph"),
        ("x.pb.gz", "pprof"),
    ] {
        assert_holds(
            &on_terminal(&scratch, &format!("opreport -o {file}")),
            &[&format!("--format={format}?")],
        );
        assert_eq!(scratch.read(file), scratch.sh("opreport").stdout);
    }
    let silent = on_terminal(
        &scratch,
        "opreport -o x.txt; opreport -X -o x.xml; opreport -o x.html 2>log",
    );
    assert!(!(silent + &scratch.read("log")).contains("--format"));
}

#[test]
fn a_terminal_gets_intervals_by_the_clock_if_it_asked_by_the_clock() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = Recording::new()
        .stamped(40, "thread=a")
        .add("app", "main", 1)
        .saved();
    let (by_clock, elapsed) = (" 13:00:00.040..13:00:00.060 ", " 0.040..0.060 ");
    for (words, expected) in [
        ("time:13:00..13:10", by_clock),
        ("-l time:2026-01-31T12:00Z..", by_clock),
        ("time:0..1", elapsed),
        ("time:13:00..13:10 | cat", elapsed),
    ] {
        assert_holds(
            &on_terminal(&scratch, &format!("TZ=CET-1 opreport --by=time {words}")),
            &[expected],
        );
    }
}

#[test]
fn a_hot_function_that_is_mostly_inlined_code_draws_a_hint() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = layers();
    let hint = "Most samples of leaf are in functions that were inlined into it. opreport --inline";
    assert!(!on_terminal(&scratch, "opreport -l").contains(hint));
    let program = Program::at(&scratch, "layers");
    let mut recording = program.recording();
    let image = program.image(&mut recording);
    (recording.add_frames(image, &[program.line(image, "inlined")], 9000)).save(&scratch);
    assert_holds(&on_terminal(&scratch, "opreport -l"), &[hint]);
    assert!(
        !on_terminal(&scratch, "opreport --inline; opreport -l 2>&1 | cat")
            .contains("inlined into")
    );
}

#[test]
fn all_missing_sources_share_one_warning() {
    let scratch = Scratch::default();
    scratch.sh(
        "for name in main b c; do echo \"int $name(void) { return 0; }\" > $name.c; done
         cc -g -o app $PWD/*.c; rm b.c c.c",
    );
    let (program, mut recording) = (Program::at(&scratch, "app"), Recording::new());
    let image = program.image(&mut recording);
    for (function, count) in [("main", 70), ("b", 10), ("c", 20)] {
        recording.add_frames(image, &[program.start_of(image, function)], count);
    }
    recording.save(&scratch);
    let warnings = rows(&scratch, "opannotate -s 2>&1 >/dev/null | grep warning");
    let expected = format!(
        "opannotate (warning): unable to open for reading: {} (No such file or directory (os error \
         2)), and 1 more. These sources of app have 30.0% of the samples.",
        scratch.path("c.c").display()
    );
    assert_eq!(warnings, [expected]);
}
