//! Events that have a hardware counter for only a part of the time.

use super::*;

/// A thousand samples of an event that had a counter for `running` of 1,000 ms.
fn recorded(running: u64) -> (Profile, Finished) {
    let mut cycles = timer(MILLISECOND);
    cycles.event.name = "CYCLES".into();
    cycles.encodings[0].pmu = perf_event_open_sys::bindings::PERF_TYPE_HARDWARE;
    let scene = Scene::of(Plan::new(vec![cycles]), Scope::System, 1);
    (scene.kernel).count_for(1000 * MILLISECOND, running * MILLISECOND);
    scene.kernel.write(0, |ring| {
        let ring = ring.exec(1, PID).map(2, PID, CODE, "/app");
        (0..1000).fold(ring, |ring, i| ring.sample(3 + i, PID, CODE.start + i))
    });
    scene.finish()
}

fn shares(profile: &Profile) -> Option<String> {
    profile.runs[0].shared_counters_text()
}

#[test]
fn counts_make_up_for_the_turns_that_were_missed() {
    let (profile, finished) = recorded(400);
    assert_eq!((profile.total(), profile.books.received), (2500, 1000));
    assert_eq!(shares(&profile), Some("CYCLES 40%".into()));
    assert_eq!(shares(&finished.this_run), Some("CYCLES 40%".into()));
}

#[test]
fn an_event_that_never_had_a_turn_is_told_of_and_one_that_always_had_is_not() {
    assert_eq!(shares(&recorded(0).0), Some("CYCLES 0%".into()));
    let (profile, _) = recorded(995);
    assert_eq!((profile.total(), shares(&profile)), (1000, None));
}
