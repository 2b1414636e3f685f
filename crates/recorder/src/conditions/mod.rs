//! Reads, at each checkpoint, what the host has done since the one before.

mod quotas;
mod replies;
mod rivals;

use std::ops::Range;
use std::time::{Duration, Instant};

use host::BusyTime;
use profile::{Conditions, Profile, Reading, Series};

use self::quotas::QuotaWatch;
use self::replies::ReplyWatch;
use self::rivals::RivalWatch;
use crate::Scope;
use crate::setup::Setup;

pub(crate) struct ConditionsWatch {
    /// The time of the last reading, in nanoseconds since 1970.
    since: u64,
    busy: BusyTime,
    quotas: Option<QuotaWatch>,
    rivals: Option<RivalWatch>,
    replies: Option<ReplyWatch>,
    /// `None` from the first checkpoint on.
    started: Option<Instant>,
}

impl ConditionsWatch {
    pub fn start(setup: &Setup) -> Self {
        // A system-wide profile has the rivals' own samples.
        let misses_rivals = setup.follows_switches() && setup.scope != Scope::System;
        let first_pids = || match setup.scope {
            Scope::Child { pid, .. } => vec![pid],
            _ => setup.scope.attached(),
        };
        let mut watch = Self {
            since: now(),
            busy: BusyTime::now(),
            quotas: QuotaWatch::new(&setup.scope),
            rivals: misses_rivals.then(RivalWatch::start),
            replies: (setup.follows_switches())
                .then(|| ReplyWatch::start(first_pids(), setup.origin.started))
                .flatten(),
            started: Some(Instant::now()),
        };
        watch.follow_target();
        watch
    }

    /// Looks for the target's quotas, and says when to do so again. A command often begins by moving
    /// itself into a cgroup, so that is done, less and less often, until the first checkpoint.
    pub fn follow_target(&mut self) -> Option<Duration> {
        let pause = self.started?.elapsed().max(Duration::from_millis(10));
        self.quotas.as_mut()?.follow_target();
        Some(pause)
    }

    /// The conditions since the last call, under which the samples of `new` were taken.
    pub fn read(&mut self, new: &Profile) -> Conditions {
        let span = self.since..now();
        (self.since, self.started) = (span.end, None);
        let before = std::mem::replace(&mut self.busy, BusyTime::now());
        let quotas = self.quotas.as_mut().map(|quotas| quotas.read(new));
        let rivals = self.rivals.as_mut().map(|rivals| rivals.read(new));
        let replies = self.replies.as_ref().map(|replies| replies.read(new));
        Conditions {
            clock_source: host::clock_source(),
            busy: growth(span.clone(), before.total, self.busy.total),
            stolen: growth(span, before.stolen, self.busy.stolen),
            quotas: quotas.unwrap_or_default(),
            rivals: rivals.unwrap_or_default(),
            replies: replies.unwrap_or_default(),
        }
    }
}

/// Nanoseconds since 1970.
fn now() -> u64 {
    let elapsed = std::time::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_nanos() as u64
}

/// A counter that went back, as that of a cgroup which was made again does, gives no reading.
fn growth(span: Range<u64>, before: Duration, after: Duration) -> Series {
    let amount = after.checked_sub(before).map(|more| more.as_nanos() as u64);
    Series::from_iter(amount.map(|amount| Reading { span, amount }))
}
