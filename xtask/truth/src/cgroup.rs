//! A cgroup below that of this process, for one recording.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Cgroup(pub PathBuf);

impl Cgroup {
    /// Makes the group in a hierarchy by which the kernel can filter events, if that is allowed.
    pub fn make(name: &str) -> Option<Self> {
        Self::make_in(&["-t", "cgroup", "-O", "perf_event"], ":perf_event:", name)
            .or_else(|| Self::make_in(&["-t", "cgroup2"], "0::", name))
    }

    /// `mount` picks the hierarchy for `findmnt`, and `line` its line in `/proc/self/cgroup`.
    fn make_in(mount: &[&str], line: &str, name: &str) -> Option<Self> {
        let found = Command::new("findmnt")
            .args(["-nfo", "TARGET"])
            .args(mount)
            .output()
            .ok()?;
        let top = String::from_utf8(found.stdout).ok()?;
        let ours = fs::read_to_string("/proc/self/cgroup").ok()?;
        let ours = ours.lines().find_map(|text| text.split_once(line))?.1;
        let directory = Path::new(top.lines().next()?)
            .join(ours.trim_start_matches('/'))
            .join(name);
        fs::create_dir(&directory).ok()?;
        Some(Self(directory))
    }

    pub fn add(&self, pid: &str) -> std::io::Result<()> {
        fs::write(self.0.join("cgroup.procs"), pid)
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
