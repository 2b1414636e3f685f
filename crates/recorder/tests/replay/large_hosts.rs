//! Hosts with many CPUs, and with more of them later on.

use oprofile_recorder::Unwind;

use super::*;

/// Replays 20 ms of `cpus` busy CPUs at the count that the recorder has chosen for `event`, and
/// gives that count with the samples of a second.
fn busy_host(cpus: usize, event: events::Choice, unwind: Option<Unwind>) -> (u64, u64) {
    let mut plan = Plan::new(vec![event]);
    plan.unwind = unwind;
    let scene = Scene::of(plan, Scope::System, cpus);
    let count = scene.checkpoint().events().next().unwrap().1.count;
    let each = (20 * MILLISECOND).div_ceil(count);
    scene.kernel.write_at_once((0..cpus).map(|cpu| {
        let pid = PID + cpu as u32;
        let started = RingScript::default()
            .exec(1, pid)
            .map(2, pid, CODE, "//anon");
        let sample = |ring: RingScript, i| ring.sample(3 + i * count, pid, CODE.start + i);
        (cpu, (0..each).fold(started, sample))
    }));
    let (profile, _) = scene.finish();
    let books = &profile.books;
    assert_eq!(
        (books.received, books.unplaced_total()),
        (each * cpus as u64, 0)
    );
    (count, cpus as u64 * 1000 * MILLISECOND / count)
}

#[test]
fn the_default_count_keeps_a_thousand_busy_cpus_within_what_one_thread_counts() {
    // Without the rate trial the default timer is at 100,000 ns, and too fast as cycles are.
    for (unwind, most) in [
        (None, 1_100_000),
        (Some(Unwind::FramePointers), 250_000),
        (Some(Unwind::Auto), 17_000),
    ] {
        let (_, per_second) = busy_host(1024, timer(0), unwind);
        assert!(
            (most / 3..=most).contains(&per_second),
            "{unwind:?}: {per_second}"
        );
    }
}

#[test]
fn a_small_host_and_a_count_that_was_asked_for_are_left_alone() {
    assert_eq!(busy_host(64, timer(0), None).0, 100_000);
    assert_eq!(busy_host(256, timer(100_000), None).0, 100_000);
}

#[test]
fn a_cpu_that_comes_online_is_read_in_order_with_the_others() {
    let scene = Scene::new(1);
    scene
        .kernel
        .write(0, |ring| ring.exec(1, PID).map(2, PID, CODE, "/app"));
    scene.checkpoint();
    let new = scene.kernel.add_cpu();
    scene.kernel.write(new, |ring| {
        ring.sample(3, PID, CODE.start).map(4, PID, CODE, "/lib")
    });
    scene.checkpoint();
    scene
        .kernel
        .write(0, |ring| ring.sample(5, PID, CODE.start));
    assert_eq!(counts(&scene.finish().0), named([("/app", 1), ("/lib", 1)]));
}
