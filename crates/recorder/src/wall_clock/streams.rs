//! The events that tell of waits, as far as this kernel and this user have them.

use std::ffi::CStr;

use decode::Role;
use events::Encoding;
use host::Tracefs;
use perf::Stream;
use perf_event_open_sys::bindings as sys;

use super::switch_rate::{EVERY_SWITCH, PERIODS};

/// The kernel's filter for the wake-ups that another CPU may have sent. They arrive in a hard
/// interrupt or in the idle task, and all others within a microsecond of their start.
pub(super) const SENT_AHEAD: &CStr = c"common_flags&8||common_pid==0";

#[derive(Clone, Debug)]
pub(crate) struct WaitStreams {
    /// The profiled tasks inherit this stream.
    pub every_switch: Stream<Role>,
    /// These are opened on whole CPUs. An inherited event would start its period anew in each task,
    /// and never sample a short one.
    pub some_switches: Vec<Stream<Role>>,
    /// When threads are woken, and by whom. This stream is opened on whole CPUs too, since any task
    /// or interrupt can wake a thread.
    pub wakings: Option<Stream<Role>>,
    /// When wake-ups reach their threads' CPUs, which matters only for those [`SENT_AHEAD`].
    pub arrivals: Option<Stream<Role>>,
    /// The profiled tasks inherit this stream too.
    pub waking_stacks: Option<Stream<Role>>,
}

impl WaitStreams {
    pub fn find() -> Self {
        // A tracepoint names a thread by its id in the first namespace.
        let tracefs = host::is_in_first_namespace("pid").then(|| Tracefs::open().ok());
        let find = |name| WakeUpPoint::find(tracefs.as_ref()?.as_ref()?, name);
        let (woken, waking) = (find("sched_wakeup"), find("sched_waking"));
        // Before Linux 4.3 there is only the first, which may come on the woken thread's CPU.
        let (is_late, waking) = (waking.is_none(), waking.or(woken));
        let arrival = woken.filter(|_| !is_late);
        Self {
            every_switch: switches(EVERY_SWITCH),
            some_switches: PERIODS.map(switches).into(),
            wakings: waking.map(|point| point.stream(|tid_at| Role::Wakings { tid_at, is_late })),
            arrivals: arrival.map(|point| point.stream(|tid_at| Role::WakeUps { tid_at })),
            waking_stacks: waking.map(|point| point.stream(|tid_at| Role::WakingStacks { tid_at })),
        }
    }

    pub fn with_stacks(&self) -> impl Iterator<Item = &Stream<Role>> {
        let switches = std::iter::once(&self.every_switch).chain(&self.some_switches);
        switches.chain(&self.waking_stacks)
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

/// A tracepoint that names the woken thread.
#[derive(Clone, Copy)]
struct WakeUpPoint {
    id: u64,
    tid_at: u16,
}

impl WakeUpPoint {
    fn find(tracefs: &Tracefs, name: &str) -> Option<Self> {
        let tracepoint = tracefs.tracepoint("sched", name).ok()?;
        let tid = tracepoint.field("pid").filter(|bytes| bytes.len() == 4)?;
        Some(Self {
            id: tracepoint.id,
            tid_at: tid.start.try_into().ok()?,
        })
    }

    fn stream(self, role: impl FnOnce(u16) -> Role) -> Stream<Role> {
        Stream {
            encoding: Encoding {
                pmu: sys::PERF_TYPE_TRACEPOINT,
                config: self.id,
                ..Encoding::default()
            },
            period: 1,
            role: role(self.tid_at),
        }
    }
}
