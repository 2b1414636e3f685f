//! Deleting the oldest rotated sessions, and no others.
//!
//! A reader holds a shared `flock` on the directory of a rotated session, which keeps it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use rustix::fs::{AtFlags, FlockOperation, flock, statat};
use rustix::io::Errno;

use crate::dir::Dir;
use crate::trash::Trash;
use crate::{Claim, Result, rotated};

/// A session's files lie no deeper than this, unless it has a sample tree.
const DEEPEST: usize = 4;

/// Which rotated sessions are kept.
#[derive(Debug, Default)]
pub struct Retention {
    most_age: Option<Duration>,
    most_bytes: Option<u64>,
    /// The size of each session that has a name by time, oldest first. The size is `None` if
    /// rotation did not make the session.
    sizes: IndexMap<OsString, Option<u64>>,
}

impl Retention {
    /// Keeps the sessions that ended at most `most_age` ago, and of those the newest that take at
    /// most `most_bytes` on disk together.
    pub fn new(most_age: Option<Duration>, most_bytes: Option<u64>) -> Self {
        Self {
            most_age,
            most_bytes,
            sizes: IndexMap::new(),
        }
    }

    /// Has the sessions deleted that are not to be kept. `now` is in nanoseconds since 1970. A
    /// session that is being read stays until a later call, and no newer one goes in its place.
    pub fn apply(&mut self, claim: &Claim, now: u64) -> Result<()> {
        self.discard_expired(&claim.lock.samples, &claim.trash, now)
    }

    /// Like [`Claim::new`]. If the disk is too full for that, it first deletes the sessions that
    /// are not to be kept.
    pub fn claim(mut self, session_dir: Option<&Path>) -> Result<Claim> {
        Claim::take(session_dir, |samples, trash| {
            if self.keeps_all() {
                return;
            }
            // If any of this fails, so does the lock, and it names the full disk.
            let now = Timestamp::now().as_nanosecond() as u64;
            let _ = self.discard_expired(samples, trash, now);
            // The last recorder's own session may be the only one that has expired.
            let _ = trash.making_room(|| rotated::close_current(samples));
            let _ = self.discard_expired(samples, trash, now);
        })
    }

    fn keeps_all(&self) -> bool {
        self.most_age.is_none() && self.most_bytes.is_none()
    }

    fn discard_expired(&mut self, samples: &Dir, trash: &Trash, now: u64) -> Result<()> {
        if self.keeps_all() {
            return Ok(());
        }
        let names = rotated::names(samples)?;
        (self.sizes).retain(|name, _| names.binary_search(name).is_ok());
        for name in names {
            self.sizes.entry(name).or_insert_with_key(|name| {
                own_session(samples, name).map(|_| disk_usage(samples, name, DEEPEST))
            });
        }

        let total: u64 = self.sizes.values().flatten().sum();
        let mut excess = total.saturating_sub(self.most_bytes.unwrap_or(u64::MAX));
        let age = self.most_age.map_or(u64::MAX, |age| age.as_nanos() as u64);
        let oldest = now.saturating_sub(age);
        let oldest_name = OsString::from(rotated::name_at(oldest));
        for (name, size) in self
            .sizes
            .iter()
            .filter_map(|(n, size)| Some((n, (*size)?)))
        {
            let has_ended = || rotated::span_of(samples, name).is_none_or(|s| s.end < oldest);
            if excess > 0 || *name <= oldest_name && has_ended() {
                excess = excess.saturating_sub(size);
                let is_read = |session: &Dir| {
                    flock(session, FlockOperation::NonBlockingLockExclusive)
                        == Err(Errno::WOULDBLOCK)
                };
                if let Some(_locked) = own_session(samples, name).filter(|s| !is_read(s)) {
                    trash.discard(samples, &name.to_string_lossy())?;
                }
            }
        }
        Ok(())
    }
}

fn own_session(samples: &Dir, name: &OsStr) -> Option<Dir> {
    let session = samples
        .has_directory(name)
        .then(|| samples.dir(name).ok())??;
    rotated::is_marked(&session, name).then_some(session)
}

/// The bytes that `name` takes, as `du` counts them, but at least its length.
fn disk_usage(parent: &Dir, name: &OsStr, levels: usize) -> u64 {
    let own = statat(parent, name, AtFlags::SYMLINK_NOFOLLOW).map_or(0, |stat| {
        (stat.st_blocks as u64 * 512).max(stat.st_size as u64)
    });
    let dir = (levels > 0 && parent.has_directory(name)).then(|| parent.dir(name).ok());
    let below = dir.flatten().map_or(0, |dir| {
        let entries = dir.entries().unwrap_or_default().into_iter();
        entries
            .map(|name| disk_usage(&dir, &name, levels - 1))
            .sum()
    });
    own + below
}
