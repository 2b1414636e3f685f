//! Storing a profile as a new session, which needs no lock: a recorder may be at work beside it.

use std::path::PathBuf;

use profile::Profile;

use crate::dir::{Dir, PUBLIC_DIR, SESSION_DIR, Survives};
use crate::file::Encoding;
use crate::fold::{Limits, StackFolder};
use crate::journal::Journal;
use crate::{Result, SessionStore, jit, rotated, sharing};

impl SessionStore {
    /// Stores `profile` under a name of `prefix` and the time of its end, and returns its path.
    pub fn save(&self, prefix: &str, mut profile: Profile) -> Result<PathBuf> {
        let samples = sharing::make_samples(&Dir::open_or_make(self.session_dir(), PUBLIC_DIR)?)?;
        let draft = format!(".saving-{}", std::process::id());
        let ended = profile.runs.iter().map(|run| run.ended).max();
        let name = rotated::free_name(&samples, prefix, ended.unwrap_or(0));
        profile.runs.iter_mut().for_each(|run| run.finished = true);
        let mut write = || {
            let session = samples.make_dir(&draft, SESSION_DIR)?;
            // If sudo's caller cannot be let in, a report will tell them what to do.
            let _ = sharing::share(&samples, &session);
            jit::adopt_jit_objects(&session, &profile)?;
            let mut folder = StackFolder::new(Limits::default(), &profile);
            Journal::write(
                &session,
                &mut profile,
                &mut folder,
                Survives::MachineCrash,
                Encoding::Plain,
            )?;
            samples.rename(&draft, &samples, &name)
        };
        write().inspect_err(|_| drop(samples.remove(&draft)))?;
        Ok(samples.path().join(name))
    }
}
