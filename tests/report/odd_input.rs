//! Names and paths that hold anything at all.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use test_support::{Scratch, need_programs};

use crate::fixture::{Recording, assert_holds, rows};
use crate::xml::query;

const MARKUP: &str = "a<b>&\"c'</symbol>";

fn odd_session() -> Scratch {
    let mut recording = Recording::new();
    let path = OsStr::from_bytes(b"my \"app\", &<{dep}\xff\x1b[2J");
    let app = recording.image(path);
    let long = "x".repeat(20_000);
    let names = [MARKUP, "bell\x07\nline\u{9b}\u{ffff}", &long];
    let frames = names.map(|name| recording.frame(app, name));
    for depth in 1..=frames.len() {
        recording.add_frames(app, &frames[..depth], depth as u64);
    }
    recording.saved()
}

#[test]
fn text_is_whole_and_holds_no_control_character() {
    let scratch = odd_session();
    for command in [
        "opreport -f",
        "opreport -lgf",
        "opreport -cg",
        "opreport -dg",
        "opreport -V all",
        "opreport x",
        "opannotate -a",
    ] {
        let ran = scratch.try_sh(command);
        let printed = ran.stdout + &ran.stderr;
        assert_holds(&printed, &["my \"app\", &<{dep}\u{fffd}\\u{1b}[2J"]);
        assert!(
            !printed.contains(|c: char| c.is_control() && c != '\n'),
            "{command}"
        );
        assert!(matches!(ran.status, Some(0 | 1)), "{command}");
    }
    let expected = [
        format!("3 50.0000 {}", "x".repeat(20_000)),
        "2 33.3333 bell\\u{7}\\nline\\u{9b}\u{ffff}".to_owned(),
        format!("1 16.6667 {MARKUP}"),
    ];
    assert_eq!(
        rows(&scratch, "opreport -ln image:'*\"app\"\\, *'"),
        expected
    );
}

#[test]
fn xml_stays_valid() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = odd_session();
    assert_eq!(
        query(
            &scratch,
            "-c '*&<*'",
            "string-length(//symboldata[1]/@name)"
        ),
        "20000"
    );
    assert_eq!(query(&scratch, "-d", "//symboldata[3]/@name"), MARKUP);
    assert_holds(
        &query(&scratch, "", "//binary/@name"),
        &["/apps/my \"app\", &<{dep}"],
    );
}
