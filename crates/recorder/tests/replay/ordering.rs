//! A sample counts only when every ring has been read after it.

use super::*;

#[test]
fn a_mapping_that_is_read_after_its_sample_still_names_it() {
    // With 70 CPUs, the first and the last are drained by different threads. After one empty
    // read, the samples come in the second round of a pass, and the mapping in the next pass.
    for (cpus, empty_reads) in [(2, 0), (2, 1), (70, 0)] {
        let (scene, last) = (Scene::new(cpus), cpus - 1);
        scene
            .kernel
            .write(0, |ring| ring.exec(1, PID).map(2, PID, CODE, "/old"));
        scene.checkpoint();
        let ring = RingScript::default;
        let samples = [10, 30, 31]
            .iter()
            .fold(ring(), |ring, &time| ring.sample(time, PID, CODE.start));
        let empty = (0..empty_reads).flat_map(|_| [(0, ring()), (last, ring())]);
        let mapping = ring().map(20, PID, CODE, "/new");
        scene
            .kernel
            .write_at_once(empty.chain([(0, samples), (last, ring()), (last, mapping)]));
        let (profile, _) = scene.finish();
        assert_eq!(
            counts(&profile),
            named([("/new", 2), ("/old", 1)]),
            "{cpus}"
        );
    }
}

#[test]
fn a_child_that_is_sampled_before_its_fork_is_read_has_its_parents_code() {
    let scene = Scene::new(2);
    scene.kernel.write_at_once([
        (0, RingScript::default().sample(4, PID + 1, CODE.start)),
        (1, RingScript::default()),
        (
            1,
            RingScript::default()
                .exec(1, PID)
                .map(2, PID, CODE, "/app")
                .fork(3, PID, PID + 1),
        ),
    ]);
    let (profile, _) = scene.finish();
    assert_eq!(counts(&profile), named([("/app", 1)]));
    assert_eq!(profile.books.unplaced_total(), 0);
}
