//! The life of a session directory: rotation, appending, the lock, and readers that wait.

use std::fs;
use std::thread;
use std::time::{Duration, SystemTime};

use oprofile_sampledb::{Claim, SessionStore};
use profile::{ImageKind, Profile, Unplaced, Whereabouts};

use crate::common::*;

/// A checkpoint that begins now.
fn checkpoint(count: u64, finished: bool) -> Profile {
    let mut profile = flat(1, count, finished);
    profile.runs[0].ended = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64;
    profile
}

/// What a reader gets that starts before `recorder` goes on.
fn read_during(store: &Store, recorder: impl FnOnce()) -> (u64, Vec<profile::Notice>) {
    let location = SessionStore::directory(store.dir());
    thread::scope(|scope| {
        let reader = scope.spawn(|| location.open("current".as_ref()).unwrap());
        thread::sleep(Duration::from_millis(50));
        recorder();
        let session = reader.join().unwrap();
        (session.profile.total(), session.warnings)
    })
}

#[test]
fn each_recording_moves_the_last_to_previous() {
    let store = Store::new();
    for count in 1..=3 {
        store.record(false, &flat(count, count, true));
    }
    assert_eq!([store.total("previous"), store.total("current")], [2, 3]);
    let entries = fs::read_dir(store.path("")).unwrap().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
    names.sort();
    assert_eq!(names, ["current", "operf.log", "previous"]);
    assert!(
        fs::read_to_string(store.dir().join("abi"))
            .unwrap()
            .starts_with("sizeof_double 8\n")
    );
    assert_eq!(store.total("absent"), 0);
    assert_eq!(store.total(store.path("previous").to_str().unwrap()), 2);
}

#[test]
fn a_claim_that_is_given_up_changes_nothing() {
    let store = Store::with(&flat(1, 5, true));
    let before = files_below(store.dir());
    drop(store.claim());
    assert_eq!(files_below(store.dir()), before);
}

#[test]
fn appending_keeps_the_samples_and_jit_code_of_a_tree() {
    let store = Store::with(&varied());
    store.keep_only_tree();
    store.record(true, &flat(2, 1000, true));
    let mut expected = varied();
    expected.merge(&flat(2, 1000, true));
    for _from_file_then_from_tree in 0..2 {
        let profile = store.open("current").profile;
        assert_eq!(counts(&profile), counts(&expected));
        let (_, jit) = profile
            .images()
            .find(|(_, i)| i.kind == ImageKind::Jit { tgid: 77 })
            .unwrap();
        let Whereabouts::InSession(object) = &jit.whereabouts else {
            panic!("{jit:?}")
        };
        assert_eq!(fs::read(object).unwrap(), b"code");
        let _ = fs::remove_file(store.path("current/profile"));
    }
    let log = fs::read_to_string(store.path("operf.log")).unwrap();
    assert!(
        log.contains("Nr. non-backtrace samples: 1000\nNr. kernel samples: 0\n"),
        "{log}"
    );
}

#[test]
fn appending_without_a_tree_leaves_no_outdated_one() {
    let store = Store::with(&flat(1, 5, true));
    let writer = store.claim().begin(
        SessionOptions {
            append: true,
            with_tree: false,
        },
        &flat(2, 6, true),
    );
    writer.unwrap().complete("operf.log").unwrap();
    assert_eq!(store.total("current"), 11);
    assert_eq!(
        files_below(&store.path("current")),
        [store.path("current/profile")]
    );
}

#[test]
fn a_recording_that_never_finished_says_so() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &begun(1, false))
        .unwrap();
    writer.checkpoint(&flat(1, 7, false)).unwrap();
    drop(writer);
    let session = store.open("current");
    assert_eq!((session.profile.total(), session.warnings.len()), (7, 1));
    assert!(session.warnings[0].to_string().contains("was cut short"));
}

