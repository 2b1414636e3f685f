//! Events that differ only in their user and kernel modes never share a column unnoticed.

use oprofile_sampledb::archive::ArchiveBuilder;
use oprofile_sampledb::{MixedModes, SessionStore};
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
            assert!(new == old || store.claim().begin(true, true, &run(2, new)).is_err());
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

#[test]
fn sessions_of_other_modes_are_added_up_with_a_warning_and_claim_neither() {
    let stores = [USER, USER, KERNEL].map(|modes| Store::with(&run(1, modes)));
    let [user, same, kernel] = stores.each_ref().map(|store| store.open("current"));
    let (mut sum, mut archive) = (user.profile.clone(), ArchiveBuilder::default());
    assert_eq!(MixedModes::among(&[&user, &same]).mark(&mut sum), [""; 0]);
    sum.merge(&kernel.profile);
    let mut marked = sum.clone();
    let warnings = MixedModes::among(&[&user, &same, &kernel]).mark(&mut marked);
    assert!(matches!(&warnings[..], [only] if only.contains("(kernel only)")));
    assert_eq!(marked.event(EventId(0)), &event(BOTH));

    archive.add_profile("current".as_ref(), &[&user, &kernel], &sum);
    assert_eq!(archive.take_warnings(), warnings);
    let copy = Store::new();
    archive.write_directory(copy.dir()).unwrap();
    let copy = SessionStore::archive(copy.dir()).unwrap();
    let sum = copy.open("current".as_ref()).unwrap().profile;
    assert_eq!((sum.event(EventId(0)), sum.total()), (&event(BOTH), 10));
}
