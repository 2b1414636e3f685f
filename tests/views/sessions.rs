//! The sessions that several formats are tried on, and ways to read those back.

use profile::{CallArc, Context, StackId};
use serde_json::Value;
use test_support::Scratch;

use crate::fixture::Recording;

pub const ODD_NAMES: [&str; 7] = [
    "</script><b>",
    "<!--<script>",
    "a;b&c\"'",
    "two\nlines\x1b[2J",
    "# stub 12",
    "looks_[k]",
    "\u{ffff}é",
];

/// `main` calls a function with each of the odd names, the first with the most samples.
pub fn odd_names() -> Recording {
    let mut recording = Recording::new();
    let app = recording.image("<i>app;");
    let main = recording.frame(app, "main");
    for (name, count) in ODD_NAMES.into_iter().zip((1..=7).rev()) {
        let frame = recording.frame(app, name);
        recording.add_frames(app, &[main, frame], count);
    }
    recording
}

/// Functions with names that are too long for a table.
pub fn long_names() -> Recording {
    let names = [
        "std::map<std::pair<int, long>, char>::operator[](std::pair<int, long> const&)",
        "bool ns::operator<<(ns::Stream<ns::Wide>&, void (*)(int)) const",
        "<alloc::vec::Vec<u8> as core::ops::drop::Drop>::drop",
        "</script><b>and a tail that makes this name a long one",
    ];
    let mut recording = Recording::new();
    let app = recording.image("app");
    for name in names {
        let frame = recording.frame(app, name);
        recording.add_frames(app, &[frame], 1);
    }
    recording
}

/// What OProfile stores of `main` calling `work`: flat samples, and an arc.
pub fn only_arcs() -> Recording {
    let mut recording = Recording::new();
    recording.add("old", "work", 90).add("old", "main", 10);
    let app = recording.image("old");
    let arc = CallArc {
        context: Context::new(recording.profile.add_event(recording.event.clone()), app),
        caller: recording.frame(app, "main"),
        callee: recording.frame(app, "work"),
    };
    recording.profile.add_loose_arc(arc, 90);
    recording
}

/// The office, with 100 more samples whose stacks lack their outer frames.
pub fn office_with_cut_stacks() -> Recording {
    let mut recording = Recording::office();
    recording.base = StackId::CUT;
    recording.add("editor", "draw libz.so:pack", 100);
    recording
}

/// The office, and 30 page faults in two threads of the editor.
pub fn two_events() -> Recording {
    let mut recording = Recording::office();
    (recording.event.name, recording.event.count) = ("PAGE_FAULTS".into(), 7);
    recording.event.unit = profile::Unit::Events;
    for (tid, stack, count) in [(5, "main load", 20), (6, "main draw", 10)] {
        recording.task = Some((5, tid));
        recording.add("editor", stack, count);
    }
    recording
}

/// A recursion `depth` deep, with a sample at each level from `first` on.
pub fn recursion(first: usize, depth: usize) -> Recording {
    let mut recording = Recording::new();
    let app = recording.image("deep");
    let frame = recording.frame(app, "recurse");
    for level in 1..=depth {
        recording.add_frames(app, &[frame], u64::from(level >= first));
        recording.base = recording.profile.stacks.push(recording.base, frame);
    }
    recording
}

/// Two builds, the later sampled a tenth as often. `slow` went from 60 to 20 ms, `steady` took
/// 30 ms both times, and 10 ms in `gone` became 50 in `new`.
pub fn before_and_after() -> Scratch {
    let mut before = Recording::new();
    before
        .add("app", "main slow", 600)
        .add("app", "main steady", 300)
        .add("app", "main gone", 100);
    let scratch = before.saved();
    let mut after = Recording::new();
    (after.build, after.event.count) = (2, 1_000_000);
    after
        .add("app", "main new", 50)
        .add("app", "main steady", 30)
        .add("app", "main slow", 20);
    after.save(&scratch);
    scratch
}

#[track_caller]
pub fn json(scratch: &Scratch, arguments: &str) -> Value {
    let ran = scratch.sh(&format!("opreport --format=json {arguments}"));
    serde_json::from_str(&ran.stdout).unwrap()
}

/// The data that a page holds.
#[track_caller]
pub fn page_data(scratch: &Scratch, arguments: &str) -> Value {
    let page = scratch
        .sh(&format!("opreport --format=html {arguments}"))
        .stdout;
    let (_, data) = page.split_once("application/json\">").unwrap();
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

#[track_caller]
pub fn folded(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let ran = scratch.sh(&format!("opreport --format=folded {arguments}"));
    ran.stdout.lines().map(str::to_owned).collect()
}

/// What pointing at each box of a flame graph shows, still escaped, in ascending order.
#[track_caller]
pub fn flame_titles(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let ran = scratch.sh(&format!("opreport --format=flamegraph {arguments}"));
    let titles = ran.stdout.split("<g><title>").skip(1);
    let mut titles: Vec<_> = titles
        .map(|rest| rest.split_once("</title>").unwrap().0.to_owned())
        .collect();
    titles.sort();
    titles
}

/// What `go tool pprof ARGUMENTS` prints of the pprof file, with one space between words.
#[track_caller]
pub fn go_pprof(scratch: &Scratch, report_arguments: &str, arguments: &str) -> String {
    let script = format!(
        "opreport --format=pprof -o out.pb.gz {report_arguments}
         GOCACHE=${{GOCACHE:-{cache}/go}} go tool pprof {arguments} out.pb.gz",
        cache = env!("CARGO_TARGET_TMPDIR"),
    );
    crate::fixture::rows(scratch, &script).join("\n")
}
