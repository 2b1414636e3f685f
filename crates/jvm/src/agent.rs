//! The agent's files, and how a JVM gets to see them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use guard::RootedPath;
use tempfile::TempDir;

use crate::Error;

/// What the agent's file is named after, whatever its version.
pub(crate) const NAME: &str = "jvmti_oprofile";
/// The name under which the dynamic linker finds an agent that is loaded already.
pub(crate) const SONAME: &str = "libjvmti_oprofile.so.0";
pub(crate) const FILE: &str = "libjvmti_oprofile.so";
/// The agent looks for this library in its own directory.
const OPAGENT: &str = "libopagent.so.1";

/// The installed agent, with its files held open.
#[derive(Debug)]
pub struct Agent {
    directory: PathBuf,
    files: [(&'static str, File); 2],
}

impl Agent {
    /// Finds the agent in `../lib64/oprofile` from the running program's directory, or in that one.
    pub fn beside_tools() -> Result<Self, Error> {
        let program = std::env::current_exe().map_err(crate::error::cannot("find the tools"))?;
        let tools = program.parent().unwrap_or(&program);
        let packaged = tools.parent().unwrap_or(tools).join("lib64/oprofile");
        let found = Self::open(&packaged).or_else(|_| Self::open(tools));
        found.map_err(|_| Error::NoAgent(packaged))
    }

    fn open(directory: &Path) -> io::Result<Self> {
        let open = |name| File::open(directory.join(name)).map(|file| (name, file));
        Ok(Self {
            files: [open(FILE)?, open(OPAGENT)?],
            directory: directory.canonicalize()?,
        })
    }

    pub fn path(&self) -> PathBuf {
        self.directory.join(FILE)
    }

    /// Whether a process whose root directory is `root` has the very same files at our paths.
    pub(crate) fn is_seen_from(&self, root: &Path) -> bool {
        let identity = |file: &File| file.metadata().map(|m| (m.dev(), m.ino()));
        self.files.iter().all(|(name, ours)| {
            let path = RootedPath::new(root, self.directory.join(name));
            let theirs = path.follow().and_then(|file| identity(&file.open()?));
            theirs.is_ok_and(|theirs| identity(ours).is_ok_and(|ours| ours == theirs))
        })
    }

    /// Whether the calling thread's user may read the agent.
    pub(crate) fn is_readable(&self) -> bool {
        Self::open(&self.directory).is_ok()
    }

    /// Copies the agent to a new directory in `tmp`. Returns the directory, and the copy's path
    /// below `tmp`.
    #[allow(
        clippy::disallowed_methods,
        reason = "runs as the JVM's user, in its held /tmp"
    )]
    pub(crate) fn copy_to(&self, tmp: &Path) -> io::Result<(TempDir, PathBuf)> {
        let copy = tempfile::Builder::new()
            .prefix(".oprofile-agent-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(tmp)?;
        // Whoever owns `tmp` could exchange the new directory for a link.
        let directory = guard::open_at(
            rustix::fs::CWD,
            copy.path(),
            guard::DIRECTORY,
            guard::Links::Never,
        );
        let directory = directory.map_err(io::Error::other)?;
        for (name, file) in &self.files {
            let mut bytes = vec![0; file.metadata()?.len() as usize];
            file.read_exact_at(&mut bytes, 0)?;
            File::create_new(guard::path_of(&directory).join(name))?.write_all_at(&bytes, 0)?;
        }
        let name = Path::new(copy.path().file_name().unwrap_or_default());
        let path = name.join(FILE);
        Ok((copy, path))
    }
}
