//! Which calls are traced, and the tracepoints that tell of them.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::io;
use std::sync::Arc;

use decode::{ProbeSites, Role, SystemCallPoint, SystemCalls, Tracing};
use events::Encoding;
use host::Tracefs;
use perf::{Stacks, Stream};
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;
use profile::{Cpu, Event, Unit};

use super::stack_rate::{EVERY_CALL, PERIODS};
use crate::{Error, Result, Scope};

/// The nanoseconds in one count of `CALL_TIME`. The shortest calls take a few.
const TIME_COUNT: u64 = 100;
/// A sample takes the room of the largest copy, and calls come up to twenty times as often as ticks.
const LARGEST_COPY: u32 = 16 << 10;

/// The probes that have been planted in functions.
#[derive(Clone, Debug, Default)]
pub struct Probes {
    /// The ids of the tracepoints at which calls begin.
    pub entries: Vec<u64>,
    /// The ids of the other tracepoints.
    pub returns: Vec<u64>,
    pub sites: Arc<ProbeSites>,
}

/// The calls that are counted and timed.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    pub system_calls: Option<SystemCalls>,
    pub probes: Probes,
}

impl Trace {
    pub fn system_call_names() -> BTreeSet<&'static str> {
        SystemCalls::names()
    }

    /// The system calls with these `names`, on the running kernel.
    pub fn system_calls(names: &BTreeSet<&str>) -> Result<SystemCalls> {
        let tracefs = Tracefs::open().map_err(Error::NoTracefs)?;
        let point = |name| {
            let found = tracefs.tracepoint("raw_syscalls", name)?;
            Ok(SystemCallPoint {
                id: found.id,
                number_at: found.field("id").ok_or(io::ErrorKind::InvalidData)?.start,
            })
        };
        let [entry, exit] = ["sys_enter", "sys_exit"].map(|name| {
            point(name).map_err(|error: io::Error| match error.kind() {
                io::ErrorKind::NotFound => Error::NoSystemCallTracepoints,
                _ => Error::NoTracefs(error),
            })
        });
        let mut calls = SystemCalls::new(names, entry?, exit?);
        // The tracepoint has had the first name since Linux 6.3.
        let of_rings = ["io_uring_submit_req", "io_uring_submit_sqe"].into_iter();
        let mut of_rings = of_rings.filter_map(|name| tracefs.tracepoint("io_uring", name).ok());
        calls.ring_request =
            (of_rings.find(|point| point.field("opcode").is_some())).map(|point| point.id);
        Ok(calls)
    }

    /// `trace`, with all closes of descriptors seen if tracefs can be read. That proves on which
    /// file a short wait was.
    pub(crate) fn with_closes(trace: Option<Self>) -> Option<Self> {
        let mut trace = trace.unwrap_or_default();
        let no_calls = || Self::system_calls(&BTreeSet::new()).ok();
        trace.system_calls = trace.system_calls.or_else(no_calls);
        (trace.system_calls.iter_mut()).for_each(|calls| calls.names_files = true);
        (trace.system_calls.is_some() || trace.counts_calls()).then_some(trace)
    }

    pub(crate) fn counts_calls(&self) -> bool {
        self.system_calls
            .as_ref()
            .is_some_and(SystemCalls::traces_any)
            || !self.probes.entries.is_empty()
    }

    /// `CALLS` and `CALL_TIME`.
    pub(crate) fn events(cpu: &Cpu) -> [Event; 2] {
        let event = |name: &str, count, unit, description: &str| Event {
            name: name.into(),
            count,
            unit,
            description: description.into(),
            cpu: cpu.clone(),
            ..Event::default()
        };
        let time = "Nanoseconds from the entries of traced calls to their returns";
        [
            event("CALLS", 1, Unit::Calls, "Traced calls"),
            event("CALL_TIME", TIME_COUNT, Unit::CallTime, time),
        ]
    }

    pub(crate) fn for_decoding(&self, scope: &Scope) -> Tracing {
        Tracing {
            system_calls: self.system_calls.clone(),
            sites: self.probes.sites.clone(),
            tasks_inherit: match scope {
                Scope::System => false,
                Scope::Cgroup(_) => !self.probes.entries.is_empty(),
                _ => true,
            },
            recorder: Some(std::process::id()),
        }
    }
}

/// What the samples for stacks hold, if those of the sampled events hold `main`.
pub(super) fn stacks_of_calls(main: Stacks) -> Stacks {
    match main {
        Stacks::Copy { mask, bytes } => Stacks::Copy {
            mask,
            bytes: bytes.min(LARGEST_COPY),
        },
        _ => Stacks::Chain,
    }
}

pub(super) fn kernel_filter(text: String) -> Arc<CStr> {
    CString::new(text).expect("a filter has no zero").into()
}

fn stream(tracepoint: u64, period: u64, role: Role) -> Stream<Role> {
    let encoding = Encoding {
        pmu: PERF_TYPE_TRACEPOINT,
        config: tracepoint,
        ..Encoding::default()
    };
    Stream {
        encoding,
        period,
        role,
    }
}

pub(super) fn call_stream(tracepoint: u64) -> Stream<Role> {
    stream(tracepoint, 1, Role::Calls)
}

/// The streams that take turns in giving the stacks at an `entry`.
pub(super) fn stack_streams(entry: u64) -> impl Iterator<Item = Stream<Role>> {
    let periods = [EVERY_CALL]
        .into_iter()
        .chain(PERIODS.into_iter().flatten());
    periods.map(move |period| stream(entry, period, Role::CallStacks))
}

/// A stream for each layout that the samples of tracing have, with its stacks.
pub(crate) fn layouts(main: Stacks) -> impl Iterator<Item = (Stream<Role>, Stacks)> {
    let of_stacks = stack_streams(0).map(move |stream| (stream, stacks_of_calls(main)));
    of_stacks.chain([(call_stream(0), Stacks::None)])
}
