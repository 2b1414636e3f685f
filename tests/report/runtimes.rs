//! Compiled methods and anonymous code.

use profile::{Identity, Image, ImageKind, Offset, RuntimeAddr};
use test_support::Scratch;

use crate::fixture::{Recording, assert_holds, rows};

/// Adds samples of `stack`, outermost first. Names with a `!` before them are of the interpreter.
fn add(recording: &mut Recording, tgid: u32, stack: &str, count: u64) {
    let kind = ImageKind::Jit { tgid };
    let jit = Image::new(format!("{tgid}.jo"), kind, Identity::Unrecorded);
    let (jit, app) = (recording.profile.add_image(jit), recording.image("vm"));
    let frames = stack.split(' ').map(|name| match name.strip_prefix('!') {
        Some(name) => recording.frame(app, name),
        None => recording.frame(jit, name),
    });
    let frames: Vec<_> = frames.collect();
    recording.add_frames(app, &frames, count);
}

#[test]
fn a_method_is_one_row_in_every_comparison() {
    let scratch = Scratch::default();
    for (tgid, stacks) in [
        (7, [("sum", 10), ("sum~3", 40), ("JS:~f", 50)]),
        (8, [("sum~1", 70), ("sum~5", 5), ("JS:*f", 25)]),
    ] {
        let mut recording = Recording::new();
        for (stack, count) in stacks {
            add(&mut recording, tgid, stack, count);
        }
        recording.save(&scratch);
    }
    let compare = |flags| {
        let command = format!("opreport {flags} {{ session:previous }} {{ }}");
        rows(&scratch, &command)
    };
    assert_eq!(
        compare("-ln"),
        [
            "75 75.0000 +50.0000 8.jo sum",
            "25 25.0000 -50.0000 8.jo JS:f"
        ]
    );
    assert_eq!(compare("-lnw").len(), 2);
    assert_eq!(
        compare("--format=folded"),
        ["vm;JS:f 50 25", "vm;sum 50 75"]
    );
    assert!(!compare("--format=html").concat().contains("sum~"));
}

#[test]
fn versions_and_processes_are_merged_only_when_asked() {
    let mut recording = Recording::new();
    add(&mut recording, 7, "main sum", 10);
    add(&mut recording, 7, "main sum~1", 30);
    add(&mut recording, 8, "main~1 sum~2", 60);
    let scratch = recording.saved();
    assert_eq!(rows(&scratch, "opreport -ln --merge=all").len(), 3);
    for flags in ["--merge=jit", "--merge=lib,jit -i sum"] {
        let merged = rows(&scratch, &format!("opreport -ln {flags}"));
        assert!(merged.len() == 1 && merged[0].starts_with("100 ") && merged[0].ends_with(" sum"));
    }
    assert_eq!(
        rows(&scratch, "opreport -ln --merge=jit"),
        ["100 100.000 [jit] sum"]
    );
    let folded = rows(&scratch, "opreport --format=folded --merge=jit");
    assert_eq!(folded, ["vm;main;sum 100"]);
}

#[test]
fn hot_anonymous_code_of_a_known_runtime_comes_with_advice() {
    let told = |app: &str, library: &str, count| {
        let mut recording = Recording::new();
        recording.add(app, &format!("{library}:work"), 100);
        let image = Image::anonymous("anon", 7, RuntimeAddr(0x1000), RuntimeAddr(0x1fff));
        let (image, offset) = (recording.profile.add_image(image), Offset(0));
        let app = recording.image(app);
        recording.add_frames(app, &[profile::Frame { image, offset }], count);
        recording.saved().sh("opreport").stderr
    };
    assert_holds(&told("java", "libc.so.6", 900), &["operf --java"]);
    assert_holds(&told("jsvc", "libjvm.so", 900), &["operf --java"]);
    assert_holds(&told("node", "libc.so.6", 900), &["--perf-prof"]);
    assert!(!told("java", "libjvm.so", 1).contains("anon rows"));
    assert!(!told("editor", "libc.so.6", 900).contains("anon rows"));
}
