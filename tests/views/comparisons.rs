//! Before and after, across a rebuild and a change of the sampling count.

use profile::{Identity, Image, ImageKind};

use test_support::need_perf_events;

use crate::fixture::{Recording, assert_holds, refusal};
use crate::sessions::*;

pub const BOTH: &str = "{ session:previous } { }";

#[test]
fn the_earlier_counts_are_scaled_to_the_later_total() {
    let scratch = before_and_after();
    let lines = [
        "app;main;gone 10 0",
        "app;main;new 0 50",
        "app;main;slow 60 20",
        "app;main;steady 30 30",
    ];
    assert_eq!(folded(&scratch, BOTH), lines);
    assert_eq!(
        folded(&scratch, &format!("--threshold=5 {BOTH}")),
        lines[..3]
    );
    let titles = [
        "new (50 samples, 50.00%; +50.00%)",
        "slow (20 samples, 20.00%; -40.00%)",
        "steady (30 samples, 30.00%; 0.00%)",
    ];
    assert_eq!(flame_titles(&scratch, BOTH)[3..], titles);
}

#[test]
fn two_real_runs_of_the_same_work_differ_little_at_other_counts() {
    if !need_perf_events() {
        return;
    }
    let scratch = test_support::Scratch::default();
    scratch.sh(
        "cc -O1 -pthread -o spin $WORKLOADS/spin.c; operf -g -e TIMER:2000000 ./spin 600
                cc -O0 -pthread -o spin $WORKLOADS/spin.c; operf -g -e TIMER:500000 ./spin 600",
    );
    let lines = folded(&scratch, BOTH);
    let sums = |part: &str| {
        [1, 0].map(|from_end| {
            let count = |line: &String| line.rsplit(' ').nth(from_end).unwrap().parse::<f64>();
            let lines = lines.iter().filter(|line| line.contains(part));
            lines.map(|line| count(line).unwrap()).sum::<f64>()
        })
    };
    let [total_before, total] = sums("");
    assert_eq!(total_before, total);
    for count in sums(";outer;half") {
        assert!((0.35..0.65).contains(&(count / total)), "{lines:#?}");
    }
}

#[test]
fn json_keeps_each_side_as_it_was_counted() {
    let document = json(&before_and_after(), BOTH);
    let [before, after] = [0, 1].map(|side| &document["profiles"][side]);
    assert_eq!(
        [before, after].map(|p| &p["columns"][0]["total"]),
        [1000, 100]
    );
    let slow = [&before["symbols"][0], &after["symbols"][2]];
    assert_eq!(slow.map(|row| &row["name"]), ["slow"; 2]);
    assert_eq!(slow[0]["frame"], slow[1]["frame"]);
}

#[test]
fn compiled_code_and_threads_pair_up_across_runs() {
    let scratch = test_support::Scratch::default();
    for (tgid, hot) in [(10, 3), (20, 1)] {
        let mut recording = Recording::new();
        let (path, kind) = (format!("/{tgid}.jo"), ImageKind::Jit { tgid });
        let code = (recording.profile).add_image(Image::new(path, kind, Identity::Unavailable));
        let app = recording.image("java");
        for (tid, method, count) in [(tgid, "hot", hot), (tgid + 1, "warm", 4 - hot)] {
            recording.task = Some((tgid, tid));
            let frame = recording.frame(code, method);
            recording.add_frames(app, &[frame], count);
        }
        recording.save(&scratch);
    }
    assert_eq!(folded(&scratch, BOTH), ["java;hot 3 1", "java;warm 1 3"]);
}

#[test]
fn what_cannot_be_compared_is_refused() {
    let scratch = before_and_after();
    let error = refusal(&scratch, &format!("opreport --format=pprof {BOTH}"));
    assert_holds(&error, &["-diff_base"]);
    let mut faults = Recording::new();
    faults.event.name = "PAGE_FAULTS".into();
    faults.add("app", "main", 1).save(&scratch);
    let error = refusal(&scratch, &format!("opreport --format=html {BOTH}"));
    assert_holds(
        &error,
        &["cannot compare TIMER:1000000 with PAGE_FAULTS:100000"],
    );
}
