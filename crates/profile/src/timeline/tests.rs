use std::collections::BTreeSet;

use crate::merge::tests::profile;
use crate::*;

const SECOND: u64 = 1_000_000_000;

/// Adds a run with one count for each of the `moments`: a time since its start, and a thread.
fn add_run(profile: &mut Profile, started: u64, moments: impl IntoIterator<Item = (u64, String)>) {
    let StackCount { context, stack, .. } = profile.samples().next().unwrap();
    let mut ended = started;
    for (elapsed, thread) in moments {
        let stamp = Stamp {
            slice: profile.add_slice(Some(Slice::around(started, elapsed))),
            labels: profile.add_labels(&Labels::default().with(LabelKey::Thread, thread)),
        };
        profile.add_cell(context, stack, stamp, 1);
        ended = started + elapsed + 1;
    }
    profile.runs.push(Run {
        started,
        ended,
        finished: true,
        ..Run::default()
    });
}

fn one_stack() -> Profile {
    profile(1, &[(&[1, 2], 0)])
}

fn steady(seconds: u64) -> impl Iterator<Item = (u64, String)> {
    (0..seconds * 50).map(|i| (i * Slice::NARROWEST, "main".into()))
}

fn slices(profile: &Profile) -> BTreeSet<Slice> {
    profile.slices().flatten().collect()
}

#[test]
fn cells_follow_their_counts_through_a_merge_and_a_rewrite() {
    struct Leaves;
    impl Rewrite for Leaves {
        fn depth(&self) -> std::num::NonZeroUsize {
            std::num::NonZeroUsize::MIN
        }
    }
    let mut timed = one_stack();
    add_run(&mut timed, 5, [(0, "a".into()), (SECOND, "b".into())]);
    assert!(!timed.lacks_times() && !timed.lacks_label(LabelKey::Thread));
    assert!(timed.lacks_label(LabelKey::Cgroup) && timed.lacks_label(LabelKey::State));

    let mut sum = profile(2, &[(&[9], 4)]);
    sum.merge(&timed);
    sum.merge(&timed);
    let sum = sum.rewritten(&Leaves);
    assert!(sum.lacks_times());

    let late = sum.narrowed(|slice| slice.is_some_and(|s| s.start > 0), |_| true);
    let cell = late.cells().next().unwrap();
    assert_eq!((late.total(), cell.sample.leaf.offset), (2, Offset(2)));
    assert_eq!(
        late.labels(cell.stamp.labels).get(LabelKey::Thread),
        Some("b")
    );
    let slice = late.slice(cell.stamp.slice).unwrap();
    assert_eq!(late.span_of(slice), 5 + SECOND..6 + SECOND);
}

#[test]
fn a_long_run_keeps_a_thousand_slices_that_tile_it() {
    for seconds in [20, 21, 600] {
        let mut profile = one_stack();
        add_run(&mut profile, 7, steady(seconds));
        profile.bound_timeline();
        let slices = Vec::from_iter(slices(&profile));
        assert_eq!(slices.len() as u64, (seconds * 50).min(1024));
        assert!(slices.windows(2).all(|two| two[0].end() == two[1].start));
        for cell in profile.cells() {
            let slice = profile.slice(cell.stamp.slice).unwrap();
            let length = slice.end().min(seconds * SECOND) - slice.start;
            assert_eq!(cell.sample.count, length / Slice::NARROWEST);
        }
    }
}

#[test]
fn the_last_minute_of_a_live_run_stays_fine() {
    let mut profile = one_stack();
    add_run(&mut profile, 7, steady(3000));
    profile.runs[0].finished = false;
    profile.bound_timeline();
    let slices = slices(&profile);
    let (recent, old): (Vec<&Slice>, Vec<_>) = slices.iter().partition(|s| s.end() > 2940 * SECOND);
    assert!(slices.len() <= 1024 && recent.iter().all(|slice| slice.width <= SECOND));
    assert!(old[0].width > SECOND);
}

#[test]
fn each_of_many_runs_keeps_a_slice() {
    let mut profile = one_stack();
    (0..1500).for_each(|run| add_run(&mut profile, run * SECOND, steady(1)));
    profile.bound_timeline();
    assert_eq!(profile.cells().count(), 1500);
    assert!(profile.cells().all(|cell| cell.sample.count == 50));
}

#[test]
fn a_million_cells_are_the_most() {
    let mut profile = one_stack();
    let StackCount { context, leaf, .. } = profile.samples().next().unwrap();
    let labels = profile.add_labels(&Labels::default());
    let stacks = (0..1100).map(|offset| Frame {
        offset: Offset(offset),
        ..leaf
    });
    let stacks = Vec::from_iter(stacks.map(|frame| profile.stacks.push(StackId::ROOT, frame)));
    for (elapsed, _) in steady(20) {
        let slice = profile.add_slice(Some(Slice::around(7, elapsed)));
        for &stack in &stacks {
            profile.add_cell(context, stack, Stamp { slice, labels }, 1);
        }
    }
    profile.bound_timeline();
    assert!((1 << 19..=1 << 20).contains(&profile.cells().count()));
    assert!(!profile.lacks_times() && profile.cells_fit());
}

#[test]
fn ever_new_names_are_folded_and_the_first_ones_stay() {
    let mut profile = one_stack();
    let numbered = (0..3000).map(|i| format!("worker-{i}"));
    let lettered = (0..3000).map(|i| char::from_u32(0x4e00 + i).unwrap().to_string());
    add_run(&mut profile, 7, numbered.chain(lettered).map(|n| (0, n)));
    assert!(!profile.has_folded_values(LabelKey::Thread));
    for _ in 0..2 {
        profile.bound_timeline();
        let count = |name: &str| {
            let is_named = |labels: &Labels| labels.get(LabelKey::Thread) == Some(name);
            profile.clone().narrowed(|_| true, is_named).total()
        };
        let counts = ["worker-1023", "worker-1024", "worker-<N>", "[other]"].map(count);
        assert_eq!(counts, [1, 0, 3000 - 1024, 3000 - 1023]);
        assert!(profile.has_folded_values(LabelKey::Thread));
    }
}

#[test]
fn the_heaviest_of_too_many_processes_stay_apart() {
    let mut profile = one_stack();
    let StackCount { context, stack, .. } = profile.samples().next().unwrap();
    let slice = profile.add_slice(Some(Slice::around(7, 0)));
    for pid in 1..=3000_u64 {
        let labels = profile.add_labels(&Labels::from_iter([(LabelKey::Pid, pid.to_string())]));
        profile.add_cell(context, stack, Stamp { slice, labels }, pid);
    }
    profile.bound_timeline();
    let count = |pid: &str| {
        let has_pid = |labels: &Labels| labels.get(LabelKey::Pid) == Some(pid);
        profile.clone().narrowed(|_| true, has_pid).total()
    };
    let counts = ["3000", "1977", "1976", "[other]"].map(count);
    assert_eq!(counts, [3000, 1977, 0, (1..=1976).sum()]);
}
