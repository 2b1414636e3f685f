//! `operf --repeat`, and `opreport --changes` on what it records.

mod input;

use serde_json::Value;

use super::*;

const SIDES: &str = "{ session:previous } { }";

#[test]
fn repeated_runs_of_two_builds_give_amounts_verdicts_and_a_status() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("mkdir base head; cp spin base; cp spin head
                operf -g -e TIMER:500000 --repeat=4 base/spin 60
                operf -g -e TIMER:500000 --repeat=4 head/spin 180");
    assert_eq!(current(&scratch).runs.len(), 4);

    let json = scratch
        .sh(&format!("opreport --changes --format=json {SIDES}"))
        .stdout;
    let changes = &serde_json::from_str::<Value>(&json).unwrap()["changes"];
    let (total, first) = (&changes["total"], &changes["functions"][0]);
    assert_near(total["before"].as_f64().unwrap(), 60e6, 0.25);
    assert_near(first["after"].as_f64().unwrap(), 90e6, 0.25);
    assert_eq!([&first["name"], &first["verdict"]], ["half", "slower"]);
    assert!(first["image"].as_str().unwrap().ends_with("head/spin"));

    for (words, status, shown) in [
        ("--fail-above=5", 3, "4 runs before, 4 runs after"),
        ("--fail-above=900% --inclusive", 0, "callees included"),
        ("--by=thread", 0, "thread:spin"),
        ("--by=time", 0, "time:0.000"),
        ("thread:spin", 0, "Only the samples of thread:spin"),
    ] {
        let ran = scratch.try_sh(&format!("opreport --changes {words} {SIDES}"));
        assert_eq!(ran.status, Some(status), "{ran:?}");
        assert_has(&ran.stdout, shown);
    }
    // The gate holds if nobody reads the table.
    let closed = format!("opreport --changes --fail-above=5 {SIDES} > >(exit)");
    assert_eq!(scratch.try_sh(&closed).status, Some(3));
    if test_support::need_programs(&["script"]) {
        let shares = scratch.sh(&format!("script -qec 'opreport -l {SIDES}' /dev/null"));
        assert_has(&shares.stdout, "opreport --changes compares amounts");
    }
}

#[test]
fn each_run_gets_the_same_input_and_limits() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("input", "line\n");
    for tool in ["operf", "ocount -f counts"] {
        let script = format!("ulimit -Sn 777; {tool} --repeat=2 sh -c 'cat; ulimit -Sn' <input");
        assert_eq!(scratch.sh(&script).stdout, "line\n777\nline\n777\n");
    }
}

#[test]
fn a_run_that_fails_ends_the_series_and_gets_no_verdict() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.write("job", "./spin 20; [ ! -e ran ] || exit 7; touch ran");
    scratch.sh("operf --repeat=2 ./spin 20");
    for (tool, status) in [("operf", 1), ("ocount --exit-status", 7)] {
        let ran = scratch.try_sh(&format!("rm -f ran; {tool} --repeat=5 sh job"));
        assert_eq!(ran.status, Some(status), "{ran:?}");
        assert_has(
            &ran.stderr,
            "run 2 of 5, whose command exited with status 7",
        );
        assert!(!ran.stdout.contains("Event counts"));
    }
    for (words, cause) in [
        (SIDES, "run 2 of the second profile"),
        ("", "needs two profiles"),
        ("{ session:previous } { session:none }", "No sample"),
        ("--format=html { } { }", "text or with --format=json"),
    ] {
        let ran = scratch.try_sh(&format!("opreport --changes --fail-above=5 {words}"));
        assert_eq!((ran.status, &*ran.stdout), (Some(1), ""), "{ran:?}");
        assert_has(&ran.stderr, cause);
    }
    assert_has(
        &scratch.try_sh("operf -s --repeat=2").stderr,
        "needs a command",
    );
}
