//! `--changes`, on profiles whose true change is known.

use std::time::Duration;

use analysis::changes::{ChangeOptions, Changes, ChangesError, Verdict};
use analysis::{Dimension, Pairing, PairingRule};
use oprofile_render::text;
use profile::{
    Context, Function, Identity, Image, ImageKind, LabelKey, Labels, LinkAddr, Offset, Profile,
    Run, Slice, StackId, Stamp, State,
};

use crate::fixture::*;

/// A side with one run for each text.
fn side(runs: &[impl AsRef<str>]) -> Profile {
    side_started_at(1.., runs)
}

pub fn side_started_at(starts: impl IntoIterator<Item = u64>, runs: &[impl AsRef<str>]) -> Profile {
    let mut sum = Profile::default();
    for (started, text) in starts.into_iter().zip(runs) {
        let mut run = profile(text.as_ref());
        run.keep_run_apart(started);
        sum.merge(&run);
    }
    sum
}

pub fn try_compare(sides: [Profile; 2], options: ChangeOptions) -> Result<Changes, ChangesError> {
    compare_parts(sides, ["", ""], options)
}

/// Compares what the specification `words` select of each side.
fn compare_parts(
    sides: [Profile; 2],
    words: [&str; 2],
    options: ChangeOptions,
) -> Result<Changes, ChangesError> {
    let [before, after] = sides;
    let selections = [
        select(before, &query(words[0])),
        select(after, &query(words[1])),
    ];
    let codes = selections.each_ref().map(named);
    Changes::new(
        &Pairing::new(codes.each_ref(), PairingRule::ByName),
        options,
    )
}

pub fn compare(before: &[impl AsRef<str>], after: &[impl AsRef<str>]) -> Changes {
    try_compare([side(before), side(after)], ChangeOptions::default()).unwrap()
}

fn verdicts(changes: &Changes) -> Vec<(&str, &str)> {
    let estimates = changes.estimates();
    Vec::from_iter(estimates.map(|(name, estimate)| (name, estimate.verdict().name())))
}

#[test]
fn a_replaced_sort_leaves_the_other_function_unchanged() {
    let changes = compare(
        &["app main sort 900; app main load 166; app main rare 5"],
        &["app main sort 30; app main load 166; app main rare 1"],
    );
    let expected = [
        ("the total", "faster"),
        ("sort", "faster"),
        ("load", "unclear"),
    ];
    assert_eq!(verdicts(&changes), expected);
    let style = text::Style {
        titles: true,
        ..text::Style::default()
    };
    let table = printed(|out| text::changes(out, &changes, &[], &style));
    assert!(table.contains("the intervals assume 10%") && !table.contains("load  "));
    assert!(table.contains("100% of it in main > sort"), "{table}");
    assert!(table.contains("Within the noise: 1 function"), "{table}");
}

#[test]
fn a_program_that_is_twice_as_slow_fails_the_gate_with_amounts_for_one_run() {
    let before = [
        "app a 600; app b 400",
        "app a 610; app b 390",
        "app a 590; app b 410",
    ];
    let changes = compare(&before, &["app a 1200; app b 800", "app a 1210; app b 790"]);
    let total = changes.whole.total;
    assert_eq!((total.before, total.after), (1000e3, 2000e3));
    let above = |percent| Vec::from_iter(changes.above(percent).map(|(name, _)| name));
    assert_eq!(above(5.0), ["the total", "a", "b"]);
    assert_eq!(above(70.0), ["the total"]);
    assert!(above(100.0).is_empty());
}

#[test]
fn moved_images_and_cloned_functions_pair_unless_that_is_ambiguous() {
    let hashed = |hash: &str| format!("_ZN3app4work17h{}E", hash.repeat(16));
    let before = format!(
        "base/app sort.constprop.0 500; base/app {} 500",
        hashed("a")
    );
    let after = format!("head/app sort.isra.1 500; head/app {} 500", hashed("b"));
    let changes = compare(&[&before], &[&after]);
    let expected = ["the total", "sort", "app::work"].map(|name| (name, "unclear"));
    assert_eq!(verdicts(&changes), expected);

    let changes = compare(&["x/app f 500; y/app f 500"], &["z/app f 1000"]);
    assert_eq!(changes.whole.functions.len(), 3);
}

#[test]
fn the_path_leads_to_the_caller_that_changed_and_with_callees_to_the_callee() {
    let before = "app main read parse copy 100; app main write copy 900";
    let after = "app main read parse copy 700; app main write copy 910";
    for (inclusive, function) in [(false, "copy"), (true, "read")] {
        let options = ChangeOptions {
            inclusive,
            ..Default::default()
        };
        let changes = try_compare([side(&[before]), side(&[after])], options).unwrap();
        let mut functions = changes.whole.functions.iter();
        let path = functions
            .find(|f| f.name == function)
            .unwrap()
            .path
            .as_ref();
        assert_eq!(path.unwrap().functions, ["main", "read", "parse", "copy"]);
    }
}

