//! Who can keep a recorder out: not a reader, but any recorder.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use oprofile_sampledb::Claim;

use crate::common::*;

/// Locks `samples` and every file in it that other users can open.
fn lock_as_a_reader(store: &Store, lock: fn(&File) -> std::io::Result<()>) -> Vec<File> {
    let entries = fs::read_dir(store.path("")).unwrap().flatten();
    let open_to_others = entries
        .filter(|entry| entry.metadata().unwrap().permissions().mode() & 0o077 != 0)
        .map(|entry| entry.path());
    let paths = open_to_others.chain([store.path("")]);
    let files: Vec<_> = paths.map(|path| File::open(path).unwrap()).collect();
    files.iter().for_each(|file| lock(file).unwrap());
    files
}

/// Leaves what a recorder leaves that is killed.
fn crash(store: &Store) {
    let writer = store
        .claim()
        .begin(SessionOptions::default(), &begun(1, false));
    let names = [".lock", ".recorder"];
    for name in names {
        fs::copy(store.path(name), store.dir().join(name)).unwrap();
    }
    drop(writer);
    for name in names {
        fs::rename(store.dir().join(name), store.path(name)).unwrap();
    }
}

#[test]
fn a_reader_cannot_keep_a_recorder_out() {
    for lock in [File::lock, File::lock_shared] {
        for has_crashed in [false, true] {
            let store = Store::with(&flat(1, 1, true));
            if has_crashed {
                crash(&store);
            }
            let held = lock_as_a_reader(&store, lock);
            let _recorder = store.claim();
            let second = || message(Claim::new(Some(store.dir())));
            assert!(second().contains("another profiler (pid "));
            drop(held);
            assert!(second().contains("another profiler (pid "));
        }
    }
}

#[test]
fn a_recorder_that_has_no_lock_on_the_directory_is_still_seen() {
    let store = Store::with(&flat(1, 1, true));
    let _held = lock_as_a_reader(&store, File::lock_shared);
    let _writer = store
        .claim()
        .begin(SessionOptions::default(), &flat(2, 8, false));
    let warnings = store.open("current").warnings;
    assert!(
        matches!(&warnings[..], [only] if only.to_string().contains("no progress")),
        "{warnings:?}"
    );
}

#[test]
fn a_recorder_that_locks_only_the_directory_is_seen_and_respected() {
    let store = Store::new();
    drop(
        store
            .claim()
            .begin(SessionOptions::default(), &flat(1, 8, false)),
    );
    let directory = File::open(store.path("")).unwrap();
    directory.lock().unwrap();
    fs::write(store.path(".recorder"), format!("{:63}\n", "77 paused 0 0")).unwrap();
    assert!(message(Claim::new(Some(store.dir()))).contains("another profiler (pid 77)"));
    assert_eq!(store.open("current").warnings, []);

    directory.unlock().unwrap();
    assert!(
        store.open("current").warnings[0]
            .to_string()
            .contains("was cut short")
    );
    store.record(false, &flat(2, 2, true));
}

#[test]
fn a_reader_that_probes_only_the_directory_sees_a_recorder() {
    let store = Store::with(&flat(1, 1, true));
    let is_locked = || {
        File::open(store.path(""))
            .unwrap()
            .try_lock_shared()
            .is_err()
    };
    let claim = store.claim();
    assert!(is_locked());
    let status = fs::read_to_string(store.path(".recorder")).unwrap();
    let start = format!("{} starting 0 0 ", std::process::id());
    assert!(status.len() == 64 && status.starts_with(&start), "{status}");
    drop(claim);

    let held = lock_as_a_reader(&store, File::lock_shared);
    let claim = store.claim();
    held.iter().for_each(|file| file.unlock().unwrap());
    let _writer = claim.begin(SessionOptions::default(), &begun(2, false));
    assert!(is_locked());
}

#[test]
fn recorders_that_race_never_hold_the_directory_together() {
    let (store, is_held) = (Store::new(), AtomicBool::new(false));
    let record = || {
        let claims = std::iter::repeat_with(|| Claim::new(Some(store.dir())));
        for _claim in claims.flatten().take(50) {
            assert!(!is_held.swap(true, Ordering::SeqCst));
            std::thread::yield_now();
            is_held.store(false, Ordering::SeqCst);
        }
    };
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(record))));
}
