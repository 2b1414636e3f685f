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
    /// When threads are woken, and by whom. These are opened on whole CPUs too, since any task or
    /// interrupt can wake a thread.
    pub wake_ups: Vec<Stream<Role>>,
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
        let wake_ups = [
            woken.map(|point| point.stream(|tid_at| Role::WakeUps { tid_at })),
            waking.map(|point| point.stream(|tid_at| Role::Wakings { tid_at, is_late })),
        ];
        Self {
            every_switch: switches(EVERY_SWITCH),
            some_switches: PERIODS.map(switches).into(),
            wake_ups: wake_ups.into_iter().flatten().collect(),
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
