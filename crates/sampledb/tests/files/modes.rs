//! Events that differ only in their user and kernel modes never share a column unnoticed.

use profile::{Event, EventId, Image, Profile};

use crate::common::*;

/// Whether an event excludes the kernel, and user space.
type Modes = (bool, bool);
const USER: Modes = (true, false);
const KERNEL: Modes = (false, true);
const BOTH: Modes = (false, false);

fn event((excludes_kernel, excludes_user): Modes) -> Event {
    Event {
        excludes_kernel,
        excludes_user,
        ..begun(0, true).event(EventId(0)).clone()
    }
}

/// A run with five samples in each of its modes.
fn run(started: u64, modes: Modes) -> Profile {
    let mut profile = Profile::default();
    profile.add_event(event(modes));
    profile.merge(&begun(started, true));
    for (is_excluded, image) in [(modes.0, Image::no_vmlinux()), (modes.1, file("/bin/app"))] {
        if !is_excluded {
            add(&mut profile, &[(&image, 0)], 5);
        }
    }
    profile
}

fn stored_event(store: &Store) -> Modes {
    let profile = store.open("current").profile;
    let event = profile.event(EventId(0));
    (event.excludes_kernel, event.excludes_user)
}

#[test]
fn appending_other_modes_is_refused_and_changes_nothing() {
    for old in [USER, KERNEL, BOTH] {
        let store = Store::with(&run(1, old));
        let before = facts(&store.open("current").profile);
        for new in [USER, KERNEL, BOTH] {
            assert_eq!(
                store.claim().check_append(&[event(new)]).is_ok(),
                new == old
            );
            assert!(
                new == old
                    || store
                        .claim()
                        .begin(
                            SessionOptions {
                                append: true,
                                ..SessionOptions::default()
                            },
                            &run(2, new)
                        )
                        .is_err()
            );
            let count = 200_000;
            let other_column = Event {
                count,
                ..event(new)
            };
            store.claim().check_append(&[other_column]).unwrap();
        }
        assert_eq!(facts(&store.open("current").profile), before);
    }
}

#[test]
fn the_refusal_names_both_events_and_the_cure() {
    let store = Store::with(&run(1, USER));
    let refusal = message(store.claim().check_append(&[event(KERNEL)]));
    for part in [
        "TIMER:100000:0:0:1 (user space only)",
        "TIMER:100000:0:1:0 (kernel only)",
        "start a new session",
        "/samples/current: ",
    ] {
        assert!(refusal.contains(part), "{refusal}");
    }
}

#[test]
fn an_event_without_samples_takes_the_new_modes() {
    let mut unsampled = Profile::default();
    unsampled.add_event(event(USER));
    let store = Store::with(&unsampled);
    store.record(true, &run(2, KERNEL));
    assert_eq!(stored_event(&store), KERNEL);
}

#[test]
fn the_modes_of_a_tree_are_told_by_its_samples() {
    let store = Store::with(&run(1, USER));
    store.keep_only_tree();
    assert!(store.claim().check_append(&[event(KERNEL)]).is_err());
    store.record(true, &run(2, USER));
    store.record(true, &run(3, USER));
    assert_eq!((stored_event(&store), store.total("current")), (USER, 15));
}
