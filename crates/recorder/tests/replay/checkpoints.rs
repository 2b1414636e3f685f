//! What reaches the sink, and when.

use std::sync::{Arc, Mutex};

use oprofile_recorder::MappingListener;

use super::*;

fn with_samples(samples: u64) -> Scene {
    let scene = Scene::new(1);
    scene
        .kernel
        .write(0, |ring| ring.exec(1, PID).map(2, PID, CODE, "/app"));
    sample(&scene, 10..10 + samples);
    scene
}

fn sample(scene: &Scene, times: std::ops::Range<u64>) {
    (scene.kernel).write(0, |ring| {
        times.fold(ring, |ring, time| ring.sample(time, PID, CODE.start))
    });
}

#[test]
fn samples_reach_the_sink_unasked() {
    let scene = with_samples(5);
    test_support::wait_until("a checkpoint has them", || {
        scene.sink.profile().total() == 5
    });
    assert!(!scene.sink.profile().runs[0].finished);
    assert!(scene.finish().0.runs[0].finished);
}

#[test]
fn a_reset_drops_the_samples_and_keeps_the_mappings() {
    let scene = with_samples(5);
    scene.kernel.wait_until_read();
    scene.recording.reset().unwrap();
    assert_eq!(scene.sink.profile().total(), 0);
    sample(&scene, 20..23);
    assert_eq!(counts(&scene.finish().0), named([("/app", 3)]));
}

#[test]
fn a_filter_leaves_other_images_out_of_the_books() {
    let mut plan = Plan::new(vec![timer(MILLISECOND)]);
    plan.filing.only_images = vec!["/lib".into()];
    let scene = Scene::of(plan, Scope::System, 1);
    scene.kernel.write(0, |ring| {
        ring.exec(1, PID)
            .map(2, PID, CODE, "/app")
            .map(3, PID, 0x1000..0x2000, "/lib")
    });
    sample(&scene, 10..15);
    scene.kernel.write(0, |ring| ring.sample(20, PID, 0x1000));
    let (profile, _) = scene.finish();
    assert_eq!(
        (counts(&profile), profile.books.received),
        (named([("/lib", 1)]), 1)
    );
}

#[test]
fn what_the_events_count_as_lost_is_believed_only_if_a_ring_was_full() {
    for (rings_were_full, expected) in [(false, 0), (true, 14)] {
        let scene = with_samples(5);
        scene.kernel.lose(14, rings_were_full);
        scene.checkpoint();
        assert_eq!(scene.finish().0.books.lost_by_kernel, expected);
    }
}

#[test]
fn many_small_passes_are_drained_while_counting_is_held_up() {
    let gate = Arc::new(Mutex::new(()));
    let (closed, shared) = (gate.lock().unwrap(), gate.clone());
    let mut plan = Plan::new(vec![timer(MILLISECOND)]);
    plan.mapping_listener = Some(MappingListener::new(move |_, _| drop(shared.lock())));
    let scene = Scene::of(plan, Scope::System, 1);
    (scene.kernel).write(0, |ring| ring.exec(1, PID).map(2, PID, CODE, "/app"));
    // A pass takes two reads.
    (10..90).for_each(|time| sample(&scene, time..time + 1));
    let kernel = scene.kernel.clone();
    let reading = std::thread::spawn(move || kernel.wait_until_read());
    test_support::wait_until("the ring has been drained", || reading.is_finished());
    drop(closed);
    assert_eq!(scene.finish().0.books.received, 80);
}
