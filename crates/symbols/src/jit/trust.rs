//! Decides whether a JIT file is believed. Anyone can write to `/tmp`, and process ids are reused,
//! so a file counts only if the process that it is named after can have written it.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;

use super::files::{DirectoryEntry, open_directory, perf_map};
use super::proc_entry::{ProcEntry, start_second};

/// Who may own the JIT files of a process, and how old they may be.
pub struct Trust {
    pub tgid: u32,
    pub users: Vec<u32>,
    /// In seconds since 1970. A file that was last written earlier is another process's.
    pub started: i64,
}

impl Trust {
    /// Opens a plain file that one of the users has written since the process started.
    pub fn open(&self, entry: &DirectoryEntry) -> io::Result<File> {
        let tgid = self.tgid;
        // `DirectoryEntry::open` makes sure that the file which it opens has this owner.
        let owner = entry.stat.st_uid;
        if !self.users.contains(&owner) {
            return Err(io::Error::other(format!(
                "it belongs to user {owner}, who does not run process {tgid}"
            )));
        }
        let file = entry.open()?;
        if file.metadata()?.mtime() < self.started {
            return Err(io::Error::other(format!("it is older than process {tgid}")));
        }
        Ok(file)
    }
}

/// Opens `/tmp/perf-PID.map` for a process of a recording that has ended.
///
/// `began` is when the process began, in seconds since 1970, or else when the recording did. If
/// the process is older than that and still runs, its true start is used. The result is `None` if
/// there is no map. The error says why a map is refused: it is not a plain file, belongs neither
/// to this user nor to root, or was last written before the process began.
pub fn open_perf_map(pid: u32, began: u64) -> io::Result<Option<File>> {
    let began = i64::try_from(began).unwrap_or(i64::MAX);
    let running_since = ProcEntry::of(pid).start_ticks()?;
    let trust = Trust {
        tgid: pid,
        users: vec![0, rustix::process::geteuid().as_raw()],
        // A file's time comes from a coarse clock, which can lag into the second before.
        started: running_since.map_or(i64::MAX, start_second).min(began - 1),
    };
    let entry = DirectoryEntry::find(open_directory("/tmp")?, &perf_map(pid))?;
    entry.map(|entry| trust.open(&entry)).transpose()
}
