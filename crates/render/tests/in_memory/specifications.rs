//! How the words of a command line become specifications.

use std::path::Path;

use analysis::split_list;

use crate::fixture::request;

#[test]
fn sessions_default_to_current_and_are_read_once() {
    let sessions = |words| request(words).unwrap().first.sessions;
    assert_eq!(sessions(""), ["current"]);
    assert_eq!(sessions("session:b,a,b"), ["b", "a"]);
    assert_eq!(sessions("session:a session:b"), ["b"]);
    assert_eq!(sessions("session:a,b session-exclude:a"), ["b"]);
}

#[test]
fn common_words_apply_to_both_sides_but_an_archive_in_braces_replaces_them() {
    let request = request("archive:x session:s { archive:y archive:z } { session:t }").unwrap();
    let (first, second) = (request.first, request.second.unwrap());
    assert_eq!(first.archives, ["y", "z"].map(Path::new));
    assert_eq!(second.archives, [Path::new("x")]);
    assert_eq!([first.sessions, second.sessions], [["s"], ["t"]]);
}

#[test]
fn braces_make_a_comparison_unless_there_are_no_other_words() {
    let compares = |words| request(words).unwrap().second.is_some();
    assert!(compares("{ cpu:1 } {}") && compares("cpu:1 { } { }"));
    assert!(!compares("{ } { }") && !compares("cpu:1"));
}

#[test]
fn errors_name_what_is_wrong() {
    for (words, message) in [
        ("{ a }", "invalid profile specification { a } \n"),
        ("{ a { b } }", "invalid profile specification"),
        ("{ } { a }", "invalid profile specification"),
        ("{ a } { b } { c }", "invalid profile specification"),
        ("tid:7 tid:7", "tag specified more than once: tid:7"),
        ("count:1,0xg", "count: takes numbers or all, not \"0xg\""),
        ("session-exclude:current", "No session given"),
    ] {
        let error = request(words).unwrap_err().to_string();
        assert!(error.starts_with(message), "{words}: {error}");
    }
}

#[test]
fn only_a_word_that_looks_like_a_tag_is_noted_as_unknown() {
    let spec = request("thred:a /opt/a:b cpu:1").unwrap().first;
    assert_eq!(spec.unknown_tags, ["thred"]);
}

#[test]
fn a_list_has_escaped_commas_and_no_empty_items() {
    assert_eq!(split_list(r"a\,b,,c\d,".as_ref()), ["a,b", r"c\d"]);
}
