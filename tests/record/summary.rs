//! `ocount --summary`, `--repeat`, `--duration` and `--format=json`.

use serde_json::Value;
use test_support::need_programs;

use super::*;

fn counted(scratch: &Scratch, words: &str) -> Value {
    scratch.sh(&format!("ocount --format=json -f counts {words}"));
    serde_json::from_str(&scratch.read("counts")).unwrap()
}

/// The `key` of the item called `name` in `list`.
fn field(list: &Value, name: &str, key: &str) -> f64 {
    let item = list
        .as_array()
        .unwrap()
        .iter()
        .find(|item| item["name"] == name);
    item.and_then(|item| item[key].as_f64()).expect(name)
}

#[test]
fn the_summary_agrees_with_the_programs_own_time_and_with_perf() {
    if !need_perf_events() || !need_programs(&["perf"]) {
        return;
    }
    let scratch = with("spin", "");
    let counts = counted(&scratch, "--summary ./spin 300");
    let figure = |name| field(&counts["summary"], name, "value");
    assert_near(figure("user_seconds") + figure("system_seconds"), 0.3, 0.2);
    assert!(figure("user_seconds") > figure("system_seconds"));
    assert_near(figure("cpus_used") * figure("elapsed_seconds"), 0.3, 0.2);

    let perf = scratch.sh("perf stat -x, -e page-faults ./spin 300").stderr;
    let faults = perf.split(',').next().unwrap().trim().parse().unwrap();
    assert_near(
        field(&counts["events"], "PAGE_FAULTS", "count"),
        faults,
        0.2,
    );

    let ran = scratch.sh("ocount --summary ./spin 20");
    let has_ratio = ran.stdout.contains("Instructions per cycle");
    assert_ne!(has_ratio, ran.stderr.contains(" instructions"), "{ran:?}");
    assert!(ran.stdout.contains("CPUs used") && !ran.stdout.contains("TIMER:"));
}

#[test]
fn repeats_give_the_mean_and_the_spread() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.write("job", "echo >>runs; exec ./spin $(($(wc -l <runs) * 100))");
    let counts = counted(&scratch, "-e TIMER --repeat=3 sh job");
    assert_near(field(&counts["events"], "TIMER", "count"), 200e6, 0.2);
    assert_near(field(&counts["events"], "TIMER", "deviation"), 100e6, 0.25);
    assert_has(
        &scratch.sh("ocount -e TIMER --repeat=2 true").stdout,
        "means of 2 runs",
    );
}

#[test]
fn a_duration_ends_the_counting_and_json_stands_alone_on_stdout() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let target = scratch.start("./spin 600000");
    let words = format!("-e TIMER -t -p {}", target.0.id());
    let ran = scratch.sh(&format!("ocount --duration=0.3 --format=json {words}"));
    let counts: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(counts["elapsed_seconds"].as_f64().unwrap() >= 0.3);
    assert_eq!(counts["events"][0]["tid"], target.0.id());
    assert_eq!(
        counted(&scratch, "-e TIMER --duration=0.1 sleep 600")["runs"],
        1
    );
}

#[test]
fn an_event_that_cannot_join_its_group_is_counted_alone_and_its_ratio_marked() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("cc -shared -fPIC -o tied.so \"$WORKLOADS/tied_counters.c\" -ldl");
    let ocount = |words: &str| {
        scratch.sh(&format!(
            "LD_PRELOAD=$PWD/tied.so ocount --summary -f counts {words}"
        ))
    };
    let spinner = scratch.start("./spin 600000");
    let pid = spinner.0.id();
    let mut targets = vec![
        "./spin 50".to_owned(),
        "--repeat=2 ./spin 50".to_owned(),
        format!("--duration=0.5 -p {pid}"),
        format!("--duration=0.5 -t -r {pid}"),
    ];
    if test_support::need("root", is_root()) {
        let cpu = host::online_cpus().unwrap()[0];
        targets.extend([
            "-s ./spin 50".to_owned(),
            format!("--duration=0.2 -c -C {cpu}"),
        ]);
    }
    let service = super::cgroups::Service::filtered(&scratch);
    if let Some(service) = &service {
        let job = "sh -c 'sh join . $$; exec ./spin 50'";
        targets.push(format!("--cgroup {} {job}", service.unit));
    }
    for target in targets {
        let told = ocount(&format!("--format=json {target}")).stderr;
        assert_eq!(
            told.matches("is counted apart").count(),
            1,
            "{target}: {told}"
        );
        let counts: Value = serde_json::from_str(&scratch.read("counts")).unwrap();
        // Each of the fake events counts the same time.
        assert_near(
            field(&counts["summary"], "branch_miss_percent", "value"),
            100.0,
            0.2,
        );
        let figures = counts["summary"].as_array().unwrap().iter();
        let marked = figures.filter(|figure| figure["counted_apart"].as_bool().unwrap());
        let marked = Vec::from_iter(marked.map(|figure| &figure["name"]));
        assert_eq!(marked, ["branch_miss_percent"], "{target}");
    }
    for (flag, start, mark) in [
        ("", "\tBranches missed", "% (counted apart)"),
        ("-b", "branch_miss_percent,", ",counted_apart"),
    ] {
        ocount(&format!("{flag} ./spin 50"));
        let text = scratch.read("counts");
        let marked = Vec::from_iter(text.lines().filter(|line| line.ends_with(mark)));
        assert!(
            matches!(marked[..], [line] if line.starts_with(start)),
            "{text}"
        );
    }
}