#[test]
fn sides_that_are_not_alike_get_a_warning_or_no_verdict() {
    let changes = compare(&["app f count=100 1000"], &["app f count=1000 100"]);
    assert_eq!(changes.whole.total.change(), 0.0);
    assert!(
        changes.warnings[0]
            .evidence
            .contains("different counts (100 and 1000)")
    );

    let refusal = |after| {
        let sides = [side(&["app f 10"]), after];
        try_compare(sides, ChangeOptions::default())
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(side(&["app f event=FAULTS 10"])).contains("cannot compare TIMER"));
    assert!(refusal(side(&["app f 10; app f event=FAULTS 1"])).contains("event:"));
    let mut failed = side(&["app f 10", "app f 2"]);
    failed.runs[1].finished = false;
    assert!(refusal(failed.clone()).contains("run 2 of the second profile"));
    failed.runs[0].failure = Some("crashed".into());
    assert!(refusal(failed).contains("its command crashed"));
}

/// A wall-clock run in which `wait` has `counts` in each of so many slices, `apart` from each other.
fn waiting(slices: u64, counts: u64, apart: u64) -> Profile {
    let mut run = profile("app main wait event=WALL_CLOCK count=1000000 0");
    let sample = run.samples().next().unwrap();
    let labels = run.add_labels(
        &Labels::default()
            .with(LabelKey::Thread, "t")
            .with(LabelKey::State, State::Blocked.name()),
    );
    for slice in 0..slices {
        let slice = run.add_slice(Some(Slice::around(0, slice * apart * Slice::NARROWEST)));
        run.add_cell(
            sample.context,
            sample.stack,
            Stamp { slice, labels },
            counts,
        );
    }
    run
}

#[test]
fn one_long_wait_is_one_observation_and_many_short_ones_are_many() {
    let options = ChangeOptions {
        by: Some(Dimension::Label(LabelKey::State)),
        ..Default::default()
    };
    let verdict = |sides| {
        let changes = try_compare(sides, options).unwrap();
        assert_eq!(changes.groups[0].0, "blocked");
        changes.groups[0].1.total.verdict()
    };
    assert_eq!(
        verdict([waiting(50, 20, 1), waiting(100, 20, 1)]),
        Verdict::Unclear
    );
    assert_eq!(
        verdict([waiting(100, 5, 3), waiting(100, 10, 3)]),
        Verdict::Slower
    );
}

#[test]
fn cost_that_only_moves_passes_the_gate() {
    let before = "app main 100; app work 500; app libz.so.1:pack 400";
    for after in [
        "app main 100; app toil 500; app libz.so.1:pack 400",
        "app main 600; app libz.so.1:pack 400",
        "app main 100; app work 200; app part 300; app libz.so.1:pack 400",
        "app main 100; app work 900",
        "app main 100; app work 500; app libzng.so:squeeze 400",
        "app main 100; app a:f 250; app b:f 250; app libz.so.1:pack 400",
        "renamed main 100; renamed work 500; renamed libz.so.1:pack 400",
    ] {
        for inclusive in [false, true] {
            let options = ChangeOptions {
                inclusive,
                ..Default::default()
            };
            let changes = try_compare([side(&[before; 5]), side(&[after; 5])], options).unwrap();
            assert!(
                verdicts(&changes).iter().any(|v| v.1 == "slower"),
                "{after}"
            );
            assert_eq!(changes.above(0.0).count(), 0, "{after}");
        }
    }
}

#[test]
fn a_function_fails_the_gate_though_another_image_blurs_the_total() {
    let runs = |own| [100, 900, 300, 1500, 200].map(|n| format!("{own}; app vmlinux:io {n}"));
    let changes = compare(
        &runs("app f 100; app old 300"),
        &runs("app f 300; app old 300"),
    );
    assert_eq!(changes.whole.total.verdict(), Verdict::Unclear);
    assert_eq!(
        Vec::from_iter(changes.above(5.0).map(|(name, _)| name)),
        ["f"]
    );
}

#[test]
fn a_library_pairs_with_its_other_version() {
    for [old, new] in [
        ["libw.so.1.2", "v/libw.so.1.3.1"],
        ["libc-2.17.so", "libc.so.6"],
    ] {
        let [before, after] =
            [old, new].map(|name| format!("app {name}:work 500; app {name}:? 500"));
        let changes = compare(&[before], &[after]);
        assert_eq!(changes.whole.functions.len(), 2);
        assert!(changes.estimates().all(|(_, e)| e.change() == 0.0));
    }
}

