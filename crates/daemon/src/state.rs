//! The directory that holds the settings: `daemonrc`, and `daemonrc_new` for those that were
//! changed while the daemon runs.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use guard::Draft;
use profile::Notice;
use rustix::fs::renameat;

use crate::Settings;
use crate::error::{Result, cannot};

const DAEMONRC: &str = "daemonrc";
const PENDING: &str = "daemonrc_new";
/// For its owner only: whoever can open it can hold up opcontrol.
const LOCK: &str = ".lock";

/// The directory for the settings, if the user has chosen one.
pub fn chosen_state_directory() -> Option<PathBuf> {
    let chosen = std::env::var_os("OPCONTROL_STATE_DIR");
    chosen.filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn state_directory() -> PathBuf {
    chosen_state_directory().unwrap_or_else(|| "/root/.oprofile".into())
}

/// The active settings. Reading them needs no lock. `tell` gets warnings about the file.
pub fn saved_settings(tell: impl Fn(Notice)) -> Result<Settings> {
    Ok(Settings::read(&state_directory().join(DAEMONRC), tell)?.unwrap_or_default())
}

/// The locked directory. Other calls of opcontrol wait until it is dropped.
pub struct LockedState {
    directory: PathBuf,
    opened: OwnedFd,
    tell: fn(Notice),
    _lock: File,
}

impl LockedState {
    /// `tell` gets warnings about the files, each time that they are read.
    pub fn lock(tell: fn(Notice)) -> Result<Self> {
        let directory = state_directory();
        let lock = || -> io::Result<_> {
            let opened = guard::make_directory(&directory, 0o777)?;
            let lock = guard::open_to_append(&opened, LOCK.as_ref(), 0o600)?;
            lock.lock()?;
            Ok((opened, lock))
        };
        let (opened, _lock) = lock().map_err(cannot("use", &directory))?;
        Ok(Self {
            directory,
            opened,
            tell,
            _lock,
        })
    }

    fn daemonrc(&self) -> PathBuf {
        self.directory.join(DAEMONRC)
    }

    pub fn active(&self) -> Result<Settings> {
        saved_settings(self.tell)
    }

    pub fn pending(&self) -> Result<Option<Settings>> {
        Settings::read(&self.directory.join(PENDING), self.tell)
    }

    pub fn save_active(&self, settings: &Settings) -> Result<()> {
        self.save(&self.daemonrc(), settings)
    }

    pub fn save_pending(&self, settings: &Settings) -> Result<()> {
        self.save(&self.directory.join(PENDING), settings)
    }

    pub fn activate_pending(&self) -> Result<()> {
        match renameat(&self.opened, PENDING, &self.opened, DAEMONRC).map_err(io::Error::from) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            renamed => renamed.map_err(cannot("replace", &self.daemonrc())),
        }
    }

    /// A failure leaves the old file whole.
    fn save(&self, path: &Path, settings: &Settings) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut draft = Draft::of(path)?;
            draft.file.write_all(&settings.to_text())?;
            draft.file.set_permissions(Permissions::from_mode(0o644))?;
            draft.publish()
        };
        write().map_err(cannot("write", path))
    }
}
