//! `--changes`, on profiles whose true change is known.

use analysis::changes::{ChangeOptions, Changes, ChangesError, Verdict};
use analysis::{Dimension, Pairing, PairingRule};
use oprofile_render::text;
use profile::{LabelKey, Labels, Profile, Slice, Stamp, State};

use crate::fixture::*;

/// A side with one run for each text.
fn side(runs: &[impl AsRef<str>]) -> Profile {
    let mut sum = Profile::default();
    for (number, text) in (1..).zip(runs) {
        let mut run = profile(text.as_ref());
        run.keep_run_apart(number);
        sum.merge(&run);
    }
    sum
}

fn try_compare(sides: [Profile; 2], options: ChangeOptions) -> Result<Changes, ChangesError> {
    let selections = sides.map(|side| select(side, &query("")));
    let codes = selections.each_ref().map(named);
    Changes::new(
        &Pairing::new(codes.each_ref(), PairingRule::ByName),
        options,
    )
}

fn compare(before: &[impl AsRef<str>], after: &[impl AsRef<str>]) -> Changes {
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
    assert!(table.contains("only the sampling error") && !table.contains("load  "));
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

/// Five runs of 3,000 samples in twelve functions, whose speeds differ by 3% from run to run: all
/// together, or each on its own. The first has 30% of the time, and is `slower` by that factor.
fn simulated(random: &mut fastrand::Rng, slower: f64, together: bool) -> Vec<String> {
    const SHARES: [f64; 12] = [30., 20., 15., 10., 7., 5., 4., 3., 2., 2., 1., 1.];
    // A sum of twelve uniform numbers is near enough to a normal one.
    let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
    let mut run = || {
        let common = normal();
        let functions = SHARES.iter().enumerate().map(|(index, share)| {
            let noise = 1.0 + 0.03 * if together { common } else { normal() };
            let mean = 30.0 * share * noise * if index == 0 { slower } else { 1.0 };
            format!(
                "app f{index} {:.0}",
                (mean + mean.sqrt() * normal()).max(0.0)
            )
        });
        Vec::from_iter(functions).join(";")
    };
    (0..5).map(|_| run()).collect()
}

#[test]
fn false_alarms_are_rare_and_a_real_change_is_named() {
    const COMPARISONS: usize = 200;
    let mut random = fastrand::Rng::with_seed(1);
    for together in [true, false] {
        let (mut failed, mut any_verdict, mut named) = (0, 0, 0);
        for _ in 0..COMPARISONS {
            let [before, same, slower] =
                [1.0, 1.0, 4.0 / 3.0].map(|s| simulated(&mut random, s, together));
            let changes = compare(&before, &same);
            failed += usize::from(changes.above(5.0).count() > 0);
            any_verdict += usize::from(verdicts(&changes).iter().any(|v| v.1 != "unclear"));
            named += usize::from(verdicts(&compare(&before, &slower)).contains(&("f0", "slower")));
        }
        eprintln!("of {COMPARISONS}: {failed} failed, {any_verdict} had a verdict, {named} named");
        assert!(failed * 20 <= COMPARISONS && any_verdict * 10 <= COMPARISONS);
        assert!(named * 20 >= COMPARISONS * 19);
    }
}
