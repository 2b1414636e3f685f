//! The JSON document, as docs/views.md describes it.

use serde_json::{Value, json as value};
use test_support::repo_path;

use crate::fixture::{self, Recording};
use crate::sessions::*;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

#[test]
fn the_table_of_stacks_unfolds_to_the_folded_stacks() {
    let scratch = office_with_cut_stacks().saved();
    let document = json(&scratch, "");
    assert_eq!(document["format"], "oprofile-rs");
    assert_eq!(document["version"], 1);
    let (column, table) = (&document["profiles"][0]["columns"][0], &document["stacks"]);
    let lines = list(&column["stacks"]).iter().zip(list(&column["samples"]));
    let lines = lines.map(|(stack, count)| {
        let (mut stack, mut names) = (index(stack), Vec::new());
        while stack != 0 {
            let frame = &document["frames"][index(&table["frame"][stack])];
            names.insert(0, frame["name"].as_str().unwrap());
            stack = index(&table["parent"][stack]);
        }
        format!("{} {count}", names.join(";"))
    });
    assert_eq!(lines.collect::<Vec<_>>(), folded(&scratch, ""));
    let warning = document["profiles"][0]["warnings"][0].as_str().unwrap();
    assert!(warning.contains("stacks lack their outer frames"));
}

#[test]
fn symbols_have_a_count_for_each_column_and_follow_the_flags() {
    let scratch = two_events().saved();
    let document = json(&scratch, "--inclusive --sort=symbol");
    let profile = &document["profiles"][0];
    let columns = list(&profile["columns"]).iter().map(|column| {
        let event = &profile["events"][index(&column["event"])];
        value!([
            event["title"],
            event["unit"],
            column["tid"],
            column["total"]
        ])
    });
    let expected = value!([
        ["PAGE_FAULTS:7", "events", 5, 20],
        ["PAGE_FAULTS:7", "events", 6, 10],
        ["TIMER:100000", "nanoseconds", null, 1000],
    ]);
    assert_eq!(columns.collect::<Value>(), expected);
    let draw = &profile["symbols"][0];
    let expected = value!({
        "name": "draw", "symbol": "draw", "image": "/apps/editor", "application": "/apps/editor",
        "frame": draw["frame"], "samples": [0, 10, 400], "inclusive": [0, 10, 600],
    });
    assert_eq!(*draw, expected);
    assert_eq!(document["frames"][index(&draw["frame"])]["name"], "draw");
    assert_eq!(profile["builds"][0]["build_id"], "01".repeat(20));
}

#[test]
fn details_have_their_lines() {
    let document = json(&fixture::layers(), "--details --debug-info");
    let leaf = &document["profiles"][0]["symbols"][0];
    let details = list(&leaf["details"]).iter();
    let details: Value = details.map(|d| value!([d["line"], d["samples"]])).collect();
    assert_eq!(details, value!([[10, [600]], [5, [100]]]));
    assert_eq!(leaf["line"], 8);
}

#[test]
fn names_are_as_they_were_and_demangled() {
    let document = json(&odd_names().saved(), "");
    let rows = list(&document["profiles"][0]["symbols"]).iter();
    assert_eq!(Vec::from_iter(rows.map(|row| &row["name"])), ODD_NAMES);
    let document = json(&Recording::new().add("app", "_Z1fi", 1).saved(), "");
    let row = &document["profiles"][0]["symbols"][0];
    assert_eq!([&row["name"], &row["symbol"]], ["f(int)", "_Z1fi"]);
}

#[test]
fn a_session_of_arcs_has_them_in_place_of_stacks() {
    let scratch = only_arcs().saved();
    for filter in ["", "-i work", "-i main"] {
        let document = json(&scratch, filter);
        let profile = &document["profiles"][0];
        assert_eq!(profile["callers"], "arcs");
        assert_eq!(profile["warnings"], value!([]));
        let [arc] = list(&profile["arcs"]) else {
            panic!("{profile}");
        };
        let name = |end: &str| &document["frames"][index(&arc[end])]["name"];
        assert_eq!(
            ["application", "caller", "callee"].map(name),
            ["old", "main", "work"]
        );
        assert_eq!(arc["samples"], value!([90]));
    }
}

#[test]
fn the_manual_names_every_key() {
    let manual = std::fs::read_to_string(repo_path("docs/views.md")).unwrap();
    let mut values = vec![
        json(&fixture::layers(), "--details --debug-info --inclusive"),
        json(&only_arcs().saved(), ""),
    ];
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => {
                for (key, value) in fields {
                    assert!(manual.contains(&format!("`{key}`")), "{key}");
                    values.push(value);
                }
            }
            _ => {}
        }
    }
}
