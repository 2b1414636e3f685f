//! What tracing needs beside its records: a choice of the calls that get stacks, and looks at the
//! descriptors that calls use.

mod looks;
mod members;
pub(crate) mod notices;
mod openings;
mod plan;
mod probed_tasks;
mod samplers;
mod stack_rate;

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use decode::{Aggregator, Change, Role, ThreadId};
use perf::Reading;

use self::looks::Looks;
pub(crate) use self::openings::OpeningWatch;
pub(crate) use self::plan::layouts;
pub use self::plan::{Probes, Trace};
pub(crate) use self::samplers::TraceSamplers;
use self::stack_rate::{EVERY_CALL, StackRate};
use crate::error::spawn;
use crate::wall_clock::{Observation, Span};
use crate::{Result, RingSource};

/// A descriptor that was not named at its opening must still be open at the next pass over the rings.
/// So passes come often for a while after a descriptor has come into use.
const LOOK_OFTEN: Duration = Duration::from_millis(2);
const LOOK_RARELY: Duration = Duration::from_millis(20);
const A_WHILE: Duration = Duration::from_millis(500);
/// After a turn, wait so many times as long as it took. Thousands of descriptors take a while.
const REST: u32 = 20;

pub(crate) struct Tracing {
    span: Arc<Span>,
    looks: Looks,
    /// When a descriptor last came into use.
    last_opening: Instant,
    /// The thread that gives the turns ends with this value. `None` if no calls are counted.
    turns: Option<Sender<()>>,
}

impl Tracing {
    /// The start of each turn goes to `deliver`.
    pub fn start(
        trace: &Trace,
        source: Arc<dyn RingSource>,
        span: Arc<Span>,
        deliver: impl Fn(Vec<Observation>) -> bool + Send + 'static,
    ) -> Result<Self> {
        let (turns, ended) = mpsc::channel();
        if trace.counts_calls() {
            // The counting thread falls behind in a burst of stacks, just when their rate must fall.
            spawn("stack turns", move || give_turns(&*source, &ended, deliver))?;
        }
        Ok(Self {
            span,
            looks: Looks::default(),
            last_opening: Instant::now(),
            turns: trace.counts_calls().then_some(turns),
        })
    }

    /// The longest time between two passes over the rings.
    pub fn interval(&self) -> Option<Duration> {
        self.turns
            .as_ref()
            .map(|_| match self.last_opening.elapsed() < A_WHILE {
                true => LOOK_OFTEN,
                false => LOOK_RARELY,
            })
    }

    pub fn before_settling(&self, aggregator: &mut Aggregator) {
        aggregator.run_clocks(self.span.bounds());
    }

    pub fn after_settling(&mut self, aggregator: &mut Aggregator) {
        let unread = aggregator.unread_descriptors();
        if unread.is_some() {
            self.last_opening = Instant::now();
        }
        for found in self.looks.take(&unread.unwrap_or_default()) {
            aggregator.change(found.time, found.thread, found.change);
        }
    }
}

fn give_turns(
    source: &dyn RingSource,
    ended: &Receiver<()>,
    deliver: impl Fn(Vec<Observation>) -> bool,
) {
    perf::ask_to_preempt();
    let announce = |is_lottery| {
        deliver(vec![Observation {
            time: source.now(),
            thread: ThreadId::main(0),
            change: Change::StackTurn { is_lottery },
        }])
    };
    let mut rate = StackRate::new(fastrand::Rng::new());
    let (mut began, mut earlier, mut cost) = (Instant::now(), Reading::default(), Duration::ZERO);
    while ended.recv_timeout(rate.next_turn().max(cost * REST)) == Err(RecvTimeoutError::Timeout) {
        let (now, old) = (Instant::now(), rate.period);
        let reading = source.read(Role::CallStacks).unwrap_or(earlier);
        let new = reading.since(earlier);
        rate.update(now - began, new.count, new.lost > 0);
        (began, earlier) = (now, reading);
        if rate.period != old {
            announce(true);
            // If this fails, each stack still tells its own chance.
            let _ = source.take_stack_turn(rate.period);
            if rate.period == EVERY_CALL {
                announce(false);
            }
        }
        cost = now.elapsed().min(A_WHILE / REST);
    }
}
