//! One program at `base/app` and at `head/app`: every format pairs its functions as `--changes` does.

use serde_json::{Value, json as value};
use test_support::{Scratch, need_programs};

use crate::comparisons::BOTH;
use crate::fixture::{Recording, assert_holds, refusal, rows};
use crate::page::drive;
use crate::sessions::*;

/// `work` shrank from 60 samples to 20, and `sort`, whose copy got another suffix, grew from 30 to 70.
fn moved() -> Scratch {
    let scratch = Scratch::default();
    for (build, app, sort, counts) in [
        (1, "base/app", "main sort.constprop.0", [60, 30]),
        (2, "head/app", "main sort.isra.1", [20, 70]),
    ] {
        let mut recording = Recording::new();
        recording.build = build;
        recording
            .add(app, "main work", counts[0])
            .add(app, sort, counts[1])
            .add(app, "main steady", 10)
            .save(&scratch);
    }
    scratch
}

fn frame_names(document: &Value) -> Vec<&str> {
    let frames = document["frames"].as_array().unwrap().iter();
    let mut names = Vec::from_iter(frames.map(|frame| frame["name"].as_str().unwrap()));
    names.sort_unstable();
    names
}

const FRAMES: [&str; 7] = [
    "[cut short]",
    "all",
    "app",
    "main",
    "sort",
    "steady",
    "work",
];

#[test]
fn folded_stacks_and_the_flame_graph_have_each_stack_once() {
    let scratch = moved();
    let lines = [
        "app;main;sort 30 70",
        "app;main;steady 10 10",
        "app;main;work 60 20",
    ];
    assert_eq!(folded(&scratch, BOTH), lines);
    assert_eq!(
        folded(&scratch, &format!("--threshold=5 {BOTH}")),
        [lines[0], lines[2]]
    );
    let titles = [
        "sort (70 samples, 70.00%; +40.00%)",
        "steady (10 samples, 10.00%; 0.00%)",
        "work (20 samples, 20.00%; -40.00%)",
    ];
    assert_eq!(flame_titles(&scratch, BOTH)[3..], titles);
}

#[test]
fn json_has_one_frame_for_a_function_and_keeps_each_sides_symbols_and_builds() {
    let scratch = moved();
    for flags in ["", "--changes"] {
        let document = json(&scratch, &format!("{flags} {BOTH}"));
        assert_eq!(frame_names(&document), FRAMES);
        assert_eq!(
            document["images"],
            value!([{ "path": "/apps/head/app", "name": "app", "origin": "user" }])
        );
        let [before, after] = [0, 1].map(|side| &document["profiles"][side]);
        assert_eq!(
            before["columns"][0]["stacks"],
            after["columns"][0]["stacks"]
        );
        let sort = [&before["symbols"][1], &after["symbols"][0]];
        assert_eq!(
            sort.map(|row| &row["symbol"]),
            ["sort.constprop.0", "sort.isra.1"]
        );
        assert_eq!(sort[0]["frame"], sort[1]["frame"]);
        for (profile, build) in [(before, "01"), (after, "02")] {
            assert_eq!(
                profile["builds"],
                value!([{ "image": 0, "build_id": build.repeat(20) }])
            );
        }
    }
}

#[test]
fn the_page_has_one_row_for_a_function() {
    let scratch = moved();
    assert_eq!(frame_names(&page_data(&scratch, BOTH)), FRAMES);
    drive(&scratch, BOTH, "moved");
}

#[test]
fn pprof_pairs_the_files_of_the_two_sides_itself() {
    let scratch = moved();
    assert_holds(
        &refusal(&scratch, &format!("opreport --format=pprof {BOTH}")),
        &["-diff_base"],
    );
    if need_programs(&["go"]) {
        scratch.sh("opreport --format=pprof -o base.pb.gz session:previous");
        let top = go_pprof(
            &scratch,
            "",
            "-top -sample_index=samples -diff_base=base.pb.gz",
        );
        let work = Vec::from_iter(top.lines().filter(|line| line.ends_with(" work")));
        assert!(
            matches!(work[..], [row] if row.starts_with("-40 ")),
            "{top}"
        );
    }
}

#[test]
fn oprofiles_own_comparison_still_pairs_by_path_and_symbol() {
    let rows = rows(&moved(), &format!("opreport --symbols --no-header {BOTH}"));
    let steady = Vec::from_iter(rows.iter().filter(|row| row.ends_with("steady")));
    assert_eq!(steady, ["10 10.0000 +++ steady", "10 --- --- steady"]);
}
