//! `--by` and the words for times and labels, in each export.

use serde_json::json;
use test_support::need_programs;

use crate::fixture::assert_holds;
use crate::service::{ODD_NAME, many_threads, odd_labels, service, waiting};
use crate::sessions::{flame_titles, folded, go_pprof, json};

#[test]
fn the_group_is_the_outermost_frame() {
    let scratch = service().saved();
    assert_eq!(
        folded(&scratch, "--by=thread cgroup:/web"),
        [
            "thread:worker-1;web;main;serve 3000",
            "thread:worker-1;web;main;serve;parse 3000",
            "thread:janitor;web;main;sweep 40",
        ]
    );
    assert_eq!(
        folded(
            &scratch,
            "--by=time thread:worker-1 time:9.98..10.02 --merge=lib"
        ),
        ["time:9.980;main;serve;parse 6", "time:10.000;main;serve 6"]
    );
    assert_eq!(
        folded(
            &scratch,
            "--by=cgroup { thread:worker-2 } { thread:janitor }"
        ),
        [
            "cgroup:/webmail;web;main;serve;pack 40 0",
            "cgroup:/web;web;main;sweep 0 40"
        ]
    );
    assert_eq!(
        folded(&many_threads().saved(), "--by=tid tid:1003,1104 -i work"),
        [
            "tid:1104;second;main;work 105",
            "tid:1003;first;main;work 4"
        ]
    );
}

#[test]
fn a_flame_graph_has_few_intervals_in_the_order_of_time() {
    let scratch = service().saved();
    let svg = scratch
        .sh("opreport --format=flamegraph --by=time time:1..")
        .stdout;
    assert_holds(&svg, &["Time: 1.000..20.000 s"]);
    let boxes = svg.split("<g><title>time:").skip(1).map(|rest| {
        let after = |mark| rest.split_once(mark).unwrap().1;
        let left: u64 = after("fg:x=\"").split('"').next().unwrap().parse().unwrap();
        (
            left,
            rest.split(' ').next().unwrap().parse::<f64>().unwrap(),
        )
    });
    let mut boxes = Vec::from_iter(boxes);
    boxes.sort_by_key(|&(left, _)| left);
    assert_eq!(boxes.len(), 48);
    assert!(boxes.is_sorted_by(|a, b| a.1 < b.1), "{boxes:?}");

    let titles = flame_titles(&many_threads().saved(), "--by=tid tid:1007").join("\n");
    assert_holds(&titles, &["tid:1007 (pool-7) (9 samples"]);
}

#[test]
fn json_gains_only_new_keys() {
    let scratch = many_threads().saved();
    let words = "tid:1002,1003 time:0.02..";
    let mut divided = json(&scratch, &format!("--inclusive --by=tid {words}"));
    let by = divided["profiles"][0].as_object_mut().unwrap().remove("by");
    assert_eq!(divided, json(&scratch, &format!("--inclusive {words}")));
    let time = &divided["profiles"][0]["time"];
    assert_eq!((&time["from"], &time["to"]), (&json!(0.02), &json!(0.04)));

    let by = by.unwrap();
    let group = &by["groups"][0];
    assert_eq!(by["key"], "tid");
    assert_eq!(
        json!([
            group["value"],
            group["tgid"],
            group["name"],
            group["events"]
        ]),
        json!(["1003", 1000, "pool-3", [{ "total": 4, "stacks": [3], "samples": [4] }]])
    );
    let main = &group["symbols"][1];
    assert_eq!(
        json!([main["name"], main["samples"], main["inclusive"]]),
        json!(["main", [0], [4]])
    );

    let plain = json(&scratch, "tid:1002");
    assert!(
        ["by", "time", "only"]
            .iter()
            .all(|key| plain["profiles"][0].get(key).is_none())
    );
}

#[test]
fn json_has_each_slice_with_samples_and_the_unit_of_the_wall_clock() {
    let document = json(&service().saved(), "--by=time -i sweep");
    let groups = document["profiles"][0]["by"]["groups"].as_array().unwrap();
    assert_eq!(
        json!([groups.len(), groups[0]["from"], groups[7]["to"]]),
        json!([8, 12.32, 12.48])
    );
    assert!(
        groups
            .iter()
            .all(|group| group["symbols"][0]["samples"] == json!([5]))
    );
    let document = json(&waiting().saved(), "");
    assert_eq!(document["profiles"][0]["events"][0]["unit"], "nanoseconds");
}

#[test]
fn pprof_gains_labels_and_has_the_time_that_is_covered() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = waiting().saved();
    assert!(!go_pprof(&scratch, "", "-tags").contains("state"));
    let tags = go_pprof(&scratch, "--by=state thread:worker", "-tags");
    assert_holds(
        &tags,
        &["state: Total 2", "(60.00%): blocked", "(10.00%): ready"],
    );
    let top = go_pprof(&scratch, "time:0.5..1", "-top");
    assert_holds(
        &top,
        &["Type: wall", "Duration: 500ms, Total samples = 1000ms"],
    );
    let tags = go_pprof(&many_threads().saved(), "--by=tid tid:1007", "-tags");
    assert_holds(&tags, &["pool-7", "1007"]);
}

#[test]
fn names_stay_text() {
    let scratch = odd_labels().saved();
    assert_eq!(
        folded(&scratch, "--by=thread"),
        [r#"thread:<a&"\u{1b}[2J:\n_12;app;main;work 7"#]
    );
    let by = &json(&scratch, "--by=cgroup")["profiles"][0]["by"];
    assert_eq!(by["groups"][0]["value"], ODD_NAME);
    let titles = flame_titles(&scratch, "--by=thread 'thread:<*'").join("\n");
    assert_holds(
        &titles,
        &["thread:&lt;a&amp;", r"\u{1b}[2J;\n 12 (7 samples"],
    );
    let page = scratch
        .sh("opreport --format=html --by=tid 'thread:<a*'")
        .stdout;
    assert!(!page.contains("<a&") && !page.contains("<a*") && !page.contains('\x1b'));
}
