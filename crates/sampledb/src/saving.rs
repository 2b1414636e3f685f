//! Storing a profile as a new session, which needs no lock: a recorder may be at work beside it.

use std::path::PathBuf;

use profile::Profile;

use crate::dir::{Dir, PRIVATE_DIR, SHARED_DIR};
use crate::fold::{Limits, StackFolder};
use crate::journal::Journal;
use crate::{Result, SAMPLES, SessionStore, jit, rotated};

impl SessionStore {
    /// Stores `profile` under a name of `prefix` and the time of its end, and returns its path.
    pub fn save(&self, prefix: &str, mut profile: Profile) -> Result<PathBuf> {
        let samples = Dir::open_or_make(self.session_dir())?.make_dir(SAMPLES, PRIVATE_DIR)?;
        let draft = format!(".saving-{}", std::process::id());
        let ended = profile.runs.iter().map(|run| run.ended).max();
        let name = rotated::free_name(&samples, prefix, ended.unwrap_or(0));
        profile.runs.iter_mut().for_each(|run| run.finished = true);
        let mut write = || {
            let session = samples.make_dir(&draft, SHARED_DIR)?;
            jit::adopt_jit_objects(&session, &profile)?;
            let mut folder = StackFolder::new(Limits::default(), &profile);
            Journal::write(&session, &mut profile, &mut folder, true)?;
            samples.rename(&draft, &samples, &name)
        };
        write().inspect_err(|_| drop(samples.remove(&draft)))?;
        Ok(samples.path().join(name))
    }
}
