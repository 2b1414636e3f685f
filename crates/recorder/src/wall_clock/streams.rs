//! The events that tell of waits, as far as this kernel and this user have them.

use decode::Role;
use events::Encoding;
use host::Tracefs;
use perf::Stream;
use perf_event_open_sys::bindings as sys;

use super::switch_rate::{EVERY_SWITCH, PERIODS};

#[derive(Clone, Debug)]
pub(crate) struct WaitStreams {
    /// The profiled tasks inherit this stream.
    pub every_switch: Stream<Role>,
    /// These are opened on whole CPUs. An inherited event would start its period anew in each task,
    /// and never sample a short one.
    pub some_switches: Vec<Stream<Role>>,
    /// This is opened on whole CPUs too, since any task or interrupt can wake a thread.
    pub wake_ups: Option<Stream<Role>>,
}

impl WaitStreams {
    pub fn find() -> Self {
        Self {
            every_switch: switches(EVERY_SWITCH),
            some_switches: PERIODS.map(switches).into(),
            wake_ups: wake_ups(),
        }
    }

    pub fn of_switches(&self) -> impl Iterator<Item = &Stream<Role>> {
        std::iter::once(&self.every_switch).chain(&self.some_switches)
    }
}

fn switches(period: u16) -> Stream<Role> {
    Stream {
        encoding: Encoding {
            pmu: sys::PERF_TYPE_SOFTWARE,
            config: sys::PERF_COUNT_SW_CONTEXT_SWITCHES.into(),
            ..Encoding::default()
        },
        period: period.into(),
        role: Role::Switches { period },
    }
}

fn wake_ups() -> Option<Stream<Role>> {
    // A tracepoint names a thread by its id in the first namespace.
    if !host::is_in_first_namespace("pid") {
        return None;
    }
    let tracepoint = Tracefs::open()
        .ok()?
        .tracepoint("sched", "sched_wakeup")
        .ok()?;
    let tid = tracepoint.field("pid").filter(|bytes| bytes.len() == 4)?;
    Some(Stream {
        encoding: Encoding {
            pmu: sys::PERF_TYPE_TRACEPOINT,
            config: tracepoint.id,
            ..Encoding::default()
        },
        period: 1,
        role: Role::WakeUps {
            tid_at: tid.start.try_into().ok()?,
        },
    })
}
