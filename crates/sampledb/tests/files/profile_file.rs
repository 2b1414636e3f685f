//! The profile file: what it keeps, and that no damage to it goes unnoticed.

use std::fs;

use oprofile_sampledb::file::{ChecksumChain, Defect, read};
use profile::{Frame, LabelKey, MAX_NAME_LEN, MAX_STACK_DEPTH, Profile};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::common::*;

const VERSION_1: &[u8] = include_bytes!("version-1.profile");

/// A file of the given version with one block, made as docs/internals/file-layouts.md says.
pub fn framed(version: u32, body: &[u8]) -> Vec<u8> {
    let mut covered = [&b"\x89OPROF\r\n"[..], &version.to_le_bytes()].concat();
    let mut file = [&covered[..], &crc32fast::hash(&covered).to_le_bytes()].concat();
    covered.extend((body.len() as u64).to_le_bytes());
    covered.extend(crc32fast::hash(body).to_le_bytes());
    file.extend(&covered[12..]);
    file.extend(crc32fast::hash(&covered).to_le_bytes());
    [&file, body].concat()
}

pub fn body_of(file: &[u8]) -> &[u8] {
    &file[32..]
}

#[test]
fn a_file_of_version_1_is_read_for_ever() {
    let contents = read(VERSION_1).unwrap();
    assert!(contents.defect.is_none());
    assert_eq!(framed(1, body_of(VERSION_1)), VERSION_1);
    assert_eq!(contents.profile.total(), 5_000_000_612);
    assert_eq!(facts(&contents.profile), facts(&varied()));
}

#[test]
fn a_newer_version_is_refused_by_name_even_beside_a_tree() {
    let store = Store::with(&varied());
    fs::write(store.path("current/profile"), framed(4, b"")).unwrap();
    let refusal = message(store.try_open("current"));
    assert!(refusal.contains("profile format version 4"), "{refusal}");
    assert!(message(store.claim().current()).contains("version 4"));
}

#[test]
fn an_unknown_section_is_skipped_only_if_it_is_optional() {
    let with_section = |tag| framed(1, &[body_of(VERSION_1), &[tag, 2, 0xff, 0xff]].concat());
    let contents = read(&with_section(100)[..]).unwrap();
    assert_eq!(facts(&contents.profile), facts(&varied()));
    assert!(matches!(
        read(&with_section(101)[..]),
        Err(Defect::NewerSection(101))
    ));
}

#[test]
fn appending_refuses_a_section_that_it_would_lose() {
    let store = Store::new();
    let file = framed(1, &[body_of(VERSION_1), &[100, 1, 0]].concat());
    write(&store.path("current/profile"), &file);
    assert_eq!(store.total("current"), varied().total());
    assert!(message(store.claim().current()).contains("section (type 100)"));
}

#[test]
fn a_label_of_a_later_release_is_left_out_and_not_appended_to() {
    let mut body = body_of(include_bytes!("version-2.profile")).to_vec();
    let key = body.windows(6).position(|word| word == b"thread").unwrap();
    body[key..key + 6].copy_from_slice(b"future");
    let store = Store::new();
    write(&store.path("current/profile"), framed(2, &body));
    let profile = store.open("current").profile;
    let has = |key| profile.all_labels().any(|labels| labels.get(key).is_some());
    assert!(has(LabelKey::Cgroup) && !has(LabelKey::Thread));
    assert!(message(store.claim().current()).contains("section (type 14)"));
}

/// A file as a recorder leaves it when it is killed before it compacts: where each block ends.
fn journal() -> (Vec<u8>, Vec<usize>) {
    let (mut bytes, mut chain) = ChecksumChain::start(&begun(1, false));
    let mut ends = vec![bytes.len()];
    for (count, finished) in [(10, false), (20, false), (30, true)] {
        chain.push_block(&mut bytes, &flat(1, count, finished));
        ends.push(bytes.len());
    }
    (bytes, ends)
}

