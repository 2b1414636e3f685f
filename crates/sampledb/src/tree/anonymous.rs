//! The anonymous regions of a sample tree, beside which opjitconv puts each process's `PID.jo`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use crate::dir::{Dir, MAX_DIRECTORY_DEPTH, PRIVATE_FILE};
use crate::{CURRENT, Error, Result, SAMPLES};

/// The ends of the directories in whose regions compilers put code.
const CODE_REGIONS: [&str; 2] = ["{dep}/{anon:anon}", "{dep}/{anon:[heap]}"];

/// The processes that have samples in anonymous memory in a session's tree.
#[derive(Debug)]
pub struct AnonymousRegions {
    session: Dir,
    /// For each process, the `{anon:...}` directories that hold its regions.
    directories: BTreeMap<u32, BTreeSet<PathBuf>>,
}

impl AnonymousRegions {
    /// Searches the session `current`. `None` if there is no such session.
    pub fn of_current(session_dir: &Path) -> Result<Option<Self>> {
        let current = Path::new(SAMPLES).join(CURRENT);
        let Some(session) = Dir::open_to_write(session_dir)?.dir_if_any(current)? else {
            return Ok(None);
        };
        let (session, mut directories) = (session.confined(), BTreeMap::new());
        search(&session, Path::new(""), &mut directories)?;
        Ok(Some(Self {
            session,
            directories,
        }))
    }

    pub fn processes(&self) -> impl Iterator<Item = u32> {
        self.directories.keys().copied()
    }

    /// Each place where readers look for the code of `pid`: one for each program that it ran.
    pub fn objects_of(&self, pid: u32) -> impl Iterator<Item = Result<JitObjectFile>> {
        let directories = self.directories.get(&pid).into_iter().flatten();
        directories.map(move |directory| {
            Ok(JitObjectFile {
                directory: self.session.dir(directory)?,
                name: format!("{pid}.jo"),
            })
        })
    }
}

fn search(dir: &Dir, path: &Path, found: &mut BTreeMap<u32, BTreeSet<PathBuf>>) -> Result<()> {
    let holds_regions = CODE_REGIONS.iter().any(|end| path.ends_with(end));
    for name in dir.entries()?.iter().filter(|name| dir.has_directory(name)) {
        if holds_regions {
            if let Some((pid, _range)) = name.to_string_lossy().split_once(".0x")
                && let Ok(pid) = pid.parse()
            {
                found.entry(pid).or_default().insert(path.into());
            }
        } else if path.iter().count() < MAX_DIRECTORY_DEPTH {
            search(&dir.dir(name)?, &path.join(name), found)?;
        }
    }
    Ok(())
}

/// A `PID.jo` in a tree, which may not exist yet.
#[derive(Debug)]
pub struct JitObjectFile {
    directory: Dir,
    name: String,
}

impl JitObjectFile {
    /// The absolute path, for messages.
    pub fn path(&self) -> PathBuf {
        let directory = self.directory.path();
        let real = directory.canonicalize();
        real.as_deref().unwrap_or(directory).join(&self.name)
    }

    /// Opens the file, if it is there and is a regular file.
    pub fn open(&self) -> Option<(File, Metadata)> {
        guard::open_regular(&self.directory, self.name.as_ref(), guard::Links::Never).ok()
    }

    /// Writes the file whole or not at all. The code is a process's memory, so only `owner` and
    /// sudo's caller can read it.
    pub fn write(&self, elf: &[u8], owner: u32) -> Result<()> {
        // Readers of the tree pass over a file with this ending, should we be killed.
        let draft = format!(".{}.{}", std::process::id(), self.name);
        self.directory.remove(&draft)?;
        let file = self.directory.create(&draft, elf, PRIVATE_FILE)?;
        fchown(&file, Some(owner), None)
            // Whatever keeps sudo's caller from this file keeps them from the session too.
            .inspect(|()| drop(guard::let_caller_read(&file)))
            .map_err(|error| Error::io("write", &self.path(), error))
            .and_then(|()| self.directory.rename(&draft, &self.directory, &self.name))
            .inspect_err(|_| drop(self.directory.remove(&draft)))
    }
}