#[test]
fn the_file_does_not_grow_with_time() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &begun(1, false))
        .unwrap();
    let mut block = flat(1, 1, false);
    block.runs[0].command = Some("x".repeat(1000));
    for _ in 0..2000 {
        writer.checkpoint(&block).unwrap();
        assert!(fs::metadata(store.path("current/profile")).unwrap().len() < 300_000);
    }
    writer.set_paused(true).unwrap();
    assert_eq!(store.total("current"), 2000);
}

#[test]
fn resetting_and_saving_leave_previous_alone() {
    let store = Store::with(&flat(1, 1, true));
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &flat(2, 2, false))
        .unwrap();
    writer.save_as("kept".as_ref(), &flat(3, 3, false)).unwrap();
    for name in ["kept", "current", "../out", ".hidden", ""] {
        assert!(
            writer.save_as(name.as_ref(), &begun(9, false)).is_err(),
            "{name}"
        );
    }
    writer.reset(&flat(4, 4, false)).unwrap();
    writer.checkpoint(&flat(4, 40, true)).unwrap();
    writer.complete("oprofiled.log").unwrap();
    let names = SessionStore::directory(store.dir()).session_names();
    let totals: Vec<_> = names
        .iter()
        .map(|name| (&name[..], store.total(name)))
        .collect();
    assert_eq!(totals, [("current", 44), ("kept", 2), ("previous", 1)]);
}

#[test]
fn a_second_recorder_is_refused_unless_the_first_is_finishing() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &begun(1, false))
        .unwrap();
    let refusal = message(Claim::new(Some(store.dir())));
    assert!(refusal.contains(&format!("another profiler (pid {})", std::process::id())));
    writer.checkpoint(&flat(1, 3, true)).unwrap();
    thread::scope(|scope| {
        let second = scope.spawn(|| store.claim().current().unwrap().total());
        thread::sleep(Duration::from_millis(50));
        writer.complete("operf.log").unwrap();
        assert_eq!(second.join().unwrap(), 3);
    });
}

#[test]
fn a_reader_waits_for_a_checkpoint_that_began_after_it() {
    let store = Store::with(&flat(9, 1000, true));
    let (claim, early) = (store.claim(), checkpoint(1, false));
    let mut still_recording = None;
    let read = read_during(&store, || {
        let mut first = begun(1, false);
        first.runs = early.runs.clone();
        let mut writer = claim.begin(SessionOptions::default(), &first).unwrap();
        writer.checkpoint(&early).unwrap();
        thread::sleep(Duration::from_millis(50));
        writer.checkpoint(&checkpoint(2, false)).unwrap();
        still_recording = Some(writer);
    });
    assert_eq!(read, (3, vec![]));
}

#[test]
fn a_reader_waits_for_the_last_changes_of_a_recorder_that_is_finishing() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &begun(1, false))
        .unwrap();
    let read = read_during(&store, || {
        writer.checkpoint(&checkpoint(1, true)).unwrap();
        thread::sleep(Duration::from_millis(50));
        writer.replace(flat(1, 2, true));
        writer.complete("operf.log").unwrap();
    });
    assert_eq!(read, (2, vec![]));
}

#[test]
fn a_reader_waits_for_a_recorder_that_is_slow_at_naming() {
    let store = Store::new();
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &flat(1, 8, false))
        .unwrap();
    let read = read_during(&store, || {
        writer.while_working(|| thread::sleep(Duration::from_secs(4)));
        writer.checkpoint(&flat(1, 2, true)).unwrap();
        writer.complete("operf.log").unwrap();
    });
    assert_eq!(read, (10, Vec::new()));
}

#[test]
fn a_reader_waits_out_a_backlog_of_checkpoints() {
    let store = Store::new();
    let [first, backlog @ ..] = [(); 5].map(|()| checkpoint(1, false));
    let mut writer = store
        .claim()
        .begin(SessionOptions::default(), &first)
        .unwrap();
    let read = read_during(&store, || {
        for old in &backlog {
            writer.checkpoint(old).unwrap();
            thread::sleep(Duration::from_millis(30));
        }
        writer.checkpoint(&checkpoint(1, true)).unwrap();
        writer.complete("operf.log").unwrap();
    });
    assert_eq!(read, (6, Vec::new()));
}

