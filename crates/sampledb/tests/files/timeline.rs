//! Slices and labels in the profile file.

use std::collections::BTreeMap;

use oprofile_sampledb::SessionStore;
use oprofile_sampledb::file::{ChecksumChain, Defect, read};
use profile::{LabelKey, Labels, Profile, Slice, Stamp, State};

use crate::common::*;

const VERSION_1: &[u8] = include_bytes!("version-1-timeline.profile");
const VERSION_2: &[u8] = include_bytes!("version-2.profile");
pub const VERSION_3: &[u8] = include_bytes!("version-3.profile");

/// Adds `count` to every stack of `profile`.
pub fn add_cells(profile: &mut Profile, slice: Option<Slice>, labels: &Labels, count: u64) {
    let stamp = Stamp {
        slice: profile.add_slice(slice),
        labels: profile.add_labels(labels),
    };
    for sample in Vec::from_iter(profile.samples()) {
        profile.add_cell(sample.context, sample.stack, stamp, count);
    }
}

pub fn timed() -> Profile {
    let mut profile = varied();
    let origin = profile.runs[0].started;
    let wide = Slice {
        origin,
        start: 16 * Slice::NARROWEST,
        width: 8 * Slice::NARROWEST,
    };
    let named = Labels::default()
        .with(LabelKey::Thread, "wörker\n")
        .with(LabelKey::Cgroup, "/a b");
    let blocked = Labels::default()
        .with(LabelKey::Thread, "/a b")
        .with(LabelKey::State, State::Blocked.name());
    for (slice, labels, count) in [
        (Some(wide), &named, 1 << 40),
        (Some(Slice::around(origin, 0)), &named, 1),
        (Some(wide), &named, 2),
        (Some(Slice::around(origin + 1, 1 << 50)), &blocked, 1),
        (None, &Labels::default(), 3),
    ] {
        add_cells(&mut profile, slice, labels, count);
    }
    profile
}

pub fn cells(profile: &Profile) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for cell in profile.cells() {
        let (slice, labels) = (cell.stamp.slice, cell.stamp.labels);
        let stamp = (profile.slice(slice), profile.labels(labels));
        let frames = Vec::from_iter(profile.stacks.frames(cell.sample.stack));
        let key = (cell.sample.context, frames, stamp);
        *sums.entry(format!("{key:?}")).or_default() += cell.sample.count;
    }
    sums
}

#[test]
fn every_version_is_read_for_ever_and_a_plain_file_is_written_alike_everywhere() {
    for file in [VERSION_1, VERSION_2, VERSION_3] {
        let stored = read(file).unwrap().profile;
        assert_eq!(facts(&stored), facts(&timed()));
        assert_eq!(cells(&stored), cells(&timed()));
    }
    assert_eq!(ChecksumChain::start(&timed()).0, VERSION_2);
}

#[test]
fn a_file_of_every_version_can_be_appended_to() {
    [VERSION_1, VERSION_2, VERSION_3]
        .into_iter()
        .for_each(append_to);
}

fn append_to(file: &[u8]) {
    let store = Store::new();
    write(&store.path("current/profile"), file);
    let mut writer = store
        .claim()
        .begin(
            SessionOptions {
                append: true,
                with_tree: false,
            },
            &begun(9, false),
        )
        .unwrap();
    writer.checkpoint(&flat(9, 7, true)).unwrap();
    writer.complete("operf.log").unwrap();
    let stored = store.open("current").profile;
    assert_eq!(stored.total(), timed().total() + 7);
    let by_stamp = |profile| Vec::from_iter(cells(profile).into_values());
    let (old, new) = (timed(), by_stamp(&stored));
    assert!(by_stamp(&old).iter().all(|count| new.contains(count)));
    assert!(
        stored
            .all_labels()
            .any(|labels| labels.state() == Some(State::Blocked))
    );
}

#[test]
fn a_reader_that_skips_the_timeline_has_the_same_totals() {
    let store = Store::with(&timed());
    let plain = SessionStore::directory(store.path("..")).without_timeline();
    let plain = plain.open("current".as_ref()).unwrap().profile;
    assert_eq!(facts(&plain), facts(&store.open("current").profile));
    assert_eq!((plain.total(), plain.cells().count()), (timed().total(), 0));
}

#[test]
fn cells_that_exceed_their_count_are_damage() {
    let mut profile = timed();
    let cell = profile.cells().next().unwrap();
    let parts = [(cell.stamp, 1 << 50)];
    profile.divide_count(cell.sample.context, cell.sample.stack, parts);
    let file = ChecksumChain::start(&profile).0;
    assert!(matches!(read(&file[..]), Err(Defect::Malformed(_))));
}

#[test]
fn a_long_recording_is_stored_in_a_thousand_slices() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(
            SessionOptions {
                with_tree: false,
                ..SessionOptions::default()
            },
            &begun(1, false),
        )
        .unwrap();
    let labels = Labels::default().with(LabelKey::Thread, "main");
    for second in 0..100 {
        let mut new = flat(1, 0, second == 99);
        for slice in 50 * second..50 * (second + 1) {
            let slice = Slice::around(new.runs[0].started, slice * Slice::NARROWEST);
            add_cells(&mut new, Some(slice), &labels, 1);
        }
        writer.checkpoint(&new).unwrap();
    }
    writer.complete("operf.log").unwrap();
    let stored = store.open("current").profile;
    assert_eq!(stored.slices().flatten().count(), 1024);
    assert!(stored.total() == 5000 && !stored.lacks_times());
}
