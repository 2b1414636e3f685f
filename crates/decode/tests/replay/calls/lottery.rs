//! Floods of calls, of which a random part have stacks.

use fastrand::Rng;

use super::*;

/// A flood in which the `nth` call is made at `offset(nth)`, and lasts 1 µs. Turns of about 1,000
/// calls go to the `periods` one after the other.
fn flood(recording: &mut Recording, periods: &[u64], seed: u64, offset: impl Fn(u64) -> u64) {
    let (entry, end) = (entry("getppid", [0, 0]), result_of("getppid", 1));
    let (mut random, mut counters, mut nth) = (Rng::with_seed(seed), vec![0; periods.len()], 0);
    for turn in (0..periods.len()).cycle().take(12) {
        recording.step(change(0, Change::StackTurn { is_lottery: true }));
        for _ in 0..random.u32(300..1700) {
            counters[turn] += 1;
            if counters[turn] % periods[turn] == 0 {
                recording.stack(&entry, offset(nth), periods[turn]);
            }
            recording.hit(1, &entry);
            recording.hit(1000, &end);
            nth += 1;
        }
    }
}

fn calls(sums: &Sums) -> u64 {
    sums.values().map(|&(calls, _)| calls).sum()
}

#[test]
fn a_loop_as_long_as_a_period_gets_its_true_shares_on_average() {
    let share = |seed| {
        let mut recording = Recording::of(&["getppid"]);
        flood(&mut recording, &[7, 11], seed, |nth| u64::from(nth % 7 < 2));
        let sums = recording.by_stack();
        assert!(sums.values().all(|&(calls, time)| time == calls * 1000));
        sums["app+1"].0 as f64 / calls(&sums) as f64
    };
    let mean = (0..16).map(share).sum::<f64>() / 16.0;
    assert!((mean - 2.0 / 7.0).abs() < 0.05, "{mean}");
}

#[test]
fn a_stack_weighs_by_the_inverse_of_its_chance() {
    let mut recording = Recording::of(&["getppid"]);
    flood(&mut recording, &[7, 11], 1, |_| 1);
    flood(&mut recording, &[97, 127], 1, |_| 2);
    let sums = recording.by_stack();
    let share = sums["app+1"].0 as f64 / calls(&sums) as f64;
    assert!((share - 0.5).abs() < 0.01, "{sums:?}");
}

#[test]
fn the_few_stacks_that_a_full_ring_has_left_do_not_stand_for_all_calls() {
    let mut recording = Recording::of(&["getppid"]);
    recording.step(change(0, Change::StackTurn { is_lottery: true }));
    for nth in 0..1000 {
        (nth < 4).then(|| recording.stack(&entry("getppid", [0, 0]), 1, 11));
        recording.call("getppid", [0, 0], 1000, 1);
    }
    // Four stacks stand for 40 other calls, give or take three times 20.
    let sums = recording.by_stack();
    assert_eq!((sums["app+1"].0, sums[NO_STACK].0), (104, 896));
}

#[test]
fn no_stack_is_lent_to_other_labels_to_a_calm_turn_or_in_a_tasks_first_turn() {
    let mut recording = Recording::of(&["getppid"]);
    let entry = entry("getppid", [0, 0]);
    let mut three_calls_with_one_stack = |before: Option<Step>, lasts| {
        before.into_iter().for_each(|step| recording.step(step));
        recording.stack(&entry, lasts, 7);
        for lasts in [lasts, lasts, 10 * lasts] {
            recording.call("getppid", [0, 0], lasts, 1);
        }
    };
    three_calls_with_one_stack(None, 0x100);
    three_calls_with_one_stack(
        Some(change(0, Change::StackTurn { is_lottery: true })),
        0x200,
    );
    three_calls_with_one_stack(Some(fork(7, 7)), 0x400);
    let calls = Vec::from_iter(
        recording
            .by_stack()
            .into_iter()
            .map(|(row, sum)| (row, sum.0)),
    );
    let expected = [
        (NO_STACK, 5),
        ("app+100", 1),
        ("app+200", 2),
        ("app+400", 1),
    ];
    assert_eq!(calls, expected.map(|(row, calls)| (row.to_owned(), calls)));
}