#[test]
fn a_reader_gives_up_on_a_recorder_that_stalls() {
    let store = Store::new();
    let _writer = store
        .claim()
        .begin(SessionOptions::default(), &flat(1, 8, false))
        .unwrap();
    let (total, warnings) = read_during(&store, || {});
    assert_eq!((total, warnings.len()), (8, 1));
    assert!(
        warnings[0].to_string().contains("no progress"),
        "{warnings:?}"
    );
}

#[test]
fn previous_is_whole_after_each_step_of_a_rotation() {
    let steps = [
        ("previous", ".discarded"),
        ("current", "previous"),
        (".next", "current"),
    ];
    for (done, previous) in [(0, 1), (1, 1), (2, 2), (3, 2)] {
        let store = Store::with(&flat(1, 1, true));
        store.record(false, &flat(2, 2, true));
        fs::rename(
            Store::with(&flat(3, 3, true)).path("current"),
            store.path(".next"),
        )
        .unwrap();
        for (from, to) in &steps[..done] {
            fs::rename(store.path(from), store.path(to)).unwrap();
        }
        assert_eq!(store.total("previous"), previous, "after {done} steps");
        store.record(false, &flat(4, 4, true));
        let latest = if done == 3 { 3 } else { 2 };
        assert_eq!(
            [store.total("previous"), store.total("current")],
            [latest, 4]
        );
    }
}

#[test]
fn a_session_is_saved_or_reset_without_a_recorder() {
    let store = Store::with(&flat(1, 1, true));
    assert!(store.claim().save_as("kept".as_ref()).unwrap());
    assert!(!store.claim().save_as("nothing".as_ref()).unwrap());
    store.record(true, &flat(2, 2, true));
    store.claim().reset().unwrap();
    assert_eq!([store.total("kept"), store.total("current")], [1, 0]);
}

#[test]
fn a_recorder_that_dies_is_cut_short_only_if_it_was_sampling() {
    for (resets, resumes) in [(false, false), (true, false), (false, true), (true, true)] {
        let store = Store::new();
        let mut writer = store
            .claim()
            .begin(SessionOptions::default(), &flat(1, 1, false))
            .unwrap();
        writer.set_paused(true).unwrap();
        if resets {
            writer.reset(&begun(1, false)).unwrap();
        }
        writer.set_paused(!resumes).unwrap();
        writer.checkpoint(&flat(1, 2, false)).unwrap();
        drop(writer);
        assert_eq!(store.open("current").warnings.len(), usize::from(resumes));
    }
}

#[test]
fn what_was_left_undeleted_is_no_session_and_goes_with_the_next_recording() {
    let uses: [fn(&Store); 3] = [
        |store| store.record(false, &flat(2, 2, true)),
        |store| store.record(true, &flat(2, 2, true)),
        |store| store.claim().reset().unwrap(),
    ];
    for use_again in uses {
        let store = Store::with(&flat(1, 1, true));
        let left = store.path(".deleted-1-1");
        fs::rename(Store::with(&flat(9, 9, true)).path("current"), &left).unwrap();
        let names = SessionStore::directory(store.dir()).session_names();
        assert_eq!(names, ["current"]);
        assert_eq!(store.total(left.to_str().unwrap()), 0);
        use_again(&store);
        assert!(!left.exists());
    }
}

#[test]
fn counts_that_are_weighed_leave_the_number_of_real_samples_alone() {
    let mut profile = flat(1, 700, true);
    profile.books.received = 12;
    profile.books.unplaced.insert(Unplaced::NoMapping, 2);
    let store = Store::with(&profile);
    let log = fs::read_to_string(store.path("operf.log")).unwrap();
    for line in ["non-backtrace samples: 12", "user space samples: 700"] {
        assert!(log.contains(&format!("Nr. {line}\n")), "{log}");
    }
    for _from_file_then_from_tree in 0..2 {
        let read = store.open("current").profile;
        assert_eq!((read.total(), &read.books), (700, &profile.books));
        let _ = fs::remove_file(store.path("current/profile"));
    }
}
