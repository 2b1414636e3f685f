//! Every format holds the samples that `opreport -l` lists, whatever selects them.

use serde_json::Value;
use test_support::{Scratch, SymbolReport, need_perf_events, need_programs};

use crate::fixture::{assert_holds, refusal};
use crate::sessions::*;

/// Each with the total that it leaves of [`office_with_cut_stacks`].
const SELECTIONS: [(&str, u64); 9] = [
    ("", 1100),
    ("/apps/mailer", 300),
    ("lib-image:/apps/libz.so", 550),
    ("--exclude-dependent", 550),
    ("--exclude-symbols=draw,send", 650),
    ("--include-symbols=pack", 550),
    ("--threshold=25", 700),
    ("--merge=lib --threshold=25", 950),
    ("--merge=all --inline", 1100),
];

fn listed_total(scratch: &Scratch, arguments: &str) -> u64 {
    SymbolReport::parse(&scratch.sh(&format!("opreport -l {arguments}")).stdout).total()
}

fn sum<'a>(rows: &'a Value) -> u64 {
    let samples = |row: &'a Value| row["samples"].as_array().unwrap();
    let counts = rows.as_array().unwrap().iter().flat_map(samples);
    counts.map(|count| count.as_u64().unwrap()).sum()
}

/// The totals of the folded stacks, the flame graph, the JSON's stacks and rows, and the page.
fn totals(scratch: &Scratch, arguments: &str) -> [u64; 5] {
    let count = |line: &String| line.rsplit_once(' ').unwrap().1.parse::<u64>().unwrap();
    let titles = flame_titles(scratch, arguments);
    let all = titles.iter().find_map(|title| title.strip_prefix("all ("));
    let all = all.unwrap().split_once(' ').unwrap().0.replace(',', "");
    let document = json(scratch, arguments);
    let page = scratch.sh(&format!("opreport --format=html {arguments}"));
    let data = page.stdout.split_once("application/json\">").unwrap().1;
    let data: Value = serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap();
    [
        folded(scratch, arguments).iter().map(count).sum(),
        all.parse().unwrap(),
        sum(&document["profiles"][0]["columns"]),
        sum(&document["profiles"][0]["symbols"]),
        sum_of_cells(&data["cells"][0]),
    ]
}

/// Every second number of a series is a cell's count less one, packed with its slice.
fn sum_of_cells(side: &Value) -> u64 {
    let slices = side["slices"].as_array().unwrap().len().max(1) as u64;
    let series = side["series"].as_array().unwrap().iter();
    let numbers = series.flat_map(|series| series["cells"].as_array().unwrap());
    let packed = numbers.skip(1).step_by(2);
    packed.map(|cell| cell.as_u64().unwrap() / slices + 1).sum()
}

#[test]
fn specifications_and_filters_apply_to_each_format() {
    let scratch = office_with_cut_stacks().saved();
    for (arguments, total) in SELECTIONS {
        assert_eq!(listed_total(&scratch, arguments), total, "{arguments}");
        assert_eq!(totals(&scratch, arguments), [total; 5], "{arguments}");
    }
}

#[test]
fn specifications_and_filters_apply_to_pprof() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = office_with_cut_stacks().saved();
    for (arguments, total) in SELECTIONS {
        let top = go_pprof(&scratch, arguments, "-top -sample_index=samples");
        assert_holds(&top, &[&format!("of {total} total")]);
    }
}

#[test]
fn a_real_recording_has_one_total_and_its_stacks() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("cc -g -O1 -pthread -o spin $WORKLOADS/spin.c; operf -g ./spin 300");
    for arguments in ["", "--inline", "--debug-info"] {
        let total = listed_total(&scratch, arguments);
        assert_eq!(totals(&scratch, arguments), [total; 5], "{arguments}");
    }
    let stacks = folded(&scratch, "");
    let is_known = |line: &String| line.starts_with("spin;") && line.contains(";main;outer;half ");
    assert!(stacks.iter().any(is_known), "{stacks:#?}");

    if need_programs(&["go"]) {
        let listed = SymbolReport::parse(&scratch.sh("opreport -l").stdout);
        let top = go_pprof(&scratch, "", "-top -sample_index=samples");
        for function in ["half", "third", "fifth"] {
            let row = top.lines().find(|row| row.ends_with(function)).unwrap();
            let flat = row.split(' ').next().unwrap();
            assert_eq!(flat, listed.samples(function).to_string(), "{top}");
        }
    }
}

#[test]
fn a_full_disk_is_an_error_in_each_format() {
    let scratch = office_with_cut_stacks().saved();
    for format in ["folded", "flamegraph", "json", "pprof", "html"] {
        let error = refusal(&scratch, &format!("opreport --format={format} >/dev/full"));
        assert_holds(&error, &["No space left on device"]);
    }
}

#[test]
fn filters_that_leave_nothing_give_empty_files_but_no_picture() {
    let scratch = office_with_cut_stacks().saved();
    assert_eq!(folded(&scratch, "-i none"), [""; 0]);
    assert_eq!(sum(&json(&scratch, "-i none")["profiles"][0]["columns"]), 0);
    scratch.sh("opreport -i none --format=pprof -o a; opreport -i none --format=html -o b");
    let error = refusal(&scratch, "opreport -i none --format=flamegraph");
    assert_holds(&error, &["no samples to draw"]);
}
