//! Ordering, fork, exec, pid reuse and overlapping mappings, one at a time.

use oprofile_decode::{Mode, parse_maps};
use profile::Unplaced;

use super::*;

#[track_caller]
fn assert_counts(profile: &Profile, expected: &[(&str, u64)]) {
    let expected = expected
        .iter()
        .map(|&(place, count)| (place.to_owned(), count))
        .collect();
    assert_eq!(counts(profile), expected);
}

fn in_kernel(pid: u32, ip: u64) -> Step {
    Step::Sample(Sample {
        mode: Mode::Kernel,
        ..at(pid, ip)
    })
}

#[test]
fn a_sample_waits_for_a_mapping_made_on_another_cpu() {
    let (mut aggregator, mut profile) = (Aggregator::new(config()), Profile::default());
    feed(&mut aggregator, 1, exec(7));
    feed(&mut aggregator, 2, map(7, 0x1000..0x2000, "old"));
    feed(&mut aggregator, 3, sample(7, 0x1010));
    feed(&mut aggregator, 9, sample(7, 0x1010));
    aggregator.settle(4);
    checkpoint(&mut aggregator, &mut profile);
    feed(&mut aggregator, 5, map(7, 0x1000..0x2000, "new"));
    aggregator.settle(9);
    checkpoint(&mut aggregator, &mut profile);
    assert_counts(&profile, &[("old old+10", 1), ("old new+10", 1)]);
}

#[test]
fn a_child_has_its_own_copy_of_the_address_space() {
    let profile = replay([
        exec(7),
        map(7, 0x1000..0x2000, "a"),
        fork(7, 8),
        map(7, 0x1000..0x2000, "b"),
        sample(8, 0x1001),
        sample(7, 0x1002),
    ]);
    assert_counts(&profile, &[("a a+1", 1), ("a b+2", 1)]);
}

#[test]
fn an_exec_empties_the_address_space_and_its_kernel_time_goes_to_the_new_program() {
    let profile = replay([
        exec(7),
        map(7, 0x1000..0x2000, "env"),
        exec(7),
        in_kernel(7, 0xf),
        map(7, 0x5000..0x6000, "spin"),
        map(7, 0x7000..0x8000, "ld.so"),
        sample(7, 0x1010),
        sample(7, 0x7010),
    ]);
    assert_counts(&profile, &[("spin kernel+f", 1), ("spin ld.so+10", 1)]);
    assert_eq!(profile.books.unplaced, [(Unplaced::NoMapping, 1)].into());
}

#[test]
fn an_old_kernels_exec_is_told_from_a_rename_by_the_vdso() {
    let rename = || {
        change(
            7,
            Change::Name {
                name: "new".into(),
                may_be_exec: true,
            },
        )
    };
    let profile = replay([
        exec(7),
        map(7, 0x1000..0x2000, "a"),
        rename(),
        map(7, 0x3000..0x4000, "plugin"),
        sample(7, 0x3001),
        rename(),
        map(7, 0x5000..0x6000, "b"),
        map(7, 0x9000..0xa000, Image::VDSO),
        sample(7, 0x5002),
        sample(7, 0x1003),
    ]);
    assert_counts(&profile, &[("a plugin+1", 1), ("b b+2", 1)]);
}

#[test]
fn the_vsyscall_page_has_its_samples_though_no_record_tells_of_it() {
    let profile = replay([
        exec(7),
        map(7, 0x1000..0x2000, "a"),
        sample(7, 0xffff_ffff_ff60_0140),
    ]);
    assert_counts(&profile, &[("a anon@3+ffffffffff600140", 1)]);
}

#[test]
fn a_reused_pid_is_a_new_process_and_is_not_freed_with_the_old_one() {
    let start = [exec(1), map(1, 0x1000..0x2000, "init"), fork(1, 7), exec(7)];
    let old = [
        map(7, 0x1000..0x2000, "old"),
        sample(7, 0x1001),
        exit(7, 7),
        fork(1, 7),
    ];
    let late = [
        (5_000_000_000, fork(1, 9)),
        (5_000_000_001, sample(7, 0x1002)),
    ];
    let steps = (1..).zip(start.into_iter().chain(old)).chain(late);
    let profile = replay_timed(config(), steps);
    assert_counts(&profile, &[("old old+1", 1), ("init init+2", 1)]);
}

#[test]
fn a_process_lives_as_long_as_its_last_thread_and_is_freed_after_it() {
    let parent = ThreadId::main(7);
    let thread = Step::Change(ThreadId::new(7, 8), Change::Fork { parent });
    let start = [
        exec(7),
        map(7, 0x1000..0x2000, "a"),
        thread,
        exit(7, 7),
        exit(7, 7),
    ];
    const SECOND: u64 = 1_000_000_000;
    let rest = [
        (SECOND, exec(20)),
        (SECOND + 1, sample(7, 0x1001)),
        (SECOND + 2, exit(7, 8)),
        (SECOND + 3, in_kernel(7, 0xf)),
        (2 * SECOND, exec(21)),
        (2 * SECOND + 1, sample(7, 0x1001)),
    ];
    let profile = replay_timed(config(), (1..).zip(start).chain(rest));
    assert_counts(&profile, &[("a a+1", 1), ("a kernel+f", 1)]);
    assert_eq!(profile.books.unplaced, [(Unplaced::TaskUnknown, 1)].into());
}

#[test]
fn a_mapping_splits_the_one_that_it_lands_in() {
    let maps = [
        exec(7),
        map(7, 0x1000..0x9000, "a"),
        map(7, 0x3000..0x4000, "b"),
    ];
    let samples = [0x2fff, 0x3000, 0x3fff, 0x4000].map(|ip| sample(7, ip));
    let expected = [
        ("a a+1fff", 1),
        ("a b+0", 1),
        ("a b+fff", 1),
        ("a a+3000", 1),
    ];
    assert_counts(&replay(maps.into_iter().chain(samples)), &expected);
}

#[test]
fn an_exiting_task_without_a_pid_counts_and_a_guest_is_accounted_for() {
    let guest = Step::Sample(Sample {
        mode: Mode::Guest,
        ..at(7, 1)
    });
    let profile = replay([in_kernel(u32::MAX, 0xf), guest]);
    assert_counts(&profile, &[("kernel kernel+f", 1)]);
    assert_eq!(profile.books.unplaced, [(Unplaced::GuestMode, 1)].into());
}

#[test]
fn a_thread_that_was_both_inherited_and_opened_counts_once() {
    let from = |source, cpu| {
        Step::Sample(Sample {
            source,
            cpu,
            ..at(7, 0x1001)
        })
    };
    let twice = (0..5).flat_map(|_| [from(SOURCE, 0), from(SOURCE + 1, 0)]);
    let steps = [exec(7), map(7, 0x1000..0x2000, "a"), from(SOURCE + 1, 1)]
        .into_iter()
        .chain(twice);
    let config = Config {
        sources_overlap: true,
        ..config()
    };
    assert_counts(&replay_timed(config, (1..).zip(steps)), &[("a a+1", 6)]);
}

#[test]
fn samples_in_anonymous_memory_keep_their_times() {
    let mapped = parse_maps(7, b"1000-2000 rwxp 00000000 00:00 0 ")
        .next()
        .unwrap();
    let jit = change(7, Change::Map(mapped.with_code(mapped.anonymous())));
    let vm = map(7, 0x5000..0x6000, "vm");
    let profile = replay([exec(7), vm, jit, sample(7, 0x1001), sample(7, 0x1001)]);
    assert_counts(&profile, &[("vm anon@4+1001", 1), ("vm anon@5+1001", 1)]);
}
