//! Sessions with traced calls beside their samples.

use profile::{Event, Latency, Unit};
use proptest::collection::vec;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use test_support::Scratch;

use crate::fixture::{Program, Recording, assert_holds, refusal, rows};

const US: u64 = 1000;
const MS: u64 = 1_000_000;

/// Runs `add` with `CALLS` or `CALL_TIME` in place of the recording's event.
fn with_event(recording: &mut Recording, unit: Unit, add: impl FnOnce(&mut Recording)) {
    let (name, count) = match unit {
        Unit::Calls => ("CALLS", 1),
        _ => ("CALL_TIME", US),
    };
    let event = Event {
        name: name.into(),
        count,
        unit,
        ..recording.event.clone()
    };
    let sampled = std::mem::replace(&mut recording.event, event);
    add(recording);
    recording.event = sampled;
}

/// Adds calls that each took `each` nanoseconds, with the stamp that was set last.
fn add_calls(recording: &mut Recording, stack: &str, calls: u64, each: u64) {
    let (_, labels) = recording.stamp.as_mut().unwrap();
    *labels = (labels.clone()).with(profile::LabelKey::Latency, Latency::of(each).to_string());
    with_event(recording, Unit::Calls, |r| _ = r.add("db", stack, calls));
    with_event(recording, Unit::CallTime, |r| {
        _ = r.add("db", stack, calls * each / US)
    });
}

pub fn database() -> Recording {
    let mut db = Recording::new();
    db.stamped(0, "thread=main|pid=7")
        .add("db", "main plan", 30)
        .add("db", "main commit", 10);
    let sync = "thread=main|pid=7|call=fsync|file=/data/wal";
    add_calls(db.stamped(0, sync), "main commit sync", 98, 2 * MS);
    add_calls(db.stamped(100, sync), "main checkpoint sync", 1, 61 * MS);
    add_calls(db.stamped(200, sync), "main checkpoint sync", 1, 69 * MS);
    let read = "thread=main|pid=7|call=read|file=TCP 10.0.0.1:5432";
    add_calls(db.stamped(0, read), "main get", 900, 10 * US);
    add_calls(
        db.stamped(0, &format!("{read}|error=EAGAIN")),
        "main get",
        100,
        US,
    );
    db.stamped(980, "thread=main|pid=7|call=exit_group");
    with_event(&mut db, Unit::Calls, |r| _ = r.add("db", "main leave", 1));
    db
}

fn json_groups(scratch: &Scratch, words: &str) -> Vec<Value> {
    let json = scratch.sh(&format!("opreport --format=json --by=call {words}"));
    let json: Value = serde_json::from_str(&json.stdout).unwrap();
    json["profiles"][0]["by"]["groups"]
        .as_array()
        .unwrap()
        .clone()
}

#[test]
fn calls_and_files_have_their_numbers_and_their_times() {
    let scratch = database().saved();
    let by_call = rows(&scratch, "opreport --by=call | tail -4");
    let expected = [
        "calls errors total % median p99 longest call",
        "100 0 326ms 97.2844 2.00ms 65.0ms 69.0ms fsync",
        "1000 100 9.10ms 2.7156 10.0us 10.0us 10.0us read",
        "1 0 - 0 - - - exit_group",
    ];
    assert_eq!(by_call, expected);
    for (words, expected) in [
        (
            "--by=file -t 95",
            "100 0 326ms 97.2844 2.00ms 65.0ms 69.0ms /data/wal",
        ),
        (
            "--by=file file:/data time:0.05..",
            "2 0 130ms 100.000 65.0ms 65.0ms 69.0ms /data/wal",
        ),
        (
            "--by=error",
            "100 100 100us 100.000 1.00us 1.00us 1.00us EAGAIN",
        ),
        (
            "--by=pid call:read",
            "1000 100 9.10ms 100.000 10.0us 10.0us 10.0us 7 db",
        ),
        (
            "--by=call -a -i get error-exclude:EAGAIN",
            "900 0 9.00ms 100.000 100.000 10.0us 10.0us 10.0us read",
        ),
        (
            "--by=call --inline --stack-ends=commit,sync",
            "98 0 196ms 100.000 2.00ms 2.00ms 2.00ms fsync",
        ),
        ("--by=call event:CALLS call:read", "1000 100.000 read"),
    ] {
        assert_eq!(rows(&scratch, &format!("opreport -n {words}")), [expected]);
    }
    let groups = json_groups(&scratch, "call:exit_group,fsync");
    let untimed = json!({ "count": 1, "errors": 0, "total_ns": null, "median_ns": null, "p99_ns": null, "longest_ns": null });
    assert_eq!(
        (&groups[0]["calls"]["total_ns"], &groups[1]["calls"]),
        (&json!(326 * MS), &untimed)
    );
}

#[test]
fn percentiles_of_random_calls_lie_in_the_buckets_of_the_true_ones() {
    let start_and_exponent = (0..1000_u64, 1.0..5.0_f64);
    let functions = vec(vec(start_and_exponent, 1..300), 20);
    let functions = functions
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current();
    let mut recording = Recording::new();
    let truths = Vec::from_iter(functions.iter().enumerate().map(|(number, calls)| {
        let mut durations = Vec::from_iter(calls.iter().map(|&(start, exponent)| {
            let duration = US * 10_f64.powf(exponent) as u64;
            add_calls(
                recording.stamped(start, &format!("call=f{number}")),
                "f",
                1,
                duration,
            );
            duration
        }));
        durations.sort_unstable();
        [50, 99, 100].map(|percent| durations[(durations.len() * percent).div_ceil(100) - 1])
    }));
    let groups = json_groups(&recording.saved(), "");
    assert_eq!(groups.len(), truths.len());
    for group in groups {
        let truth = truths[group["value"].as_str().unwrap()[1..]
            .parse::<usize>()
            .unwrap()];
        let told =
            ["median_ns", "p99_ns", "longest_ns"].map(|key| group["calls"][key].as_u64().unwrap());
        assert_eq!(told.map(Latency::of), truth.map(Latency::of), "{group}");
    }
}

