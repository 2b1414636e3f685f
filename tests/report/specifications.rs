//! Which samples the words of a specification select.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use analysis::{Request, split_list};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use test_support::{Scratch, SymbolReport};

use crate::fixture::{Recording, assert_holds, layers, refusal, rows};

fn total(scratch: &Scratch, words: &str) -> u64 {
    SymbolReport::parse(&scratch.sh(&format!("set -f; opreport -ln {words}")).stdout).total()
}

#[test]
fn image_patterns() {
    let scratch = Recording::office().saved();
    for (words, expected) in [
        ("/apps/editor", 700),
        ("/apps/libz.so", 450),
        ("*/libz.so /apps/m?iler", 500),
        ("image:*/editor,*/mailer", 1000),
        ("image:*/editor image:*/mailer", 300),
        ("lib-image:*/editor", 500),
        ("image:*/mailer lib-image:*.so", 250),
        ("image-exclude:*.so", 550),
        ("image-exclude:*/editor", 300),
        ("*.so image:*/mailer", 500),
        ("event:all count:100000 cpu:all", 1000),
    ] {
        assert_eq!(total(&scratch, words), expected, "{words}");
    }
    for words in [
        "editor",
        "image:'*.so'",
        "cpu:0",
        "'/apps/editor,/apps/mailer'",
    ] {
        assert_holds(
            &refusal(&scratch, &format!("opreport {words}")),
            &["too strict"],
        );
    }
}

#[test]
fn a_program_can_be_named_by_any_path_to_it() {
    let scratch = layers();
    scratch.sh("ln -s layers alias");
    for words in ["layers", "./alias", "image:src/../layers"] {
        assert_eq!(total(&scratch, words), 1000, "{words}");
    }
}

#[test]
fn sessions_add_up() {
    let scratch = Recording::office().saved();
    Recording::new().add("editor", "main", 5).save(&scratch);
    for (words, expected) in [
        ("", 5),
        ("session:previous", 1000),
        ("session:previous,current,previous", 1005),
        ("session:previous,current session-exclude:current", 1000),
        ("session:./oprofile_data/samples/previous", 1000),
    ] {
        assert_eq!(total(&scratch, words), expected, "{words}");
    }
    let ran = scratch.sh("opreport session:current,pervious");
    assert_holds(&ran.stderr, &["samples/pervious holds no samples"]);
}

#[test]
fn archives_merge_into_one_report() {
    let scratch = Scratch::default();
    Recording::office().save_in(&scratch, "a/var/lib/oprofile");
    Recording::office().save_in(&scratch, "b/var/lib/oprofile");
    // Another build, in which `draw` is where `main` was.
    let mut other = Recording::new();
    other.build = 2;
    other
        .add("editor", "draw", 7)
        .add("editor", "undo", 3)
        .save_in(&scratch, "c/var/lib/oprofile");
    let all = "archive:a archive:b archive:c";
    assert_eq!(
        rows(&scratch, &format!("opreport -lnx {all} /apps/editor")),
        ["807 79.9010 draw", "200 19.8020 main", "3 0.2970 undo"]
    );
    assert_eq!(
        rows(&scratch, &format!("opreport -nx {all} /apps/editor")),
        ["1010 100.000 editor"]
    );
    assert_eq!(
        rows(
            &scratch,
            &format!("opreport -lnw -i draw {all} /apps/editor")
        ),
        [
            "00400200 800 99.1326 editor(build-1) draw",
            "00400100 7 0.8674 editor(build-2) draw"
        ]
    );
    assert_eq!(
        rows(
            &scratch,
            "opreport -ln -i undo archive:a { session:current } { archive:c }"
        ),
        ["3 100.000 +++ editor undo"]
    );
}

#[test]
fn malformed_specifications_are_named() {
    let scratch = Recording::office().saved();
    for (words, message) in [
        ("cpu:one", "cpu: takes numbers or all, not \"one\""),
        ("cpu:1 cpu:1", "tag specified more than once: cpu:1"),
        ("session-exclude:current", "No session given"),
        (
            "{ cpu:1 } { cpu:2",
            "invalid profile specification { cpu:1 } { cpu:2 \n",
        ),
        ("{ } { cpu:1 }", "invalid profile specification"),
        ("{ cpu:1 }", "invalid profile specification"),
        (
            "unitmask:1",
            "warning: unitmask: is taken as part of an image's name",
        ),
    ] {
        assert_holds(
            &refusal(&scratch, &format!("opreport -l {words}")),
            &[message],
        );
    }
}

fn word() -> impl Strategy<Value = OsString> {
    let starts = [
        "",
        "",
        "{",
        "}",
        "{}",
        "archive:",
        "session:",
        "session-exclude:",
        "image:",
        "cpu:",
        "count:0x",
    ];
    let bytes = prop_oneof![prop::sample::select(&b"*?[]!^-\\,:019al/"[..]), any::<u8>()];
    (
        prop::sample::select(starts.to_vec()),
        prop::collection::vec(bytes, 0..6),
    )
        .prop_map(|(start, rest)| OsString::from_vec([start.as_bytes(), &rest].concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_words_give_sessions_or_a_message(words in prop::collection::vec(word(), 0..7)) {
        match load::request(&words) {
            Ok(request) => {
                prop_assert!(!request.first.sessions.is_empty());
                let sides = words.iter().filter(|word| *word == "{" || *word == "{}").count();
                prop_assert!(request.second.is_none() || sides == 2);
            }
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }

    #[test]
    fn a_list_gives_back_its_items(items in prop::collection::vec("[a-c,: é]{1,5}", 0..5)) {
        let escaped: Vec<_> = items.iter().map(|item| item.replace(',', "\\,")).collect();
        let split = split_list(escaped.join(",").as_ref());
        prop_assert!(split.iter().map(|item| item.as_bytes()).eq(items.iter().map(String::as_bytes)));
    }

    #[test]
    fn common_words_reach_both_sides(common in "[a-z]{1,5}", own in "[A-Z]{1,5}") {
        let line = format!("session:{common} {{ archive:{own} }} {{ }}");
        let words: Vec<_> = line.split(' ').map(OsString::from).collect();
        let Request { first, second } = load::request(&words).unwrap();
        let second = second.unwrap();
        prop_assert!(first.sessions == [common.as_str()] && second.sessions == first.sessions);
        prop_assert_eq!((first.archives.len(), second.archives.len()), (1, 0));
    }
}