#[test]
fn any_change_gives_a_message() {
    let (whole, ends) = journal();
    let store = Store::new();
    let path = store.path("current/profile");
    write(&path, &whole);
    assert_eq!(store.total("current"), 60);

    let mut changed = vec![
        [&whole[..ends[0]], &whole[ends[1]..]].concat(),
        [&whole[..ends[2]], &whole[ends[1]..]].concat(),
        [&whole[..], &[0]].concat(),
    ];
    for at in 0..whole.len() {
        changed.push(whole[..at].to_vec());
        changed.push(whole.clone());
        changed.last_mut().unwrap()[at] ^= 1 << (at % 8);
    }
    for bytes in changed {
        fs::write(&path, &bytes).unwrap();
        if let Ok(session) = store.try_open("current") {
            assert!(!session.warnings.is_empty(), "{bytes:?}");
            assert!([0, 10, 30, 60].contains(&session.profile.total()));
        }
    }
}

#[test]
fn half_a_block_is_no_damage_but_a_bad_one_stops_appending() {
    let (mut bytes, ends) = journal();
    let store = Store::new();
    write(&store.path("current/profile"), &bytes[..ends[2] + 20]);
    assert_eq!(store.claim().current().unwrap().total(), 30);
    bytes[ends[1] + 20] ^= 1;
    write(&store.path("current/profile"), &bytes);
    assert!(message(store.claim().current()).contains("cannot be read whole"));
}

#[test]
fn the_tree_stands_in_for_a_damaged_file() {
    let store = Store::with(&flat(1, 42, true));
    fs::write(store.path("current/profile"), "junk").unwrap();
    let session = store.open("current");
    assert_eq!(session.profile.total(), 42);
    assert!(
        session.warnings[0]
            .to_string()
            .contains("current/profile: not a profile file")
    );
}

#[test]
fn stacks_are_read_up_to_the_limit() {
    let of_depth = |depth| {
        let mut profile = flat(1, 1, true);
        let sample = profile.samples().next().unwrap();
        let push = |callers, frame: Frame| profile.stacks.push(callers, frame);
        std::iter::repeat_n(sample.leaf, depth - 1).fold(sample.stack, push);
        read(&ChecksumChain::start(&profile).0[..])
            .map(|contents| contents.profile.stacks.iter().len())
    };
    assert_eq!(of_depth(MAX_STACK_DEPTH).unwrap(), MAX_STACK_DEPTH);
    let refusal = of_depth(MAX_STACK_DEPTH + 1).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "exceeds the limit of 65536 frames in a stack"
    );
}

#[test]
fn a_long_name_is_cut_when_written_and_refused_when_read() {
    let mut profile = begun(1, true);
    profile.runs[0].host = "€".repeat(MAX_NAME_LEN);
    let host = &read(&ChecksumChain::start(&profile).0[..])
        .unwrap()
        .profile
        .runs[0]
        .host;
    assert_eq!(*host, "€".repeat(MAX_NAME_LEN / 3));

    // One event, whose name is said to have 2^28 bytes.
    let refusal = read(&framed(1, &[1, 6, 1, 0x80, 0x80, 0x80, 0x80, 1])[..]).unwrap_err();
    assert_eq!(
        refusal.to_string(),
        "exceeds the limit of 1048576 bytes in a name"
    );
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn blocks_add_up(blocks in vec(vec((vec((0..3usize, any::<u64>()), 1..5), 1..1u64 << 40), 0..4), 1..4)) {
        let images = ["/a", "/b", "/c"].map(file);
        let mut sum = Profile::default();
        let (mut bytes, mut chain) = ChecksumChain::start(&sum);
        for samples in blocks {
            let mut block = begun(1, false);
            for (frames, count) in samples {
                let frames: Vec<_> = frames.iter().map(|&(i, at)| (&images[i], at)).collect();
                add(&mut block, &frames, count);
            }
            chain.push_block(&mut bytes, &block);
            sum.merge(&block);
        }
        prop_assert_eq!(facts(&read(&bytes[..]).unwrap().profile), facts(&sum));
    }

    #[test]
    fn a_forged_block_is_refused_or_sound(changes in vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut body = body_of(VERSION_1).to_vec();
        for (at, byte) in changes {
            *at.get_mut(&mut body) = byte;
        }
        if let Ok(contents) = read(&framed(1, &body)[..]) {
            // Merging follows every id.
            let mut copy = Profile::default();
            copy.merge(&contents.profile);
            let again = read(&ChecksumChain::start(&copy).0[..]).unwrap().profile;
            prop_assert_eq!(again.total(), contents.profile.total());
        }
    }
}
