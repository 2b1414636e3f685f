//! The labels of processes and waits, and the words that leave values out.

use profile::{LabelKey, Slice, Unit};
use test_support::{Scratch, need_programs};

use crate::fixture::{Recording, assert_holds, refusal, rows};

/// 2026-01-31 12:00 UTC, in nanoseconds since 1970.
const NOON: u64 = 1_769_860_800_000_000_000;

impl Recording {
    /// Gives the next samples `labels`, such as `thread=main|wait=lock`, and the slice at `milliseconds`
    /// into a run of one second.
    pub fn stamped(&mut self, milliseconds: u64, labels: &str) -> &mut Self {
        let (started, _) = *self.run.get_or_insert((NOON, NOON + 1_000_000_000));
        let pairs = labels.split('|').map(|pair| pair.split_once('=').unwrap());
        let labels = pairs.map(|(key, value)| (LabelKey::named(key).unwrap(), value));
        self.stamp = Some((
            Slice::around(started, milliseconds * 1_000_000),
            labels.collect(),
        ));
        self
    }
}

/// A server whose processes have the ids `pid` and the next.
fn server(pid: u32) -> Recording {
    let mut server = Recording::new();
    (server.event.name, server.event.unit) = ("WALL_CLOCK".into(), Unit::WallTime);
    server.event.count = 1_000_000;
    let worker = format!("thread=worker|pid={pid}|state=blocked");
    let janitor = format!("janitor (pid {}) in rebuild", pid + 1);
    (server.stamped(0, &format!("{worker}|wait=lock|waker={janitor}"))).add(
        "web",
        "main lookup",
        600,
    );
    (server.stamped(
        0,
        &format!("{worker}|wait=disk|waker=[soft interrupt]|file=/log/a"),
    ))
    .add("web", "main log", 200);
    (server.stamped(0, &format!("thread=janitor|pid={}|state=running", pid + 1))).add(
        "cron",
        "main rebuild",
        200,
    );
    server
}

#[test]
fn waits_are_listed_and_chosen_by_kind_waker_file_and_process() {
    let scratch = server(41).saved();
    let (lookup, log, rebuild) = (
        "web;main;lookup 600",
        "web;main;log 200",
        "cron;main;rebuild 200",
    );
    for (words, expected) in [
        (
            "--by=pid",
            &["800 80.0000 0.800 41 web", "200 20.0000 0.200 42 cron"][..],
        ),
        (
            "--by=wait",
            &["600 75.0000 0.600 lock", "200 25.0000 0.200 disk"],
        ),
        (
            "--by=waker wait:lock",
            &["600 100.000 0.600 janitor (pid 42) in rebuild"],
        ),
        ("--by=file", &["200 100.000 0.200 /log/a"]),
        ("--format=folded pid:42", &[rebuild]),
        ("--format=folded file:/log", &[log]),
        ("--format=folded waker:janitor", &[lookup]),
        ("--format=folded waker:42", &[lookup]),
        ("--format=folded 'waker:[soft interrupt]'", &[log]),
        ("--format=folded wait-exclude:lock", &[rebuild, log]),
        (
            "--format=folded wait:all waker-exclude:rebuild thread-exclude:nobody",
            &[log],
        ),
        (
            "--format=folded --by=wait pid:41 wait-exclude:disk",
            &["wait:lock;web;main;lookup 600"],
        ),
    ] {
        assert_eq!(
            rows(&scratch, &format!("opreport -n {words}")),
            expected,
            "{words}"
        );
    }
    let header = scratch.sh("opreport --by=wait").stdout;
    assert_holds(
        &header,
        &["Only the samples whose wait is recorded", "time: 0.800 s"],
    );
    assert_holds(
        &refusal(&scratch, "opreport --by=wait state:running"),
        &["samples that have no wait"],
    );
}

