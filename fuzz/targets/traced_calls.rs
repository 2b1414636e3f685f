//! Whatever the tracepoints of calls hold, and in whatever order, no entry is counted twice.
//!
//! The input is steps of 49 bytes: what happens and to which thread, and a sample's raw data.

#![no_main]

use std::sync::{Arc, LazyLock};

use decode::{
    Aggregator, Change, Config, Nameless, ProbeSite, ProbeSites, Role, Sample, SeenDescriptor,
    SystemCallPoint, SystemCalls, ThreadId, TracedFunction, Tracing,
};
use profile::{Event, EventId, Profile, Unit};

static TRACING: LazyLock<Tracing> = LazyLock::new(|| {
    let [entry, exit] = [1, 2].map(|id| SystemCallPoint { id, number_at: 8 });
    let function = TracedFunction {
        name: "f".into(),
        has_times: true,
        loops_to_entry: false,
    };
    let sites = [(Some(0), vec![]), (None, vec![0]), (Some(0), vec![0])];
    Tracing {
        system_calls: Some(SystemCalls::new(&SystemCalls::names(), entry, exit)),
        sites: Arc::new(ProbeSites {
            functions: vec![function],
            sites: sites
                .map(|(enters, ends)| ProbeSite { enters, ends })
                .into(),
            fields_at: 8,
            ..ProbeSites::default()
        }),
        ..Tracing::default()
    }
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let event = |unit| Event {
        unit,
        ..Event::default()
    };
    let mut aggregator = Aggregator::new(Config {
        events: [Unit::Calls, Unit::CallTime].map(event).into(),
        tracing: Some(TRACING.clone()),
        ..Config::default()
    });
    let mut samples = 0;
    for (time, step) in (1..).zip(data.chunks(49)) {
        let (what, raw_data) = (step[0], &step[1..]);
        let thread = ThreadId::new(1, 1 + u32::from(what >> 7));
        let change = match what % 8 {
            0 => Change::Exit,
            1 => Change::Exec { name: None },
            2 => Change::CallsLost { until: time + 2 },
            3 => Change::SeenDescriptor(Box::new(SeenDescriptor {
                descriptor: 0,
                since: time - 1,
                file: (what & 8 == 0).then(|| "/a".into()),
            })),
            _ => {
                samples += 1;
                aggregator.sample(&Sample {
                    time,
                    role: Role::Calls,
                    pid: thread.pid,
                    tid: thread.tid,
                    raw_data,
                    ..Sample::default()
                });
                continue;
            }
        };
        aggregator.change(time, thread, change);
    }
    aggregator.settle(u64::MAX);
    let mut profile = Profile::default();
    let batch = aggregator.take_batch();
    batch.add_to(&mut profile, EventId(0), &mut Nameless);
    assert!(profile.total() <= samples);
});
