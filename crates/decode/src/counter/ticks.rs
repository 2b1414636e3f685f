//! The counter's part in a wall-clock recording: it finds stacks for the threads' clocks, and
//! files their ticks.

use profile::{Context, Frame, LabelKey, Offset, RuntimeAddr, StackId, Stamp, State};

use super::Counter;
use crate::batch::{DOUBT, KERNEL, NO_STACK};
use crate::tasks::App;
use crate::wall_clock::{HeldStack, Ticks};
use crate::{BlockedAt, Change, Inspection, SampleRecord};
use unwind::UserState;

impl Counter {
    /// Takes a sample whose frames the walker has just found.
    pub(super) fn clock_sample(&mut self, event: usize, sample: &SampleRecord<'_>, empty: StackId) {
        let mut frames = &self.walker.frames[..];
        // Many waits can be seen only from user space, so all must end there to be comparable.
        let is_users = |frame: &Frame| frame.image != KERNEL && *frame != DOUBT;
        if let Some(first) = frames.iter().position(is_users).filter(|_| event != 0) {
            frames = &frames[first..];
        }
        if let Some(clock) = &mut self.wall_clock {
            clock.sample(
                event,
                sample,
                HeldStack::new(&mut self.batch, empty, frames),
            );
            self.batch.tallies[0].profile.books.received += 1;
        }
    }

    pub(super) fn seen_blocked(&mut self, time: u64, (pid, tid): (u32, u32), at: &BlockedAt) {
        let sample = SampleRecord {
            time,
            pid,
            tid,
            ip: RuntimeAddr(at.address),
            user: Some(UserState {
                is_32_bit: (at.stack_pointer | at.address) >> 32 == 0,
                registers: &[at.stack_pointer, at.address],
                stack: &at.stack,
            }),
            ..SampleRecord::default()
        };
        let space = self.tasks.process(pid).map(|process| &process.space);
        let empty = self.walker.walk(&sample, space, &mut self.batch, None);
        if let Some(clock) = self.wall_clock.as_mut()
            && !self.walker.frames.is_empty()
        {
            let stack = HeldStack::new(&mut self.batch, empty, &self.walker.frames);
            clock.seen_blocked(tid, at.since..time, stack);
            self.batch.tallies[0].profile.books.received += 1;
        }
    }

    pub fn inspections(&mut self, time: u64, tries_short_waits: bool) -> Vec<Inspection> {
        let is_wanted = |pid, tid| self.owners.labels(pid, tid, None).is_some();
        let clock = self.wall_clock.as_mut();
        clock.map_or(Vec::new(), |c| {
            c.inspections(time, tries_short_waits, is_wanted)
        })
    }

    /// Stops the clocks of the threads that have `ended` with `change`, and starts others.
    pub(super) fn change_clocks(&mut self, time: u64, change: &Change, ended: &[u32]) {
        if let Change::Exec { pid } = *change {
            self.file_ticks(pid, time, true);
        }
        for &tid in ended {
            self.file_ticks(tid, time, true);
        }
        if let Some(clock) = &mut self.wall_clock {
            ended.iter().for_each(|&tid| clock.remove(tid));
            clock.apply(time, change);
        }
    }

    /// Files the ticks of all threads up to `time`.
    pub fn file_all_ticks(&mut self, time: u64) {
        if let Some(clock) = &self.wall_clock {
            let is_last = time >= clock.end;
            for tid in clock.threads() {
                self.file_ticks(tid, time, is_last);
            }
        }
    }

    pub(super) fn file_ticks(&mut self, tid: u32, time: u64, complete: bool) -> Option<()> {
        let clock = self.wall_clock.as_mut()?;
        let (tick, (pid, ticks)) = (clock.tick, clock.ticks(tid, time, complete)?);
        let labels = self.owners.labels(pid, tid, None)?;
        let labels = State::ALL.map(|state| {
            let labels = labels.clone().with(LabelKey::State, state.name());
            self.batch.tallies[0].profile.add_labels(&labels)
        });
        let (app, is_kernel_thread) = match self.tasks.process(pid).map(|process| &process.app) {
            Some(App::Program(code)) => (self.batch.image(code), false),
            Some(App::Loading) => (KERNEL, false),
            Some(App::Kernel) | None => (KERNEL, true),
        };
        // Hundreds of kernel threads do nothing but wait for work.
        let is_idle = |ticks: &Ticks| is_kernel_thread && ticks.state == State::Blocked;
        for mut ticks in ticks.into_iter().filter(|ticks| !is_idle(ticks)) {
            let stack = self.stack_of(&ticks);
            let context = Context {
                app,
                ..self.context(pid, tid, ticks.cpu)
            };
            let (tally, labels) = (&mut self.batch.tallies[0], labels[ticks.state as usize]);
            while ticks.count > 0 {
                let (slice, times) = tally.slice(self.origin, ticks.first);
                let here = times.end.saturating_sub(ticks.first).div_ceil(tick);
                let here = here.clamp(1, ticks.count);
                (tally.profile).add_cell(context, stack, Stamp { slice, labels }, here);
                (ticks.first, ticks.count) = (ticks.first + here * tick, ticks.count - here);
            }
        }
        Some(())
    }

    fn stack_of(&mut self, ticks: &Ticks) -> StackId {
        let Some(stack) = &ticks.stack else {
            let frame = Frame {
                image: NO_STACK,
                offset: Offset((ticks.state == State::Running).into()),
            };
            return self.batch.tallies[0].stack(StackId::ROOT, &[frame]);
        };
        stack.id_in(&mut self.batch)
    }
}
