//! A recording that goes on for ever, as one session after another.

use std::ffi::OsStr;
use std::time::Duration;

use decode::Origin;
use profile::{Image, Notice, Profile, Rewrite, Unplaced};
use sampledb::{Claim, Retention, SessionWriter};

use crate::{CheckpointSink, Result};

/// The clock has been set if it is off by more nanoseconds than this.
const CLOCK_STEP: u64 = 1_000_000_000;
/// While the disk is full, samples wait in memory until they have so many frames or images.
const MOST_WAITING_FRAMES: usize = 200_000;
const MOST_WAITING_IMAGES: usize = 10_000;

/// When sessions are closed, and which are kept.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    pub interval: Duration,
    /// How long after its end a session is deleted.
    pub keep: Option<Duration>,
    /// The most bytes that the closed sessions take together.
    pub max_size: Option<u64>,
    /// Takes each warning when it arises, since there is no end to wait for.
    pub tell: fn(&Notice),
}

impl Rotation {
    /// Keeps all sessions.
    pub fn every(interval: Duration, tell: fn(&Notice)) -> Self {
        Self {
            interval,
            keep: None,
            max_size: None,
            tell,
        }
    }
}

/// Decides when the next session begins. Its times are on the clock of the records.
pub(crate) struct SessionTimer {
    interval: u64,
    due: u64,
}

impl SessionTimer {
    pub fn new(rotation: &Rotation, origin: Origin) -> Self {
        let interval = rotation.interval.as_nanos() as u64;
        let due = origin.time.saturating_add(interval);
        Self { interval, due }
    }

    pub fn time_left(&self, now: u64) -> Duration {
        Duration::from_nanos(self.due.saturating_sub(now))
    }

    /// If the session that began at `origin` ends `now`, the time of its end. One also ends when
    /// the clock is set, so that the times within each session agree.
    pub fn end_of(&mut self, origin: Origin, now: Origin) -> Option<u64> {
        let by_old_clock = origin.started + now.time.saturating_sub(origin.time);
        let has_stepped = by_old_clock.abs_diff(now.started) > CLOCK_STEP;
        if now.time < self.due && !has_stepped {
            return None;
        }
        // Sessions keep their pace, unless the next one would be much too short or too long.
        let is_on_time = now.time.abs_diff(self.due) < self.interval / 4;
        self.due = if is_on_time { self.due } else { now.time }.saturating_add(self.interval);
        Some(if has_stepped {
            by_old_clock
        } else {
            now.started
        })
    }
}

/// A session writer that closes sessions, deletes old ones, and outlasts a full disk.
pub(crate) struct RotatingWriter {
    writer: SessionWriter,
    retention: Retention,
    tell: fn(&Notice),
    is_disk_full: bool,
    /// Why the last attempt to delete old sessions failed.
    obstacle: Option<String>,
}

impl RotatingWriter {
    pub fn begin(
        claim: Claim,
        rotation: &Rotation,
        classic: bool,
        first: &Profile,
    ) -> Result<Self> {
        let mut retention = Retention::new(rotation.keep, rotation.max_size);
        // This may make the room to start. A failure is told of below.
        let _ = retention.apply(&claim, start_of(first));
        claim.close_current()?;
        // The session that was just closed may be the only one that has expired.
        let _ = retention.apply(&claim, start_of(first));
        let mut this = Self {
            writer: claim.begin(
                sampledb::SessionOptions {
                    with_tree: classic,
                    ..sampledb::SessionOptions::default()
                },
                first,
            )?,
            retention,
            tell: rotation.tell,
            is_disk_full: false,
            obstacle: None,
        };
        this.delete_old(first);
        Ok(this)
    }

    fn delete_old(&mut self, first: &Profile) {
        let outcome = self.retention.apply(self.writer.claim(), start_of(first));
        let obstacle = outcome.err().map(|error| error.to_string());
        if let Some(error) = obstacle.as_ref().filter(|_| obstacle != self.obstacle) {
            (self.tell)(&Notice::warning(format!(
                "old sessions are not deleted: {error}"
            )));
        }
        self.obstacle = obstacle;
    }

    /// Whether `outcome` is a success. A full disk is no error.
    fn has_written(&mut self, outcome: sampledb::Result<()>) -> Result<bool> {
        match outcome {
            Ok(()) => Ok(true),
            Err(error) if error.is_full_disk() => {
                if !std::mem::replace(&mut self.is_disk_full, true) {
                    (self.tell)(&Notice::warning(format!(
                        "{error}. Recording goes on, and the samples wait in memory."
                    )));
                }
                Ok(false)
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn start_of(first: &Profile) -> u64 {
    first.runs.last().map_or(0, |run| run.started)
}

/// The run and the books of `new`, in which all its samples are lost.
fn without_samples(new: &Profile) -> Profile {
    let mut lost = Profile::default();
    lost.add_books(new);
    lost.runs.clone_from(&new.runs);
    let placed = new
        .books
        .received
        .saturating_sub(new.books.unplaced_total());
    *lost.books.unplaced.entry(Unplaced::Other).or_default() += placed;
    lost
}

impl CheckpointSink for RotatingWriter {
    fn checkpoint(&mut self, new: &Profile) -> Result<()> {
        let waiting = self.writer.profile();
        let has_no_room = waiting.stacks.id_count() > MOST_WAITING_FRAMES
            || waiting.images().len() > MOST_WAITING_IMAGES;
        let outcome = match self.is_disk_full && has_no_room {
            true => self.writer.checkpoint(&without_samples(new)),
            false => self.writer.checkpoint(new),
        };
        if self.has_written(outcome)? && std::mem::take(&mut self.is_disk_full) {
            (self.tell)(&Notice::advice("The disk has room again."));
        }
        Ok(())
    }

    fn rotate(&mut self, first: &Profile) -> Result<bool> {
        let outcome = self.writer.rotate(first);
        self.delete_old(first);
        self.has_written(outcome)
    }

    fn while_working<T>(&self, work: impl FnOnce() -> T) -> T {
        self.writer.while_working(work)
    }

    fn rewrite(&mut self, rewrite: &dyn Rewrite) {
        self.writer.rewrite(rewrite);
    }

    fn replace(&mut self, whole: Profile) {
        self.writer.replace(whole);
    }

    fn add_jit_object(&mut self, image: &Image, elf: &[u8]) -> Result<()> {
        let outcome = self.writer.add_jit_object(image, elf);
        self.has_written(outcome).map(drop)
    }

    fn publish(&mut self) -> Result<()> {
        Ok(self.writer.publish()?)
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        Ok(self.writer.set_paused(is_paused)?)
    }

    fn reset(&mut self, first: &Profile) -> Result<()> {
        Ok(self.writer.reset(first)?)
    }

    fn save_as(&mut self, name: &OsStr, first: &Profile) -> Result<()> {
        Ok(self.writer.save_as(name, first)?)
    }

    fn take_warnings(&mut self) -> Vec<Notice> {
        self.writer.take_warnings()
    }

    fn complete(self, log: &str) -> Result<Vec<Notice>> {
        Ok(self.writer.complete(log)?)
    }
}
