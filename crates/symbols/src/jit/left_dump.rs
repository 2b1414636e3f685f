//! An agent's dump that is looked for after the recording, when its process may be long gone.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::files::{DirectoryEntry, agent_dumps, open_directory};
use super::proc_entry::ProcEntry;

pub struct LeftDump {
    pub path: PathBuf,
    pid: u32,
    entry: DirectoryEntry,
}

impl LeftDump {
    /// The newest dump in `/tmp` that is named after `pid`.
    pub fn find(pid: u32) -> io::Result<Option<Self>> {
        let mut found = Vec::new();
        for path in agent_dumps(pid) {
            let entry = DirectoryEntry::find(open_directory("/tmp")?, &path)?;
            let path = Path::new("/tmp").join(path);
            found.extend(entry.map(|entry| Self { path, pid, entry }));
        }
        let modified = |dump: &Self| dump.entry.stat.st_mtime;
        Ok(found.into_iter().max_by_key(modified))
    }

    /// Opens the dump if it belongs to one of `users`, or to the user of its running process.
    pub fn open(&self, users: &[u32]) -> io::Result<File> {
        let owner = self.entry.stat.st_uid;
        let runs_as_owner = || ProcEntry::of(self.pid).users().contains(&owner);
        if !users.contains(&owner) && !runs_as_owner() {
            return Err(io::Error::other(format!(
                "nothing shows that its owner, user {owner}, ran process {}; \
                 if you trust the file, make it yours with chown",
                self.pid
            )));
        }
        self.entry.open()
    }

    /// Removes the dump, unless its process may still add to it.
    pub fn remove_if_finished(&self) -> io::Result<()> {
        if ProcEntry::of(self.pid).is_running(None) {
            return Ok(());
        }
        self.entry.remove()
    }
}
