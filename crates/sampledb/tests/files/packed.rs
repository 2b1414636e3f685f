//! The packed file of a rotated session: it loses nothing, and is much smaller.

use std::fs;

use oprofile_sampledb::SessionStore;
use oprofile_sampledb::file::{ChecksumChain, Defect, Encoding, read};
use profile::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::*;
use crate::profile_file::{body_of, framed};
use crate::timeline::{VERSION_3, add_cells, cells, timed};

fn packed(profile: &Profile) -> Vec<u8> {
    ChecksumChain::start_as(Encoding::Packed, profile).0
}

fn version_of(file: &[u8]) -> u8 {
    file[8]
}

#[test]
fn rotation_packs_the_session_that_it_closes_and_no_other() {
    let (store, closed) = (Store::new(), timed());
    let options = SessionOptions {
        with_tree: false,
        ..SessionOptions::default()
    };
    let mut writer = store.claim().begin(options, &closed).unwrap();
    writer.rotate(&flat(9, 7, false)).unwrap();

    let name = "20231114T221320Z";
    let version = |name| version_of(&fs::read(store.path(name).join("profile")).unwrap());
    assert_eq!([name, "current"].map(version), [3, 2]);
    let stored = store.open(name).profile;
    assert_eq!(
        (facts(&stored), cells(&stored)),
        (facts(&closed), cells(&closed))
    );
    let plain = SessionStore::directory(store.dir()).without_timeline();
    let plain = plain.open(name.as_ref()).unwrap().profile;
    assert_eq!((facts(&plain), plain.cells().count()), (facts(&closed), 0));
}

/// Samples of a program in which each function calls three others, each from a place of its own.
fn calls(samples: u64) -> Profile {
    let (mut profile, app) = (begun(1, true), file("/bin/app"));
    for sample in 0..samples {
        let (mut choices, mut function) = (sample.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 8, 0);
        let stack = [(); 12].map(|()| {
            let call = choices % 3;
            let frame = (&app, 0x10_0000 + function * 0x1230 + call * 40);
            (choices, function) = (choices / 3, (function * 31 + call * 101 + 7) % 300);
            frame
        });
        add(&mut profile, &stack, 1);
    }
    profile
}

#[test]
fn stacks_take_under_a_third_of_their_plain_size() {
    let profile = calls(2000);
    let (small, plain) = (packed(&profile), ChecksumChain::start(&profile).0);
    assert!(
        3 * small.len() < plain.len(),
        "{} of {}",
        small.len(),
        plain.len()
    );
    assert_eq!(facts(&read(&small[..]).unwrap().profile), facts(&profile));
}

#[test]
fn what_shrinks_too_well_is_padded_and_is_refused_without_its_padding() {
    let mut profile = flat(1, 1, true);
    profile.books.throttled.insert("x".repeat(100_000));
    profile.runs.clear();
    let file = packed(&profile);
    assert_eq!(read(&file[..]).unwrap().profile.books, profile.books);

    // An empty list of runs, and then the packed section, whose length has two bytes.
    let (start, contents) = body_of(&file).split_at(6);
    assert_eq!(start[..4], [11, 1, 0, 17]);
    let body = [&[17, 0x80, 8], &contents[..1024]].concat();
    let refusal = read(&framed(3, &body)[..]).unwrap_err();
    assert!(
        matches!(refusal, Defect::Limit { limit: 16_384, .. }),
        "{refusal}"
    );
}

/// Numbers that are mostly small, so that they meet, and otherwise of any size.
fn number() -> impl Strategy<Value = u64> {
    prop_oneof![4 => 0..24_u64, 2 => 5000..5100_u64, 1 => any::<u64>(), 1 => Just(u64::MAX)]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_profile_comes_back_whole(
        functions in vec((0..3usize, number(), number(), number(), ".{0,5}"), 0..10),
        stacks in vec((vec((0..3usize, number()), 1..4), 0..1u64 << 40), 0..60),
        stamps in vec((0..300_u64, 0..3_u8, 0..4_u64), 0..4),
    ) {
        let source = Image::new("/a.py", ImageKind::Source(Language::Python), Identity::Unrecorded);
        let mut images = [file("/a"), file("/b"), source];
        for (image, start, size, address, name) in functions {
            let (size, start, address) = (size.min(u64::MAX - start), Offset(start), LinkAddr(address));
            images[image].functions.insert(Function { start, size, address, name });
        }
        let mut profile = begun(1, true);
        for (frames, count) in stacks {
            let frames = Vec::from_iter(frames.iter().map(|&(image, at)| (&images[image], at)));
            add(&mut profile, &frames, count);
        }
        for (slice, thread, count) in stamps {
            let slice = (slice > 20).then(|| Slice::around(1, slice * Slice::NARROWEST));
            let labels = Labels::default().with(LabelKey::Thread, thread.to_string());
            add_cells(&mut profile, slice, &labels, count);
        }
        let stored = read(&packed(&profile)[..]).unwrap().profile;
        prop_assert_eq!(facts(&stored), facts(&profile));
        prop_assert_eq!(cells(&stored), cells(&profile));
    }

    #[test]
    fn a_forged_block_is_refused_or_sound(changes in vec(any::<(prop::sample::Index, u8)>(), 1..3)) {
        for (at, byte) in changes {
            let mut body = body_of(VERSION_3).to_vec();
            *at.get_mut(&mut body) = byte;
            if let Ok(contents) = read(&framed(3, &body)[..]) {
                let again = read(&packed(&contents.profile)[..]).unwrap().profile;
                prop_assert_eq!(again.total(), contents.profile.total());
            }
        }
    }
}
