//! The default timer starts at two rates, and keeps the samples of one.

use decode::Role;
use profile::EventId;

use super::*;

const SPARSE: EventId = EventId(0);
const DENSE: EventId = EventId(1);

/// The count, the milliseconds and the retired events of a run of `length` milliseconds.
fn run(length: u64) -> (u64, u64, Vec<Role>) {
    let mut plan = Plan::new(vec![timer(0)]);
    plan.adapt_count = true;
    let (pid, from_exec) = (PID, true);
    let scene = Scene::of(plan, Scope::Child { pid, from_exec }, 1);
    scene.kernel.write(0, |ring| ring.map(1, PID, CODE, "/app"));
    // The first checkpoint comes before the verdict, and stores dense samples.
    for ticks in [0..500, 500..length * 10] {
        scene.kernel.write(0, |ring| {
            ticks.fold(ring, |ring, tick| {
                let ring = ring.sample_of(DENSE, 10 + tick, PID, CODE.start);
                match tick % 10 {
                    0 => ring.sample_of(SPARSE, 10 + tick, PID, CODE.start),
                    _ => ring,
                }
            })
        });
        scene.checkpoint();
    }
    let kernel = scene.kernel.clone();
    let (profile, _) = scene.finish();
    let counts: Vec<_> = profile.events().map(|(_, event)| event.count).collect();
    assert_eq!(counts.len(), 1);
    let length = (profile.total() * counts[0]) as f64 / MILLISECOND as f64;
    (
        counts[0],
        (length / 10.0).round() as u64 * 10,
        kernel.retired(),
    )
}

#[test]
fn a_short_run_keeps_the_dense_samples() {
    assert_eq!(run(100), (100_000, 100, vec![]));
}

#[test]
fn a_long_run_keeps_the_sparse_ones_from_its_start() {
    assert_eq!(run(400), (MILLISECOND, 400, vec![Role::Count(DENSE)]));
}
