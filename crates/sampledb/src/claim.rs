//! A session directory that has been checked and locked, but whose profiles are untouched.

use std::path::{Path, PathBuf};

use profile::Profile;

use crate::dir::{Dir, PRIVATE_DIR, SHARED_DIR, SHARED_FILE};
use crate::file::MAX_RUNS;
use crate::lock::Lock;
use crate::tree::abi::{self, ABI};
use crate::{CURRENT, Error, LOCAL_SESSION_DIR, Result, SAMPLES, Session, SessionWriter};

#[derive(Debug)]
pub struct Claim {
    session_dir: PathBuf,
    top: Dir,
    pub(crate) lock: Lock,
}

impl Claim {
    /// Takes `session_dir`, or else `oprofile_data` in the working directory, making it if need
    /// be. As with OProfile, `samples` in a named directory is made for its owner only.
    pub fn new(session_dir: Option<&Path>) -> Result<Self> {
        let (path, mode) = match session_dir {
            Some(path) => (path, PRIVATE_DIR),
            None => (Path::new(LOCAL_SESSION_DIR), SHARED_DIR),
        };
        let path = std::path::absolute(path).map_err(|e| Error::io("find", path, e))?;
        let top = Dir::open_or_make(&path)?;
        Ok(Self {
            lock: Lock::take(top.make_dir(SAMPLES, mode)?)?,
            session_dir: session_dir.map_or(path, Path::to_owned),
            top,
        })
    }

    pub fn session_dir(&self) -> &Path {
        &self.session_dir
    }

    /// What `--append` would add to. It fails unless all of that can be read, because the rest
    /// would be lost for good.
    pub fn current(&self) -> Result<Profile> {
        let Some(dir) = self.lock.samples.dir_if_any(CURRENT)? else {
            return Ok(Profile::default());
        };
        let session = Session::read(&dir, false)?;
        let obstacle = match session.warnings.first() {
            Some(warning) if session.is_damaged => format!("it cannot be read whole ({warning})"),
            _ if session.profile.runs.len() >= MAX_RUNS => format!("it holds {MAX_RUNS} runs"),
            _ => return Ok(session.profile),
        };
        let problem = format!("cannot add to this session, because {obstacle}; start a new one");
        Err(Error::invalid(dir.path(), problem))
    }

    /// Starts a recording whose events and run are in `first`. Unless it is to `append`,
    /// `current` becomes `previous`. `classic` asks for OProfile's sample tree too.
    pub fn begin(self, append: bool, classic: bool, first: &Profile) -> Result<SessionWriter> {
        SessionWriter::begin(self, append, classic, first)
    }

    pub(crate) fn write_abi(&self) -> Result<()> {
        let text = abi::native_text();
        let old = self.top.read(ABI, text.len() as u64);
        if old.ok().as_deref() != Some(text.as_bytes()) {
            self.top.replace(ABI, text.as_bytes(), SHARED_FILE, false)?;
        }
        Ok(())
    }
}