#[test]
fn latencies_are_a_histogram_in_their_own_order() {
    let scratch = database().saved();
    let expected = [
        "calls % cum. % errors total latency",
        "100 9.0909 9.0909 100 100us 1us..1.2us ###",
        "...",
        "900 81.8182 90.9091 0 9.00ms 10us..12us ####################",
        "...",
        "98 8.9091 99.8182 0 196ms 2ms..2.5ms ###",
        "...",
        "2 0.1818 100.000 0 130ms 60ms..70ms #",
    ];
    assert_eq!(rows(&scratch, "opreport --by=latency | tail -8"), expected);
    let boxes = "opreport --format=flamegraph --by=latency -o g.svg; ! grep -q '[[:cntrl:]]' g.svg
        grep -o '<title>latency:[^/]*/title><rect x=\"[0-9.]*' g.svg | sort -t'\"' -k2g | cut -d' ' -f1";
    let expected = ["1us..1.2us", "10us..12us", "2ms..2.5ms", "60ms..70ms"];
    assert_eq!(
        rows(&scratch, boxes),
        expected.map(|bucket| format!("<title>latency:{bucket}"))
    );
}

#[test]
fn a_range_of_latencies_leaves_the_stacks_of_those_calls() {
    let scratch = database().saved();
    for (words, expected) in [
        ("latency:5ms..", &["db;main;checkpoint;sync 130000"][..]),
        (
            "latency:2ms..2.5ms,..5us event:CALLS",
            &["db;main;commit;sync 98", "db;main;get 100"],
        ),
        ("latency-exclude:..1s event:CALLS", &["db;main;leave 1"]),
    ] {
        assert_eq!(
            rows(&scratch, &format!("opreport --format=folded {words}")),
            expected
        );
    }
    assert_holds(
        &refusal(&scratch, "opreport latency:5.."),
        &["\"5\" is not a number with ns", "latency:5ms.."],
    );
    assert_holds(
        &refusal(&scratch, "opreport latency:1s.."),
        &["no sample matches latency:1s.."],
    );
}

#[test]
fn samples_come_first_and_are_alone_where_one_event_fits() {
    let scratch = database().saved();
    let flat = rows(&scratch, "opreport -ln");
    assert_eq!(flat[0], "30 75.0000 0 0 0 0 plan");
    assert!(
        flat.contains(&"0 0 100 9.0827 326000 97.2844 sync".to_owned()),
        "{flat:?}"
    );
    let folded = scratch.sh("opreport --format=folded");
    assert_eq!(folded.stdout, "db;main;commit 10\ndb;main;plan 30\n");
    assert_holds(
        &folded.stderr,
        &["room only for TIMER", "event:CALLS or event:CALL_TIME"],
    );
    scratch.sh(
        "for flags in '' -c -d -X '-X -c' --inclusive --by=time '-l --by=file' '-l { session:current } { }' \
             --format={json,pprof,html,flamegraph}; do opreport $flags > out; [ -s out ]; done",
    );

    let mut threads = Recording::new();
    for tid in [1, 2] {
        threads.task = Some((1, tid));
        threads.stamped(0, "pid=1").add("db", "plan", tid.into());
        add_calls(threads.stamped(0, "pid=1|call=read"), "get", 5, US);
    }
    let scratch = threads.saved();
    assert_eq!(rows(&scratch, "opreport -ln"), ["1 100.000 2 100.000 plan"]);
    assert_eq!(
        rows(&scratch, "opreport -ln call:read"),
        ["5 100.000 5 100.000 get"]
    );
}

#[test]
fn opannotate_and_opgprof_take_a_traced_session() {
    let scratch = Scratch::default();
    let program = Program::layers(&scratch);
    let mut recording = program.recording();
    let image = program.image(&mut recording);
    let leaf = [program.line(image, "hot")];
    with_event(&mut recording, Unit::Calls, |r| {
        _ = r.add_frames(image, &leaf, 4)
    });
    recording.save(&scratch);
    assert_holds(
        &scratch.sh("opannotate -s").stdout,
        &["600 60.0000     4 100.000 "],
    );
    scratch.sh("opgprof -o all; opgprof -o timer event:TIMER; cmp all timer");
}

#[test]
fn changes_compare_the_samples_or_the_time_of_the_chosen_calls() {
    let scratch = Scratch::default();
    let mut before = database();
    before.profile.books.received = 40;
    before.save(&scratch);
    let mut after = database();
    after.profile.books.received = 440;
    after
        .stamped(0, "thread=main|pid=8")
        .add("db", "main plan", 400);
    add_calls(
        after.stamped(0, "thread=main|pid=8|call=fsync"),
        "main commit sync",
        200,
        2 * MS,
    );
    after.save(&scratch);
    let changes = |words| {
        rows(
            &scratch,
            &format!("opreport --changes {words} {{ session:previous }} {{ }}"),
        )
        .join("\n")
    };
    assert_holds(
        &changes("--by=pid"),
        &["TIMER in ms", "4.0 44.0 +40.0 (+1000.0%)", "slower pid:db"],
    );
    assert_holds(
        &changes("--by=call"),
        &["CALL_TIME in ms", "326.0 726.0", "slower call:fsync"],
    );
}
