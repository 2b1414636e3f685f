//! A session directory in which somebody has planted things.

use std::fs;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::Path;

use oprofile_sampledb::Claim;
use profile::Whereabouts;
use rustix::fs::{CWD, Mode, mkfifoat};
use test_support::{is_root, need};

use crate::common::*;

/// Every name that a recorder or a reader opens, relative to the session directory.
const NAMES: [&str; 18] = [
    "abi",
    ".abi.new",
    "samples",
    "samples/.lock",
    "samples/.recorder",
    "samples/.next",
    "samples/.discarded",
    "samples/operf.log",
    "samples/previous",
    "samples/current",
    "samples/current/profile",
    "samples/current/.profile.new",
    "samples/current/.staging",
    "samples/current/stats",
    "samples/current/stats/total_samples",
    "samples/current/jit",
    "samples/current/{root}",
    "samples/current/{root}/bin/app/{dep}/{root}/bin/app/TIMER.100000.0.all.all.all",
];

/// Records into and reads from a directory in which `plant` has replaced each name in turn.
fn use_with_planted(plant: impl Fn(&Path, &str), check: impl Fn(&str, Option<u64>)) {
    for (name, append) in NAMES.iter().flat_map(|name| [(name, false), (name, true)]) {
        let store = Store::with(&flat(1, 1, true));
        if name.contains("{root}") || name.contains("stats") {
            store.keep_only_tree();
        }
        let path = store.dir().join(name);
        let _ = (fs::remove_file(&path), fs::remove_dir_all(&path));
        plant(&path, name);
        let total = |name| {
            store
                .try_open(name)
                .ok()
                .map(|session| session.profile.total())
        };
        let totals = [total("current"), total("previous")];
        let _ = Claim::new(Some(store.dir())).and_then(|claim| {
            let mut writer = claim.begin(
                SessionOptions {
                    append,
                    ..SessionOptions::default()
                },
                &flat(2, 2, true),
            )?;
            writer.add_jit_object(&jit_image(), b"code")?;
            writer.complete("operf.log")
        });
        totals.into_iter().for_each(|total| check(name, total));
    }
}

#[test]
fn root_follows_no_link_of_another_user() {
    if !need("root", is_root()) {
        return;
    }
    let victim = Store::with(&flat(1, 1000, true));
    victim.record(false, &flat(2, 1000, true));
    let contents = || {
        let files = files_below(victim.dir()).into_iter();
        files
            .map(|file| (fs::read(&file).unwrap(), file))
            .collect::<Vec<_>>()
    };
    let before = contents();
    use_with_planted(
        |path, name| {
            symlink(victim.dir().join(name), path).unwrap();
            lchown(path, Some(4242), None).unwrap();
        },
        |name, total| {
            assert!(total.unwrap_or(0) <= 1, "read through {name}");
            assert!(contents() == before, "wrote through {name}");
        },
    );
}

#[test]
fn nothing_blocks_on_a_fifo() {
    use_with_planted(
        |path, _| mkfifoat(CWD, path, Mode::RWXU).unwrap(),
        |name, total| assert!(total.unwrap_or(0) <= 1, "{name}"),
    );
}

#[test]
fn the_log_is_not_written_through_a_hard_link() {
    let store = Store::new();
    write(&store.path("victim"), "mine");
    fs::hard_link(store.path("victim"), store.path("operf.log")).unwrap();
    let writer = store
        .claim()
        .begin(SessionOptions::default(), &flat(1, 1, true))
        .unwrap();
    assert!(message(writer.complete("operf.log")).contains("operf.log: not a regular file"));
    assert_eq!(fs::read(store.path("victim")).unwrap(), b"mine");
    assert_eq!(store.total("current"), 1);
}

#[test]
fn ones_own_link_to_a_bigger_disk_is_followed() {
    let (store, disk) = (Store::new(), Store::new());
    symlink(disk.dir(), store.dir().join("samples")).unwrap();
    store.record(false, &flat(1, 3, true));
    assert!(disk.dir().join("current/profile").exists());
    assert_eq!(store.total("current"), 3);
}

#[test]
fn jit_code_is_for_its_owner_only() {
    let store = Store::with(&varied());
    let holds_code = |file: &_| fs::read(file).unwrap() == b"code";
    let objects: Vec<_> = files_below(store.dir())
        .into_iter()
        .filter(holds_code)
        .collect();
    assert_eq!(objects.len(), 2);
    for object in objects {
        assert_eq!(
            fs::metadata(object).unwrap().permissions().mode() & 0o077,
            0
        );
    }
}

#[test]
fn a_jit_object_is_never_a_link_or_a_fifo() {
    let plants: [fn(&Path); 2] = [
        |path| symlink("../../profile", path).unwrap(),
        |path| mkfifoat(CWD, path, Mode::RWXU).unwrap(),
    ];
    for plant in plants {
        let store = Store::with(&varied());
        let object = files_below(&store.path("current/jit")).remove(0);
        fs::remove_file(&object).unwrap();
        plant(&object);
        let profile = store.open("current").profile;
        let (_, image) = profile
            .images()
            .find(|(_, i)| i.path == jit_image().path)
            .unwrap();
        assert!(matches!(&image.whereabouts, Whereabouts::InSession(path) if !path.exists()));
    }
}

#[test]
fn a_tree_that_is_too_deep_costs_only_that_branch() {
    let store = Store::with(&flat(1, 3, true));
    store.keep_only_tree();
    fs::create_dir_all(store.path(&format!("current/{{root}}{}", "/d".repeat(300)))).unwrap();
    let session = store.open("current");
    assert_eq!(session.profile.total(), 3);
    assert!(
        session.warnings[0]
            .to_string()
            .contains("over 256 directories deep")
    );
}
