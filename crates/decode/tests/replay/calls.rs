//! Traced calls, from the samples of their entries and returns.

mod functions;
mod lottery;
mod system;

use std::num::NonZeroU64;
use std::sync::Arc;

use oprofile_decode::{
    Origin, ProbeSite, ProbeSites, SystemCallPoint, SystemCalls, TracedFunction, Tracing,
};
use perf_event_open_sys::bindings::PERF_CONTEXT_USER;
use profile::{LabelKey, Unit};

use super::bytes::words;
use super::*;

const CALLS: EventId = EventId(1);
const CALL_TIME: EventId = EventId(2);
/// The ids of the tracepoints.
const ENTER: u16 = 1;
const EXIT: u16 = 2;
const PROBE: u16 = 3;
const RING_REQUEST: u16 = 1000;
/// Where the program of a process of 64 bits lies.
const HIGH: u64 = 1 << 40;

/// The calls of one row, and their nanoseconds.
type Sums = BTreeMap<String, (u64, u64)>;

/// A recording of the process 7, in which each step takes the time that it is given.
struct Recording {
    aggregator: Aggregator,
    profile: Profile,
    time: u64,
    /// The thread that makes the next calls.
    thread: ThreadId,
    source: u64,
}

impl Recording {
    /// Traces the system calls with `names`. The function `f` has the sites 0 and 1, for its entry
    /// and its return, `loops` has 2 and 3, and `untimed` has 4.
    fn of(names: &[&str]) -> Self {
        let point = |id: u16| SystemCallPoint {
            id: id.into(),
            number_at: 8,
        };
        let function = |name: &str| TracedFunction {
            name: name.into(),
            has_times: name != "untimed",
            loops_to_entry: name == "loops",
        };
        let site = |nth: u32| ProbeSite {
            enters: nth.is_multiple_of(2).then_some(nth / 2),
            ends: Vec::from_iter((nth % 2 == 1).then_some(nth / 2)),
        };
        let traced = names.iter().copied().collect();
        let mut system_calls = SystemCalls::new(&traced, point(ENTER), point(EXIT));
        system_calls.ring_request = Some(RING_REQUEST.into());
        let tracing = Tracing {
            system_calls: Some(system_calls),
            sites: Arc::new(ProbeSites {
                functions: ["f", "loops", "untimed"].map(function).into(),
                sites: (0..5).map(site).collect(),
                fields_at: 8,
                ..ProbeSites::default()
            }),
            tasks_inherit: true,
            recorder: Some(99),
        };
        let event = |unit| Event {
            name: format!("{unit:?}"),
            count: 1,
            unit,
            ..Event::default()
        };
        let config = Config {
            events: [Unit::Events, Unit::Calls, Unit::CallTime]
                .map(event)
                .into(),
            tracing: Some(tracing),
            origin: Some(Origin::default()),
            ..Config::default()
        };
        let mut recording = Self {
            aggregator: Aggregator::new(config),
            profile: Profile::default(),
            time: 0,
            thread: ThreadId::main(7),
            source: SOURCE,
        };
        recording.step(exec(7));
        recording.step(map(7, HIGH..HIGH + 0x1000, "app"));
        recording
    }

    fn step(&mut self, step: Step) {
        self.time += 1;
        feed(&mut self.aggregator, self.time, step);
    }

    fn sample<'a>(&self, role: Role, raw_data: &'a [u8]) -> Sample<'a> {
        Sample {
            time: self.time,
            source: self.source,
            role,
            raw_data,
            tid: self.thread.tid,
            ..at(self.thread.pid, HIGH)
        }
    }

    /// An entry or a return, so many nanoseconds after the last step.
    fn hit(&mut self, later: u64, raw_data: &[u8]) {
        self.time += later;
        self.aggregator.sample(&self.sample(Role::Calls, raw_data));
    }

    /// The stack of one entry in `period`, which is the frame at `offset`.
    fn stack(&mut self, raw_data: &[u8], offset: u64, period: u64) {
        self.time += 1;
        self.aggregator.sample(&Sample {
            ip: RuntimeAddr(HIGH + offset),
            chain: &[PERF_CONTEXT_USER, HIGH + offset],
            period: NonZeroU64::new(period),
            ..self.sample(Role::CallStacks, raw_data)
        });
    }

    fn call(&mut self, name: &str, arguments: [u64; 2], lasts: u64, result: i64) {
        self.hit(1, &entry(name, arguments));
        self.hit(lasts, &result_of(name, result));
    }

    fn checkpoint(&mut self, horizon: u64) {
        self.aggregator.settle(horizon);
        let batch = self.aggregator.take_batch();
        for event in [CALLS, CALL_TIME] {
            batch.add_to(&mut self.profile, event, &mut Nameless);
        }
    }

    /// Ends the recording, and sums its calls by the text that `row` gives each cell.
    fn sums(&mut self, row: impl Fn(&Profile, profile::Cell) -> String) -> Sums {
        self.checkpoint(u64::MAX);
        let mut sums = Sums::new();
        for cell in self.profile.cells() {
            let (calls, time) = sums.entry(row(&self.profile, cell)).or_default();
            match self.profile.event(cell.sample.context.event).unit {
                Unit::Calls => *calls += cell.sample.count,
                _ => *time += cell.sample.count,
            }
        }
        sums
    }

    /// The rows are the values that the calls have for `keys`.
    fn by(&mut self, keys: &[LabelKey]) -> Sums {
        self.sums(|profile, cell| {
            let labels = profile.labels(cell.stamp.labels);
            Vec::from_iter(keys.iter().filter_map(|&key| labels.get(key))).join(" ")
        })
    }

    fn by_stack(&mut self) -> Sums {
        self.sums(|profile, cell| show(profile, cell.sample.leaf))
    }
}

/// How [`Recording::by_stack`] shows the calls that have no stack.
const NO_STACK: &str = "[no stack]+3";

fn raw_data(tracepoint: u16, fields: &[u64]) -> Vec<u8> {
    [&tracepoint.to_ne_bytes()[..], &[0; 6], &words(fields)].concat()
}

fn number(name: &str) -> u64 {
    let has_name = |&number: &i64| syscall_numbers::native::sys_call_name(number) == Some(name);
    (0..1024).find(has_name).unwrap() as u64
}

fn entry(name: &str, [first, second]: [u64; 2]) -> Vec<u8> {
    raw_data(ENTER, &[number(name), first, second, 0, 0, 0, 0])
}

fn result_of(name: &str, result: i64) -> Vec<u8> {
    raw_data(EXIT, &[number(name), result.cast_unsigned()])
}

fn rows<const N: usize>(rows: [(&str, u64, u64); N]) -> Sums {
    Sums::from(rows.map(|(row, calls, time)| (row.to_owned(), (calls, time))))
}