#[test]
fn ids_are_left_out_too() {
    let mut recording = Recording::new();
    for tid in [1, 2, 3] {
        recording.task = Some((1, tid));
        recording.add("app", &format!("f{tid}"), 1);
    }
    let listed = rows(
        &recording.saved(),
        "opreport -ln tid:1,2 tid-exclude:1 cpu-exclude:0",
    );
    assert_eq!(listed, ["1 100.000 f2"]);
}

#[test]
fn a_label_that_was_not_recorded_says_how_to_record_it() {
    let scratch = Recording::new()
        .stamped(0, "thread=main")
        .add("app", "main", 1)
        .saved();
    for (words, cure) in [
        ("--by=pid", "this release's operf"),
        ("wait:lock", "--wall-clock"),
        ("--by=waker", "--wall-clock as root"),
        ("--by=call", "--trace"),
        ("file-exclude:/a", "--trace"),
        ("latency:5ms..", "--trace"),
        ("--by=error", "--trace"),
    ] {
        assert_holds(
            &refusal(&scratch, &format!("opreport {words}")),
            &[words, cure],
        );
    }
    // One session without waits does not hide those of another.
    server(41).save(&scratch);
    let both = rows(&scratch, "opreport -n --by=file session:previous,current");
    assert_eq!(both, ["200 100.000 0.200 /log/a"]);
}

#[test]
fn changes_pair_processes_and_wakers_whatever_their_ids() {
    let scratch = server(41).saved();
    server(900).save(&scratch);
    for (by, amounts, group) in [
        ("pid", "800.0 800.0", "pid:web"),
        ("waker", "600.0 600.0", "waker:janitor in rebuild"),
    ] {
        let lines = rows(
            &scratch,
            &format!("opreport --changes --by={by} {{ session:previous }} {{ }}"),
        );
        let is_paired = |line: &String| line.starts_with(amounts) && line.ends_with(group);
        assert!(lines.iter().any(is_paired), "{lines:#?}");
    }
}

#[test]
fn a_path_stays_text_in_every_format() {
    let scratch = Scratch::default();
    let path = "/tmp/<b>&\"a;b\x1b[2J\n 7";
    let mut recording = Recording::new();
    recording
        .stamped(0, &format!("file={path}"))
        .add("app", "main f", 3)
        .save(&scratch);
    let folded = scratch.sh("opreport --by=file --format=folded").stdout;
    assert_eq!(folded, "file:/tmp/<b>&\"a:b\\u{1b}[2J\\n_7;app;main;f 3\n");
    let json = scratch.sh("opreport --by=file --format=json").stdout;
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["profiles"][0]["by"]["groups"][0]["value"], path);
    for flags in ["", "-l", "-c", "-X", "--format=flamegraph"] {
        let printed = scratch.sh(&format!("opreport --by=file {flags}")).stdout;
        assert!(
            printed.contains("[2J") && !printed.contains('\x1b'),
            "{printed}"
        );
    }
    if need_programs(&["xmllint"]) {
        scratch.sh(
            "for f in xml flamegraph; do opreport --by=file --format=$f | xmllint --noout -; done",
        );
    }
}

#[test]
fn a_file_is_chosen_by_any_path_to_it_or_as_an_error_lists_it() {
    let scratch = Scratch::default();
    scratch.write("data/a,b", "");
    let labels = format!("call=read|file={}", scratch.path("data/a,b").display());
    Recording::new()
        .stamped(0, &labels)
        .add("app", "main", 3)
        .save(&scratch);
    for path in ["data", "./data/", r"'data/a\,b'"] {
        assert_eq!(
            rows(&scratch, &format!("opreport -ln file:{path}")),
            ["3 100.000 main"]
        );
    }
    assert_holds(
        &refusal(&scratch, "opreport file:data/a,b"),
        &[r"/data/a\,b"],
    );
    assert_holds(
        &refusal(&scratch, "opreport call:open"),
        &["has samples.\nThese have: read"],
    );
}
