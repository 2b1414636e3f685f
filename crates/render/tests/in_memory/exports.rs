//! Folded stacks, flame graphs, JSON, the HTML page and pprof.

use std::io::Read;

use analysis::view::RowOptions;
use oprofile_render::export;
use oprofile_render::export::{Export, ExportInput, GroupsAs, Json, Page, PageCommand};
use prost::Message;
use serde_json::{Value, json};
use sources::SourceSearch;

use crate::fixture::{OFFICE, named, printed, whole, written};

/// Lets `write` export one profile or two, less the rows below `threshold`.
fn exported<T>(profiles: &[&str], threshold: Option<f64>, write: impl FnOnce(&Export) -> T) -> T {
    let selections = Vec::from_iter(profiles.iter().map(|text| whole(text)));
    let codes = Vec::from_iter(selections.iter().map(named));
    let rows = RowOptions {
        threshold: threshold.unwrap_or(0.0),
        ..RowOptions::default()
    };
    let inputs = codes.iter().map(|code| ExportInput {
        code,
        notices: Vec::new(),
    });
    write(&Export::new(inputs.collect(), &rows, GroupsAs::Labels))
}

fn folded(profiles: &[&str], threshold: Option<f64>) -> String {
    exported(profiles, threshold, |export| {
        printed(|out| export::folded(out, export))
    })
}

/// The tooltip of each box, in ascending order.
fn flame_graph(profile: &str) -> Vec<String> {
    let svg = exported(&[profile], None, |export| {
        printed(|out| export::flame_graph(out, export))
    });
    let titles = svg.split("<g><title>").skip(1);
    let mut titles = Vec::from_iter(titles.map(|rest| rest.split('<').next().unwrap().to_owned()));
    titles.sort();
    titles
}

#[test]
fn folded_stacks_are_in_the_order_of_their_names() {
    assert_eq!(
        folded(
            &["b l:z 1; a main z 2; a main l:? 3; a cut f 4; a main 5; a l:z 6"],
            None
        ),
        "a;[cut short];f 4\na;main 5\na;main;[l] 3\na;main;z 2\na;z 6\nb;z 1\n"
    );
}

#[test]
fn a_threshold_goes_by_the_sampled_function_and_keeps_its_callers() {
    assert_eq!(
        folded(&[OFFICE], Some(25.0)),
        "editor;main;draw 400\nmailer;main;send;pack 250\n"
    );
}

#[test]
fn threads_become_outermost_frames() {
    assert_eq!(
        folded(
            &["a f g tgid=5 tid=6 1; a f g tgid=5 tid=7 2; a f tgid=5 tid=7 3"],
            None
        ),
        "tid:6;a;f;g 1\ntid:7;a;f 3\ntid:7;a;f;g 2\n"
    );
}

#[test]
fn a_folded_comparison_scales_the_earlier_profile() {
    assert_eq!(
        folded(
            &["a f 60; a gone 40", "a new build=2 7; a f build=2 3"],
            None
        ),
        "a;f 6 3\na;gone 4 0\na;new 0 7\n"
    );
}

#[test]
fn a_flame_graph_has_a_box_for_each_stack() {
    let expected = [
        "a (4 samples, 100.00%)",
        "all (4 samples, 100%)",
        "f (3 samples, 75.00%)",
        "f2 (1 samples, 25.00%)",
        "g (1 samples, 25.00%)",
    ];
    assert_eq!(flame_graph("a f 2; a f2 1; a f g 1"), expected);
}

#[test]
fn a_flame_graph_leaves_out_what_is_too_narrow_or_too_deep() {
    let titles = flame_graph(&format!("a {} 99999; a rare 1", "f ".repeat(600)));
    let count = |name| {
        titles
            .iter()
            .filter(|title| title.starts_with(name))
            .count()
    };
    assert_eq!(["f ", "[deeper frames] ", "rare "].map(count), [511, 1, 0]);
}

#[test]
fn json_has_one_table_of_stacks_for_all_columns() {
    let profile = "a main g cpu=0 1; a main f cpu=1 2; a main g cpu=1 4";
    let text = exported(&[profile], None, |export| {
        printed(|out| Json::new(export, true, None).write(out))
    });
    let document: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(document["stacks"]["parent"], json!([0, 0, 1, 2, 2]));
    let frames = document["stacks"]["frame"].as_array().unwrap().iter();
    let names = frames.map(|frame| &document["frames"][frame.as_u64().unwrap() as usize]["name"]);
    assert_eq!(Vec::from_iter(names), ["all", "a", "main", "f", "g"]);
    let profile = &document["profiles"][0];
    let column = json!({
        "event": 0, "tgid": null, "tid": null, "cpu": 1,
        "total": 6, "stacks": [3, 4], "samples": [2, 4],
    });
    assert_eq!(profile["columns"][1], column);
    let row = ["name", "address", "samples"].map(|key| &profile["symbols"][0][key]);
    assert_eq!(json!(row), json!(["g", "0x400200", [1, 4]]));
}

#[test]
fn the_page_lists_the_hottest_functions_first_and_holds_names_as_text() {
    let profile = "a main f f </script> 1; a main f f 2; a main f 4; a main f event=Z 8";
    let html = exported(&[profile], None, |export| {
        printed(|out| {
            Page::new(
                export,
                Some(&[SourceSearch::default()]),
                PageCommand::default(),
            )
            .write(out)
        })
    });
    let (_, data) = html.split_once("application/json\">").unwrap();
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    let listings = data["listings"][0]
        .as_array()
        .unwrap()
        .iter()
        .map(|listing| {
            let frame = &data["frames"][listing["frame"].as_u64().unwrap() as usize];
            &frame["name"]
        });
    let expected = json!(["f", "</script>", "main"]);
    assert_eq!(json!(Vec::from_iter(listings)), expected);
}

/// The parts of pprof's `profile.proto` that say what was sampled.
#[derive(Message)]
struct PprofFile {
    #[prost(message, repeated, tag = "2")]
    samples: Vec<PprofSample>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "12")]
    period: i64,
}

#[derive(Message)]
struct PprofSample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[test]
fn pprof_has_stacks_innermost_first_with_samples_and_time() {
    let gzipped = exported(&["a main f 3; a cut f 2"], None, |export| {
        written(|out| export::pprof(out, export))
    });
    let mut bytes = Vec::new();
    let mut decoder = flate2::read::GzDecoder::new(&*gzipped);
    decoder.read_to_end(&mut bytes).unwrap();
    let file = PprofFile::decode(&*bytes).unwrap();
    let samples = file.samples.iter().map(|s| {
        [
            s.locations.clone(),
            s.values.iter().map(|&v| v as u64).collect(),
        ]
    });
    assert_eq!(
        Vec::from_iter(samples),
        [[[1, 2], [3, 3000]], [[1, 3], [2, 2000]]]
    );
    assert_eq!((&*file.strings[0], file.period), ("", 1000));
    for text in [
        "main",
        "f",
        "[cut short]",
        "nanoseconds",
        "/apps/a",
        "01010101",
    ] {
        assert!(file.strings.iter().any(|string| string == text), "{text}");
    }
}
