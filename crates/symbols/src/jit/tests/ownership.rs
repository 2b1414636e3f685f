//! Only a plain file that the process can have written names its code.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use profile::RuntimeAddr;
use rustix::fs::{CWD, FileType, Mode, mknodat};
use test_support::{Running, Scratch, is_root, need};

use super::super::proc_entry::ProcEntry;
use super::super::{JitProcess, is_dump, open_perf_map};
use super::*;

const MAP: &str = "1000 10 planted\n";

/// A process of the test's own, and the path of its perf map.
struct Target {
    child: Running,
    map: PathBuf,
}

impl Target {
    fn start() -> Self {
        let child = Running(Command::new("sleep").arg("600").spawn().unwrap());
        let map = PathBuf::from(format!("/tmp/perf-{}.map", child.0.id()));
        let _ = fs::remove_file(&map);
        Self { child, map }
    }

    fn watch(&self) -> JitProcess {
        let mut process = JitProcess::watch(self.child.0.id());
        process.refresh();
        process
    }

    #[track_caller]
    fn assert_refused(&self, reason: &str) {
        let mut process = self.watch();
        assert_eq!(name_at_1000(&mut process), None);
        let warnings: Vec<_> = process.warnings().collect();
        assert!(
            matches!(&warnings[..], [only] if only.to_string().contains(reason)),
            "{warnings:?}"
        );
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.map);
    }
}

fn name_at_1000(process: &mut JitProcess) -> Option<String> {
    Some(process.place(RuntimeAddr(0x1000), None)?.1.name)
}

#[test]
fn its_own_map_is_read_up_to_its_end_and_no_further() {
    let mut target = Target::start();
    let mut process = target.watch();
    fs::write(&target.map, MAP).unwrap();
    target.child.0.kill().unwrap();
    target.child.0.wait().unwrap();
    process.refresh();
    assert!(!process.is_alive());
    assert_eq!(name_at_1000(&mut process).as_deref(), Some("planted"));

    fs::remove_file(&target.map).unwrap();
    fs::write(&target.map, "1000 10 successor\n").unwrap();
    process.refresh();
    assert_eq!(name_at_1000(&mut process).as_deref(), Some("planted"));
    assert_eq!(process.warnings().count(), 0);
}

#[test]
fn a_link_is_not_followed() {
    let target = Target::start();
    let real = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    fs::write(&real, MAP).unwrap();
    std::os::unix::fs::symlink(&real, &target.map).unwrap();
    target.assert_refused("not a regular file");
    fs::remove_file(&target.map).unwrap();
    fs::hard_link(&real, &target.map).unwrap();
    target.assert_refused("hard link");
}

#[test]
fn a_link_among_the_directories_is_not_followed() {
    let (target, scratch) = (Target::start(), Scratch::default());
    scratch.write(
        "real/jit-1.dump",
        Dump::jitdump(0, 0).jitdump_load(1, "f", 0x1000, 8).0,
    );
    std::os::unix::fs::symlink("real", scratch.path("link")).unwrap();
    for (directory, expected) in [("link", None), ("real", Some("f"))] {
        let (mut process, path) = (target.watch(), scratch.path(directory).join("jit-1.dump"));
        assert!(is_dump(&path));
        process.add_dump(&path);
        process.refresh();
        assert_eq!(name_at_1000(&mut process).as_deref(), expected);
    }
}

#[test]
fn a_fifo_is_not_waited_for() {
    let target = Target::start();
    mknodat(CWD, &target.map, FileType::Fifo, Mode::RWXU, 0).unwrap();
    target.assert_refused("not a regular file");
}

#[test]
fn a_map_from_an_earlier_process_is_refused() {
    let target = Target::start();
    fs::write(&target.map, MAP).unwrap();
    let earlier = SystemTime::now() - Duration::from_secs(600);
    File::open(&target.map)
        .unwrap()
        .set_modified(earlier)
        .unwrap();
    target.assert_refused("older than process");
}

#[test]
fn another_users_map_is_refused() {
    if !need("root", is_root()) {
        return;
    }
    let target = Target::start();
    fs::write(&target.map, MAP).unwrap();
    std::os::unix::fs::chown(&target.map, Some(65534), None).unwrap();
    target.assert_refused("belongs to user 65534");
    let refusal = open_perf_map(target.child.0.id(), 0).unwrap_err();
    assert!(refusal.to_string().contains("belongs to user 65534"));
}

#[test]
fn a_finished_recording_believes_no_older_map_and_no_link() {
    let mut target = Target::start();
    let pid = target.child.0.id();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let refusal = |began| open_perf_map(pid, began).unwrap_err().to_string();
    assert!(open_perf_map(pid, now).unwrap().is_none());
    fs::write(&target.map, MAP).unwrap();
    // While the process runs, a map from before the recording is still its own.
    assert!(open_perf_map(pid, now + 600).unwrap().is_some());
    target.child.0.kill().unwrap();
    target.child.0.wait().unwrap();
    assert!(open_perf_map(pid, now).unwrap().is_some());
    assert!(refusal(now + 600).contains("older than process"));

    fs::remove_file(&target.map).unwrap();
    std::os::unix::fs::symlink("/etc/passwd", &target.map).unwrap();
    assert!(refusal(0).contains("not a regular file"));
}

#[test]
fn a_process_that_proc_does_not_show_is_followed_to_its_end() {
    let mut target = Target::start();
    let (tgid, proc_id) = (target.child.0.id(), None);
    let mut process = JitProcess::of(ProcEntry { tgid, proc_id });
    process.refresh();
    assert!(process.is_alive());
    fs::write(&target.map, MAP).unwrap();
    target.child.0.kill().unwrap();
    target.child.0.wait().unwrap();
    process.refresh();
    assert!(!process.is_alive());
    assert_eq!(name_at_1000(&mut process).as_deref(), Some("planted"));
}

#[test]
fn a_process_is_looked_up_by_its_id_in_proc() {
    let (target, namesake) = (Target::start(), Target::start());
    let (tgid, proc_id) = (namesake.child.0.id(), Some(target.child.0.id()));
    fs::write(&target.map, MAP).unwrap();
    let mut process = JitProcess::of(ProcEntry { tgid, proc_id });
    process.refresh();
    assert_eq!(name_at_1000(&mut process).as_deref(), Some("planted"));
    drop(target);
    assert!(!process.is_alive());
}