/// A run with so many samples in each function of compiled code.
fn compiled(functions: &[(&str, u64)]) -> Profile {
    let mut run = profile("node main 1");
    let context: Context = run.samples().next().unwrap().context;
    for (start, &(name, count)) in (0x100..).step_by(0x100).zip(functions) {
        let image = Image::new("/7.jo", ImageKind::Jit { tgid: 7 }, Identity::Unrecorded);
        let function = Function {
            start: Offset(start),
            size: 0x100,
            address: LinkAddr(start),
            name: name.into(),
        };
        let frame = run.add_frame((image, Offset(start), Some(function)));
        let stack = run.stacks.push(StackId::ROOT, frame);
        run.add_samples(context, stack, count);
    }
    run
}

#[test]
fn the_functions_of_a_script_pair_though_it_moved_and_gained_a_line() {
    let before = compiled(&[
        ("JS:work /my base/a.js:1:14", 400),
        ("JS: /my base/a.js:2:9", 300),
        ("JS: /my base/a.js:3:9", 200),
        ("JS:work /my base/b.js:1:14", 100),
    ]);
    let after = compiled(&[
        ("JS:work /head/a.js:2:16", 400),
        ("JS: /head/a.js:3:9", 300),
        ("JS: /head/a.js:4:9", 200),
        ("JS:work /head/b.js:1:14", 100),
    ]);
    let changes = try_compare([before, after], ChangeOptions::default()).unwrap();
    assert_eq!(changes.whole.functions.len(), 4);
    for function in &changes.whole.functions {
        assert!(function.name.contains("/head/") && function.estimate.change() == 0.0);
    }
}

#[test]
fn only_runs_that_took_turns_are_paired() {
    for (order, is_paired) in [
        ("ababab", true),
        ("abbaabba", true),
        ("aabababa", true),
        ("abab", false),
        ("aaaabbbb", false),
        ("aaaabbbbaaaabbbb", false),
    ] {
        let sides = ['a', 'b'].map(|side| {
            let starts = order.match_indices(side).map(|(at, _)| at as u64);
            side_started_at(starts, &["app f 100"; 8])
        });
        let changes = try_compare(sides, ChangeOptions::default()).unwrap();
        assert_eq!(changes.is_paired, is_paired, "{order}");
        assert_eq!(changes.whole.total.before, 100e3);
    }
}

/// Steady work of 10 samples in every slice, in successive sessions of so many slices.
fn steady(sessions: &[u64], rotation: Option<u64>) -> Profile {
    let (mut sum, mut started) = (profile("app f 0"), 1_000_000_000);
    let sample = sum.samples().next().unwrap();
    let labels = sum.add_labels(&Labels::default());
    for slices in sessions {
        for slice in 0..*slices {
            let slice = sum.add_slice(Some(Slice::around(started, slice * Slice::NARROWEST)));
            sum.add_cell(sample.context, sample.stack, Stamp { slice, labels }, 10);
        }
        let ended = started + slices * Slice::NARROWEST;
        let rotation = rotation.map(|slices| Duration::from_nanos(slices * Slice::NARROWEST));
        sum.runs.push(Run {
            started,
            ended,
            finished: true,
            rotation,
            ..Run::default()
        });
        started = ended;
    }
    sum
}

#[test]
fn the_pieces_of_a_recording_add_up_and_whole_sessions_are_runs() {
    let time = |from: u64, to: u64| {
        let [from, to] = [from, to].map(|slices| analysis::seconds(slices * Slice::NARROWEST));
        format!("time:{from}..{to}")
    };
    let amounts = |sides, words: [&str; 2]| {
        let changes = compare_parts(sides, words, ChangeOptions::default()).unwrap();
        let total = changes.whole.total;
        (changes.runs, [total.before / 10e3, total.after / 10e3])
    };
    for rotation in [Some(20), None] {
        let sides = || [0, 1].map(|_| steady(&[20; 5], rotation));
        let across_one = amounts(sides(), [&time(32, 48), &time(2, 18)]);
        assert_eq!(across_one, ([1, 1], [16.0; 2]));
        let across_more = amounts(sides(), [&time(0, 40), &time(50, 90)]);
        assert_eq!(across_more, ([1, 1], [40.0; 2]));
    }
    let rotated = |sessions: [&[u64]; 2]| amounts(sessions.map(|s| steady(s, Some(20))), [""; 2]);
    assert_eq!(rotated([&[20; 3], &[20; 2]]), ([3, 2], [20.0; 2]));
    assert_eq!(rotated([&[5, 20], &[10, 20, 20]]), ([1, 1], [25.0, 50.0]));
}
