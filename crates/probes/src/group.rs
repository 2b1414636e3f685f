//! This run's tracepoints in tracefs, where they would outlive it.
//!
//! A run names its group by a random number, and locks the byte of `uprobe_events` at that
//! position. So a group whose byte is free has been left behind, whatever namespace its run was in.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;

use host::{Tracefs, Tracepoint};

use crate::watcher::{Watcher, remove};

/// Each is opened for every thread and CPU, and takes the kernel tens of milliseconds to close.
pub(crate) const MOST_TRACEPOINTS: usize = 32;
const PREFIX: &str = "oprofile_";

#[derive(Debug)]
pub(crate) struct ProbeGroup {
    tracefs: Tracefs,
    /// Closing any other descriptor of this file would end the lock.
    list: File,
    name: String,
    /// The lines that remove each tracepoint that the group can have.
    removals: Vec<String>,
    watcher: Watcher,
}

impl ProbeGroup {
    /// The error has the cause and the cure.
    pub fn open() -> Result<Self, String> {
        let tracefs = Tracefs::open().map_err(|error| Tracefs::explain_failure(&error))?;
        let list = tracefs
            .uprobe_events()
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    "this kernel has no probes for programs.\nUse one with CONFIG_UPROBE_EVENTS"
                        .into()
                }
                _ => format!(
                    "tracefs takes no probes: {error}.\nRun as root, with a tracefs that can be \
                 written and a kernel that is not locked down"
                ),
            })?;
        let number = fastrand::i32(0..i32::MAX);
        let name = format!("{PREFIX}{number}");
        let removals = (0..MOST_TRACEPOINTS).map(|number| format!("-:{name}/t{number}\n"));
        let removals = Vec::from_iter(removals);
        let watcher =
            lock(&list, libc::F_SETLK, number).and_then(|_| Watcher::start(&list, &removals));
        let group = Self {
            watcher: watcher
                .map_err(|error| format!("cannot prepare to remove probes: {error}"))?,
            tracefs,
            list,
            name,
            removals,
        };
        group.remove_abandoned();
        Ok(group)
    }

    /// Adds a probe to the group's tracepoint with this `number`.
    pub fn add(&mut self, number: usize, definition: &str) -> io::Result<()> {
        let line = format!("p:{}/t{number} {definition}\n", self.name);
        self.list.write_all(line.as_bytes())
    }

    pub fn tracepoint(&self, number: usize) -> io::Result<Tracepoint> {
        self.tracefs.tracepoint(&self.name, &format!("t{number}"))
    }

    pub fn probe_count(&self) -> usize {
        let own = format!("{}/", self.name);
        self.listed()
            .iter()
            .filter(|name| name.starts_with(&own))
            .count()
    }

    /// Returns whether all tracepoints are gone. One that is still open as an event stays.
    pub fn clear(&mut self) -> bool {
        remove(&self.list, &self.removals)
    }

    /// The tracepoint of each probe in the kernel, as `GROUP/NAME`.
    fn listed(&self) -> Vec<String> {
        let mut bytes = Vec::new();
        _ = (&self.list)
            .rewind()
            .and_then(|()| (&self.list).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let names = text
            .lines()
            .filter_map(|line| line.strip_prefix("p:")?.split(' ').next());
        names.map(str::to_owned).collect()
    }

    fn remove_abandoned(&self) {
        let is_abandoned = |name: &String| {
            let number = name
                .strip_prefix(PREFIX)
                .and_then(|rest| rest.split('/').next());
            let number = number.and_then(|number| number.parse().ok());
            number.is_some_and(|number| lock(&self.list, libc::F_GETLK, number).unwrap_or(false))
        };
        let abandoned = BTreeSet::from_iter(self.listed().into_iter().filter(is_abandoned));
        let removals = Vec::from_iter(abandoned.iter().map(|name| format!("-:{name}\n")));
        remove(&self.list, &removals);
    }
}

impl Drop for ProbeGroup {
    fn drop(&mut self) {
        if self.clear() {
            self.watcher.dismiss();
        }
    }
}

/// Takes the lock on the byte at `position`, or with `F_GETLK` returns whether that is free.
fn lock(file: &File, command: libc::c_int, position: i32) -> io::Result<bool> {
    // SAFETY: zeros are valid for this struct of integers.
    let mut range: libc::flock = unsafe { std::mem::zeroed() };
    (range.l_type, range.l_start, range.l_len) = (libc::F_WRLCK as _, position.into(), 1);
    // SAFETY: both commands take a pointer to such a struct, which outlives the call.
    host::check(unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut range) })?;
    Ok(i32::from(range.l_type) == libc::F_UNLCK)
}
