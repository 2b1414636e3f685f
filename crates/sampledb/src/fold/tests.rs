//! Writers with small limits.

use std::collections::BTreeMap;

use profile::*;
use tempfile::TempDir;

use super::*;
use crate::archive::ArchiveBuilder;
use crate::file::{MAX_EVENTS, MAX_RUNS};
use crate::{Claim, Result, Session, SessionOptions, SessionStore, SessionWriter};

/// A checkpoint of `stacks` samples in eight functions, with stacks that hardly ever repeat.
fn random_stacks(seed: u64, stacks: usize, depth: usize) -> Profile {
    let mut profile = Profile::default();
    let event = profile.add_event(Event::default());
    let image = profile.add_image(Image::new("/app", ImageKind::File, Identity::Unavailable));
    let mut state = seed;
    for _ in 0..stacks {
        let stack = (0..depth).fold(StackId::ROOT, |callers, _| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            let offset = Offset(state >> 61);
            profile.stacks.push(callers, Frame { image, offset })
        });
        profile.add_samples(Context::new(event, image), stack, 1);
    }
    profile.runs.push(Run {
        ended: seed,
        finished: true,
        ..Run::default()
    });
    profile
}

fn flat(profile: &Profile) -> BTreeMap<Offset, u64> {
    let mut counts = BTreeMap::new();
    for sample in profile.samples() {
        *counts.entry(sample.leaf.offset).or_default() += sample.count;
    }
    counts
}

fn limits(entries: usize, file_size: u64) -> Limits {
    Limits { entries, file_size }
}

fn begin(dir: &TempDir, limits: Limits, append: bool, first: &Profile) -> Result<SessionWriter> {
    let options = SessionOptions {
        append,
        with_tree: true,
    };
    SessionWriter::begin(Claim::new(Some(dir.path()))?, options, first, limits)
}

/// Reads the profile file while its writer lives.
fn on_disk(dir: &TempDir) -> (Profile, u64) {
    let bytes = std::fs::read(dir.path().join("samples/current/profile")).unwrap();
    let file = crate::file::read(&bytes[..]).unwrap();
    assert!(file.defect.is_none());
    (file.profile, bytes.len() as u64)
}

fn current(store: &SessionStore) -> Session {
    store.open("current".as_ref()).unwrap()
}

#[test]
fn ever_new_stacks_stay_within_each_limit_and_keep_their_functions() {
    for limits in [limits(2000, MAX_FILE_SIZE), limits(usize::MAX, 6000)] {
        let (dir, mut whole) = (TempDir::new().unwrap(), Profile::default());
        let mut warnings = Vec::new();
        for (append, seeds) in [(false, 1..30), (true, 30..60)] {
            let mut writer = begin(&dir, limits, append, &Profile::default()).unwrap();
            for mut new in seeds.map(|seed| random_stacks(seed, 10, 30)) {
                new.runs[0].started = append.into();
                writer.checkpoint(&new).unwrap();
                whole.merge(&new);
                let (stored, size) = on_disk(&dir);
                assert!(entries(writer.profile()) <= limits.entries && size <= limits.file_size);
                assert_eq!(flat(&stored), flat(&whole));
                warnings.extend(writer.take_warnings());
                assert_eq!(notice(&stored).is_some(), !warnings.is_empty());
            }
            assert_eq!(writer.complete("log").unwrap(), []);
        }
        assert!(
            warnings[0].to_string().contains("folded to a depth of"),
            "{warnings:?}"
        );
        let session = current(&SessionStore::directory(dir.path()));
        assert!(matches!(&session.warnings[..], [only] if only.to_string().contains("folded")));
        let stacks = &session.profile.stacks;
        assert!(
            stacks
                .iter()
                .all(|(_, callers, _)| callers != StackId::ROOT)
        );
        assert!(deepest(stacks) > 1);
    }
}

#[test]
fn stacks_that_repeat_are_never_folded() {
    let (dir, same) = (TempDir::new().unwrap(), random_stacks(1, 10, 30));
    let mut writer = begin(&dir, limits(400, MAX_FILE_SIZE), false, &same).unwrap();
    (0..20).for_each(|_| writer.checkpoint(&same).unwrap());
    assert_eq!(writer.complete("log").unwrap(), []);
    assert_eq!(deepest(&on_disk(&dir).0.stacks), 30);
}

