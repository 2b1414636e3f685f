//! The process that JIT files belong to: where it puts them, and which files it can have written.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use guard::RootedPath;
use rustix::time::ClockId;

use super::clock::{SECOND, Time, now};
use super::files::{DirectoryEntry, is_same_file, open_directory};
use super::proc_entry::{ProcEntry, start_second};
use super::trust::Trust;
use crate::descriptors::is_shortage;

/// How long a process is taken to have run if `/proc` did not show it.
const BRIEF_LIFE_SECONDS: i64 = 11;

pub struct FileOwner {
    pub entry: ProcEntry,
    /// `None` if `/proc` did not show the process.
    start_ticks: Option<u64>,
    /// Whether the process was still running when it was first looked at.
    existed: bool,
    /// Whether descriptors had run out when the process was first looked at.
    pub lacked_descriptors: bool,
    /// The process's id in its own namespace, after which it names its files.
    pub pid: u32,
    trust: Trust,
    /// The process's `/tmp`, unless that is ours. While open, it outlasts its mount namespace.
    private_tmp: Option<OwnedFd>,
    /// How far the monotonic clock of the process is ahead of the kernel's.
    pub clock_lead: Time,
}

impl FileOwner {
    pub fn of(entry: ProcEntry) -> Self {
        let (start_ticks, private_tmp) = (entry.start_ticks(), private_tmp(entry));
        let lacked_descriptors =
            start_ticks.is_err() || private_tmp.as_ref().is_err_and(is_shortage);
        let start_ticks = start_ticks.unwrap_or_default();
        let lately = || now(ClockId::Realtime) / SECOND - BRIEF_LIFE_SECONDS;
        let mut users = entry.users();
        if users.is_empty() {
            users.push(rustix::process::geteuid().as_raw());
        }
        Self {
            entry,
            start_ticks,
            existed: start_ticks.is_some() || entry.is_running(None),
            lacked_descriptors,
            pid: entry.own_pid(),
            trust: Trust {
                tgid: entry.tgid,
                users,
                started: start_ticks.map_or_else(lately, start_second),
            },
            private_tmp: private_tmp.unwrap_or_default(),
            clock_lead: entry.clock_lead(),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.existed && self.entry.is_running(self.start_ticks)
    }

    fn find_in_tmp(&self, path: &Path) -> io::Result<Option<DirectoryEntry>> {
        let tmp = match &self.private_tmp {
            Some(tmp) => tmp.try_clone()?,
            None => open_directory("/tmp")?,
        };
        DirectoryEntry::find(tmp, path)
    }

    /// Looks for the file that the process knows by `path`.
    pub fn find(&self, path: &Path) -> io::Result<Option<DirectoryEntry>> {
        if let Ok(below_tmp) = path.strip_prefix("/tmp") {
            return self.find_in_tmp(below_tmp);
        }
        let root = self.entry.root().and_then(|root| open_directory(root).ok());
        DirectoryEntry::find(root.map_or_else(|| open_directory("/"), Ok)?, path)
    }

    /// Opens a file if the process can have written it.
    pub fn open(&mut self, file: &DirectoryEntry) -> io::Result<File> {
        let (user, known) = (file.stat.st_uid, &self.trust.users);
        // A server may have changed its user since it was first seen.
        if !known.contains(&user) && self.entry.users().contains(&user) && self.is_alive() {
            self.trust.users.push(user);
        }
        self.trust.open(file)
    }
}

fn private_tmp(entry: ProcEntry) -> io::Result<Option<OwnedFd>> {
    let Some(root) = entry.root() else {
        return Ok(None);
    };
    let theirs = RootedPath::new(root, "/tmp").follow()?;
    if theirs.is_planted() {
        return Ok(None);
    }
    let theirs = theirs.open_directory()?;
    let stat = rustix::fs::fstat(&theirs)?;
    let is_ours = rustix::fs::stat("/tmp").is_ok_and(|ours| is_same_file(&ours, &stat));
    Ok((!is_ours).then_some(theirs))
}
