//! Calls of functions, however they are left.

use LabelKey::{Call, Latency};

use super::*;

const F: u64 = 0;
const F_RETURNS: u64 = 1;
const LOOPS: u64 = 2;
const LOOPS_RETURNS: u64 = 3;
const UNTIMED: u64 = 4;

fn probe(site: u64, stack_pointer: u64) -> Vec<u8> {
    raw_data(PROBE, &[stack_pointer, HIGH, 0, 0, site])
}

/// The calls by their names and latencies. Each hit has its delay, its site and its stack pointer.
fn after(hits: &[(u64, u64, u64)]) -> Sums {
    let mut recording = Recording::of(&[]);
    for &(later, site, stack_pointer) in hits {
        recording.hit(later, &probe(site, stack_pointer));
    }
    recording.by(&[Call, Latency])
}

#[test]
fn each_level_of_a_recursion_has_its_own_time() {
    let hits = [
        (1, F, 80),
        (400, F, 40),
        (100, F_RETURNS, 40),
        (500, F_RETURNS, 80),
    ];
    let expected = [("f 100ns..120ns", 1, 100), ("f 1us..1.2us", 1, 1000)];
    assert_eq!(after(&hits), rows(expected));
}

#[test]
fn a_call_that_was_left_by_a_jump_counts_and_lends_its_start_to_no_other() {
    let hits = [
        (1, F, 80),
        (100, F, 40),
        (100, F, 20),
        (700, F, 40),
        (100, F_RETURNS, 40),
        (1000, F_RETURNS, 80),
        (1, F_RETURNS, 160),
    ];
    let expected = [
        ("f", 2, 0),
        ("f 100ns..120ns", 1, 100),
        ("f 2us..2.5us", 1, 2000),
    ];
    assert_eq!(after(&hits), rows(expected));
}

#[test]
fn a_loop_through_the_entry_is_no_new_call() {
    let hits = [(1, LOOPS, 80), (50, LOOPS, 80), (50, LOOPS_RETURNS, 80)];
    assert_eq!(after(&hits), rows([("loops 100ns..120ns", 1, 100)]));
}

#[test]
fn a_coroutine_may_return_on_another_thread_and_a_forked_child_ends_no_call() {
    let mut recording = Recording::of(&[]);
    recording.hit(1, &probe(F, 80));
    recording.step(fork(7, 9));
    for thread in [ThreadId::main(9), ThreadId::new(7, 8)] {
        recording.thread = thread;
        recording.hit(100, &probe(F_RETURNS, 80));
    }
    assert_eq!(recording.by(&[Call]), rows([("f", 1, 201)]));
}

#[test]
fn a_function_without_probed_returns_counts_at_the_next_checkpoint() {
    let mut recording = Recording::of(&[]);
    for stack_pointer in [80, 80, 40] {
        recording.hit(1, &probe(UNTIMED, stack_pointer));
    }
    recording.checkpoint(recording.time);
    assert_eq!(recording.profile.total(), 3);
}

#[test]
fn a_stack_joins_its_entry_from_either_side_and_outlasts_a_checkpoint() {
    let mut recording = Recording::of(&["wait4"]);
    let kinds = [
        (probe(F, 80), probe(F_RETURNS, 80)),
        (entry("wait4", [0, 0]), result_of("wait4", 0)),
    ];
    for (entry, end) in kinds {
        recording.stack(&entry, 0x10, 1);
        recording.hit(1, &entry);
        recording.checkpoint(recording.time);
        recording.hit(100, &end);
        recording.hit(1, &entry);
        recording.hit(5, &end);
        recording.hit(1, &entry);
        recording.stack(&entry, 0x20, 1);
        recording.hit(999, &end);
    }
    let expected = [("app+10", 2, 200), ("app+20", 2, 2000), (NO_STACK, 2, 10)];
    assert_eq!(recording.by_stack(), rows(expected));
}
