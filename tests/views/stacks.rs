//! Folded stacks and the flame graph.

use profile::MAX_STACK_DEPTH;
use test_support::need_programs;

use crate::fixture::{Recording, assert_holds, refusal};
use crate::sessions::*;

#[test]
fn each_stack_is_a_line_and_those_cut_short_say_so() {
    let scratch = office_with_cut_stacks().saved();
    let expected = [
        "editor;[cut short];draw;pack 100",
        "editor;main 100",
        "editor;main;draw 400",
        "editor;main;draw;pack 200",
        "mailer;main;send 50",
        "mailer;main;send;pack 250",
    ];
    assert_eq!(folded(&scratch, ""), expected);
    let titles = flame_titles(&scratch, "");
    assert_eq!(titles[0], "[cut short] (100 samples, 9.09%)");
    assert!(titles.contains(&"main (700 samples, 63.64%)".to_owned()));
}

#[test]
fn code_without_a_name_goes_by_its_image() {
    let scratch = Recording::new().add("app", "main libz.so:?", 3).saved();
    assert_eq!(folded(&scratch, ""), ["app;main;[libz.so] 3"]);
    assert_eq!(folded(&scratch, "-f"), ["/apps/app;main;[/apps/libz.so] 3"]);
}

#[test]
fn events_are_never_added_up_and_threads_are_frames() {
    let scratch = two_events().saved();
    for format in ["folded", "flamegraph"] {
        let error = refusal(&scratch, &format!("opreport --format={format}"));
        assert_holds(&error, &["PAGE_FAULTS:7, TIMER:100000", "event:"]);
    }
    let by_thread = ["tid:5;editor;main;load 20", "tid:6;editor;main;draw 10"];
    assert_eq!(folded(&scratch, "event:PAGE_FAULTS"), by_thread);
    let merged = ["editor;main;draw 10", "editor;main;load 20"];
    assert_eq!(folded(&scratch, "event:PAGE_FAULTS --merge=tid"), merged);
}

#[test]
fn arcs_are_not_made_into_stacks() {
    let scratch = only_arcs().saved();
    assert_eq!(folded(&scratch, ""), ["old;main 10", "old;work 90"]);
    for format in ["folded", "flamegraph", "pprof"] {
        let ran = scratch.sh(&format!("opreport --format={format} -o out.{format}"));
        assert_holds(&ran.stderr, &["only call arcs", "operf --callgraph"]);
    }
    assert_holds(&scratch.read("out.flamegraph"), &["only call arcs"]);
}

#[test]
fn odd_names_stay_one_frame_each() {
    let expected = [
        "<i>app:;main;# stub_12 3",
        "<i>app:;main;<!--<script> 6",
        "<i>app:;main;</script><b> 7",
        "<i>app:;main;a:b&c\"' 5",
        "<i>app:;main;looks_[k] 2",
        "<i>app:;main;two\\nlines\\u{1b}[2J 4",
        "<i>app:;main;\u{ffff}é 1",
    ];
    assert_eq!(folded(&odd_names().saved(), ""), expected);
}

#[test]
fn odd_names_are_text_in_a_well_formed_flame_graph() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = odd_names().saved();
    scratch.sh("opreport --format=flamegraph -o out.svg");
    let text = scratch.sh("xmllint --xpath 'string(//*[@id=\"frames\"])' out.svg");
    let titles = [
        "<i>app; (28 samples",
        "</script><b> (7 samples",
        "a;b&c\"' (5 samples",
        "two\\nlines\\u{1b}[2J (4 samples",
        "# stub 12 (3 samples",
        "looks_[k] (2 samples",
    ];
    assert_holds(&text.stdout, &titles);
}

#[test]
fn a_function_is_one_box_although_another_name_begins_with_its_own() {
    let mut recording = Recording::new();
    recording.add("app", "f", 1).add("app", "f2", 2);
    let titles = flame_titles(&recording.add("app", "f g", 1).saved(), "");
    assert_eq!(
        titles[2..4],
        ["f (2 samples, 50.00%)", "f2 (2 samples, 50.00%)"]
    );
}

#[test]
fn the_deepest_stack_is_written_whole() {
    let scratch = recursion(MAX_STACK_DEPTH, MAX_STACK_DEPTH).saved();
    let line = format!("deep{} 1", ";recurse".repeat(MAX_STACK_DEPTH));
    assert!(folded(&scratch, "") == [line]);
    scratch.sh("opreport --format=pprof -o out.pb.gz");
}

/// Written stack by stack, these would be two billion frames.
#[test]
fn a_recursion_sampled_at_every_level_costs_linear_work() {
    let scratch = recursion(1, MAX_STACK_DEPTH).saved();
    for format in ["json", "html"] {
        let ran = scratch.sh(&format!("opreport --format={format}"));
        assert!(ran.stdout.len() < 32 * MAX_STACK_DEPTH, "{format}");
    }
    let titles = flame_titles(&scratch, "");
    let outer = [
        "[deeper frames] (65,025 samples, 99.22%)",
        "all (65,536 samples, 100%)",
    ];
    assert_eq!(titles[..2], outer);
}
