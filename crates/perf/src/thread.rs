//! One thread of a running process, as `/proc` shows it. Nothing here stops or wakes it.

use std::path::PathBuf;

use crate::process::numbered_entries;
use crate::procfs::{our_id, proc_dir};

#[derive(Clone, Debug)]
pub struct Thread {
    pub tid: u32,
    directory: PathBuf,
}

impl Thread {
    /// There are none if the process has gone.
    pub fn all_of(pid: u32) -> Vec<Self> {
        let Some(tasks) = proc_dir(pid).map(|process| process.join("task")) else {
            return Vec::new();
        };
        let thread = |shown: u32| {
            Some(Self {
                tid: our_id(&tasks, shown)?,
                directory: tasks.join(shown.to_string()),
            })
        };
        let shown = numbered_entries(&tasks).into_iter();
        shown.filter_map(thread).collect()
    }

    pub fn name(&self) -> Option<String> {
        let line = std::fs::read(self.directory.join("comm")).ok()?;
        Some(String::from_utf8_lossy(line.strip_suffix(b"\n")?).into_owned())
    }
}
