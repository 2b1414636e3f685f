//! Lets streams of one role and different periods take turns.
//!
//! The period of an inherited event cannot be changed, but enabling and disabling reach all tasks
//! that have inherited it. An event that rests keeps what it has of an unfinished period.

use perf_event_open_sys::bindings::PERF_TYPE_SOFTWARE;

use super::open_event::{OpenEvent, Subject};
use super::{Sampler, Target};
use crate::error::Error;
use crate::ring::RingHandle;

/// Of the streams with `role`, only those with `period` are on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn<Role> {
    pub role: Role,
    pub period: u64,
}

impl<Role: Copy + Eq> Sampler<Role> {
    /// Gives the turn to the streams with `period`. The CPUs in the sorted list `spared` stay as they are.
    pub fn take_turn(&mut self, period: u64, spared: &[u32]) -> Result<(), Error> {
        let Some(turn) = &mut self.config.turn else {
            return Ok(());
        };
        turn.period = period;
        let Turn { role, .. } = *turn;
        let whole = self.opened.iter().filter(|event| event.sees_strangers());
        let mut whole_cpus = Vec::from_iter(whole.map(|event| event.cpu));
        whole_cpus.sort_unstable();
        // A clock measures for all streams, so it rests only if they all do.
        let all_take_turns = self.config.streams.iter().all(|stream| stream.role == role);
        let takes_part =
            |event: &OpenEvent<Role>| event.has_role(role) || event.is_clock && all_take_turns;
        let rests = |event: &OpenEvent<Role>| {
            event
                .source
                .is_some_and(|source| source.period != Some(period))
                || !event.sees_strangers() && whole_cpus.binary_search(&event.cpu).is_ok()
        };
        // Each task and CPU has a gap between two turns, which must be short and never an overlap.
        let is_beside =
            |a: &OpenEvent<Role>, b: &OpenEvent<Role>| (a.task, a.cpu) == (b.task, b.cpu);
        for events in self.opened.chunk_by_mut(is_beside) {
            if spared.binary_search(&events[0].cpu).is_ok() {
                continue;
            }
            let changing = events
                .iter_mut()
                .filter(|e| takes_part(e) && e.rests != rests(e));
            let mut changing = Vec::from_iter(changing);
            changing.sort_by_key(|event| event.rests);
            changing.iter_mut().for_each(|event| event.rests ^= true);
            // Twice, because a task that is being forked copies the state before it can be reached.
            for _ in 0..2 {
                (changing.iter_mut()).try_for_each(|event| event.switch(event.is_on))?;
            }
        }
        Ok(())
    }

    /// Opens the streams that take turns on the whole CPUs of `rings`. From the next turn on, those
    /// events take the place of the tasks' own. They have new [sources](Self::sources).
    pub fn open_whole_cpus(&mut self, rings: &[RingHandle]) -> Result<(), Error> {
        let role = self.config.turn.map(|turn| turn.role);
        let is_on = (self.opened.iter()).any(|e| e.is_on && e.source.map(|s| s.role) == role);
        let mut whole = Vec::new();
        for ring in rings {
            let planned = self.events_on(ring.cpu, Target::System).into_iter();
            for mut planned in planned.filter(|planned| planned.role == role) {
                planned.rests = true;
                // Only the timer takes this bit on all machines.
                let is_timer = planned.attr.type_ == PERF_TYPE_SOFTWARE;
                planned.attr.set_exclude_idle(is_timer.into());
                let mut event = OpenEvent::open(planned, Subject::All, ring)?;
                event.is_on = is_on;
                (event.source.iter_mut()).for_each(|source| source.sees_strangers = true);
                whole.push(event);
            }
        }
        self.opened.append(&mut whole);
        Ok(())
    }

    /// Closes the events of whole CPUs but for those on the CPUs that are `kept`. The tasks' own
    /// events go on from the next turn. Returns whether there were any.
    pub fn close_whole_cpus(&mut self, kept: &[u32]) -> bool {
        let goes =
            |event: &mut OpenEvent<Role>| event.sees_strangers() && !kept.contains(&event.cpu);
        let going = Vec::from_iter(self.opened.extract_if(.., goes));
        let has_any = !going.is_empty();
        going.into_iter().for_each(|event| self.close(event));
        has_any
    }
}