#[test]
fn an_import_is_folded_only_if_it_could_not_be_read() {
    let large = random_stacks(1, 100, 30);
    for (file_size, is_folded) in [(MAX_FILE_SIZE, false), (4000, true)] {
        let dir = TempDir::new().unwrap();
        let writer = begin(&dir, limits(1000, file_size), false, &large).unwrap();
        assert_eq!(writer.complete("log").unwrap().len(), is_folded.into());
        let (stored, size) = on_disk(&dir);
        assert!(size <= file_size && (deepest(&stored.stacks) < 30) == is_folded);
        assert_eq!(flat(&stored), flat(&large));
    }
}

#[test]
fn a_stack_that_is_too_deep_to_read_is_cut() {
    let (dir, deep) = (TempDir::new().unwrap(), MAX_STACK_DEPTH + 1);
    let mut writer = begin(&dir, Limits::default(), false, &random_stacks(0, 0, 0)).unwrap();
    writer.checkpoint(&random_stacks(1, 1, deep)).unwrap();
    assert_eq!(deepest(&on_disk(&dir).0.stacks), MAX_STACK_DEPTH);
    assert_eq!(writer.take_warnings().len(), 1);
}

#[test]
fn what_folding_cannot_make_readable_is_refused_and_the_file_stays() {
    let [mut events, mut runs, mut name] = [(); 3].map(|()| random_stacks(2, 1, 1));
    for count in 0..=MAX_EVENTS as u64 {
        let event = Event::default();
        events.add_event(Event { count, ..event });
    }
    *runs.runs = vec![Run::default(); MAX_RUNS + 1];
    name.runs[0].host = "x".repeat(5000);
    for (new, limit) in [(events, "events"), (runs, "runs"), (name, "bytes")] {
        let dir = TempDir::new().unwrap();
        let mut writer = begin(&dir, limits(1000, 4000), false, &random_stacks(1, 5, 1)).unwrap();
        if limit == "runs" {
            writer.replace(new);
        } else {
            assert!(writer.checkpoint(&new).is_err());
        }
        let refusal = writer.publish().unwrap_err().to_string();
        assert!(refusal.contains(limit), "{refusal}");
        assert_eq!(on_disk(&dir).0.total(), 5);
    }
}

#[test]
fn a_tree_that_cannot_be_written_costs_a_warning_and_leaves_no_older_one() {
    let (dir, new) = (TempDir::new().unwrap(), random_stacks(1, 5, 1));
    let has = |name| dir.path().join("samples/current").join(name).exists();
    let writer = begin(&dir, Limits::default(), false, &new).unwrap();
    assert!(writer.complete("log").unwrap().is_empty() && has("{root}"));

    // The smallest sample file is larger than this.
    let mut writer = begin(&dir, limits(1000, 2000), true, &new).unwrap();
    writer.publish().unwrap();
    assert!(!has("{root}") && !has(".staging") && has("stats"));
    for warnings in [writer.take_warnings(), writer.complete("log").unwrap()] {
        assert!(matches!(&warnings[..], [only] if only.to_string().contains("sample tree")));
    }
    assert_eq!(on_disk(&dir).0.total(), 10);
}

#[test]
fn an_archive_is_folded_or_refused_rather_than_unreadable() {
    let large = random_stacks(1, 100, 30);
    for file_size in [4000, 10] {
        let (dir, mut archive) = (TempDir::new().unwrap(), ArchiveBuilder::default());
        archive.limits = limits(usize::MAX, file_size);
        archive.add_profile("current".as_ref(), &[&Session::empty(dir.path())], &large);
        let written = archive.write_directory(dir.path());
        if file_size == 10 {
            assert!(written.unwrap_err().to_string().contains("of 10 bytes"));
            continue;
        }
        assert_eq!(
            (written.unwrap().len(), archive.take_warnings().len()),
            (0, 1)
        );
        let session = current(&SessionStore::archive(dir.path()).unwrap());
        assert!(session.warnings[0].to_string().contains("folded"));
        assert_eq!(flat(&session.profile), flat(&large));
    }
}
