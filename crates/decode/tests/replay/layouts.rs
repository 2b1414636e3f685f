//! Events with different layouts in one ring or file, in either byte order.

use oprofile_decode::{
    ByteOrder, Decoder, Dialect, Layout, LayoutError, OpenEvent, RawRecord, Record,
};
use perf_event_open_sys::bindings as sys;

use super::stacks::USER;
use super::*;

const TRACEPOINT: EventId = EventId(1);
const TRACEPOINT_SOURCE: u64 = 9;
/// With its size, a tracepoint's data fills whole words.
const RAW_DATA: &[u8; 12] = b"twelve bytes";

/// Writes the bodies of records as a machine with this byte order does.
#[derive(Clone, Copy)]
struct Machine(ByteOrder);

const MACHINES: [Machine; 2] = [Machine(ByteOrder::Little), Machine(ByteOrder::Big)];

impl Machine {
    fn numbers(self, width: usize, values: &[u64]) -> Vec<u8> {
        let bytes = |value: &u64| match self.0 {
            ByteOrder::Little => value.to_le_bytes()[..width].to_vec(),
            ByteOrder::Big => value.to_be_bytes()[8 - width..].to_vec(),
        };
        values.iter().flat_map(bytes).collect()
    }

    fn head(self, address: u64, time: u64, source: u64) -> Vec<u8> {
        let (thread, rest) = (self.numbers(4, &[7, 8]), self.numbers(8, &[time, source]));
        [self.numbers(8, &[address]), thread, rest].concat()
    }

    /// It has a caller, raw data, three registers, a copy of the stack and the cgroup 77.
    fn tracepoint(self, time: u64) -> Vec<u8> {
        let parts = [
            self.head(0x1020, time, TRACEPOINT_SOURCE),
            self.numbers(8, &[3, USER, 0x1020, 0x1031]),
            [self.numbers(4, &[12]), RAW_DATA.into()].concat(),
            self.numbers(8, &[2, 11, 12, 13]),
            [
                self.numbers(8, &[8]),
                b"stack...".into(),
                self.numbers(8, &[5]),
            ]
            .concat(),
            self.numbers(8, &[77]),
        ];
        parts.concat()
    }

    /// The decoder of a timer with flat samples and of the tracepoint.
    fn decoder(self, unwinding_registers: Option<u64>) -> Decoder {
        let fields = sys::PERF_SAMPLE_CALLCHAIN
            | sys::PERF_SAMPLE_RAW
            | sys::PERF_SAMPLE_REGS_USER
            | sys::PERF_SAMPLE_STACK_USER
            | sys::PERF_SAMPLE_CGROUP;
        let tracepoint = Layout {
            user_registers: 0b1011,
            ..Layout::usual(fields)
        };
        let dialect = Dialect {
            order: self.0,
            unwinding_registers,
            ..Dialect::default()
        };
        let events = vec![
            event(EVENT, Layout::usual(0), SOURCE),
            event(TRACEPOINT, tracepoint, TRACEPOINT_SOURCE),
        ];
        Decoder::new(dialect, events).unwrap()
    }
}

fn event(id: EventId, layout: Layout, source: u64) -> OpenEvent {
    OpenEvent {
        role: Role::Count(id),
        layout,
        sources: vec![source],
    }
}

fn raw(kind: u32, misc: u32, body: &[u8]) -> RawRecord<'_> {
    let misc = misc as u16;
    RawRecord { kind, misc, body }
}

fn raw_sample(body: &[u8]) -> RawRecord<'_> {
    raw(sys::PERF_RECORD_SAMPLE, sys::PERF_RECORD_MISC_USER, body)
}

#[test]
fn a_tracepoints_sample_has_its_raw_data_and_all_that_follows() {
    for machine in MACHINES {
        let (mut decoder, body) = (machine.decoder(Some(0b1001)), machine.tracepoint(50));
        assert_eq!(decoder.time_of(raw_sample(&body)), 50);
        let Record::Sample(sample) = decoder.decode(raw_sample(&body), 3) else {
            panic!("no sample")
        };
        let expected = Sample {
            time: 50,
            source: TRACEPOINT_SOURCE,
            role: Role::Count(TRACEPOINT),
            tid: 8,
            cpu: 3,
            cgroup: std::num::NonZeroU64::new(77),
            chain: &[USER, 0x1020, 0x1031],
            raw_data: RAW_DATA,
            user: Some(unwind::UserState {
                is_32_bit: false,
                registers: &[11, 13],
                stack: b"stack",
            }),
            ..at(7, 0x1020)
        };
        assert_eq!(sample, expected);
        for length in 32..body.len() {
            let cut = decoder.decode(raw_sample(&body[..length]), 3);
            assert!(matches!(cut, Record::Malformed), "{length}");
        }
        let stray = machine.head(0x1020, 50, 99);
        assert!(matches!(
            decoder.decode(raw_sample(&stray), 3),
            Record::StraySample
        ));
    }
}

#[test]
fn a_timer_and_a_tracepoint_share_a_ring_and_keep_their_own_counts() {
    let machine = Machine(ByteOrder::NATIVE);
    let ring = (1..=30).flat_map(|time| {
        let body = match time % 5 {
            0 => machine.tracepoint(time),
            _ => machine.head(0x1010, time, SOURCE),
        };
        bytes::record(sys::PERF_RECORD_SAMPLE, 2, &[body])
    });
    let mut aggregator = Aggregator::new(Config {
        events: vec![Event::default(); 2],
        ..config_on("x86_64", "", 127)
    });
    feed(&mut aggregator, 0, exec(7));
    feed(&mut aggregator, 0, map(7, 0x1000..0x2000, "a"));
    aggregator.settle(0);
    // The later half has to wait in the queue.
    aggregator.has_all_changes(13);
    aggregator.samples_in(&Vec::from_iter(ring), 0, &mut machine.decoder(None));
    aggregator.settle(u64::MAX);
    let batch = aggregator.take_batch();
    for (event, stack, count) in [(EVENT, "a+10", 24), (TRACEPOINT, "a+20 a+30", 6)] {
        let mut profile = Profile::default();
        batch.add_to(&mut profile, event, &mut Nameless);
        let found = profile.samples().map(|sample| {
            let frames = profile.stacks.frames(sample.stack);
            let frames = Vec::from_iter(frames.map(|frame| show(&profile, frame)));
            (frames.join(" "), sample.count)
        });
        assert_eq!(Vec::from_iter(found), [(stack.to_owned(), count)]);
    }
}

#[test]
fn one_record_gives_an_exec_with_its_name_and_none_names_the_thread_0() {
    for machine in MACHINES {
        let mut decoder = machine.decoder(None);
        for tid in [7, 0] {
            let (thread, trailer) = (
                machine.numbers(4, &[tid, tid]),
                machine.numbers(8, &[60, 5]),
            );
            let body = [&thread[..], b"name\0\0\0\0", &thread, &trailer].concat();
            let comm = raw(
                sys::PERF_RECORD_COMM,
                sys::PERF_RECORD_MISC_COMM_EXEC,
                &body,
            );
            match decoder.decode(comm, 0) {
                Record::Change {
                    time,
                    thread,
                    change: Change::Exec { name },
                } => {
                    assert_eq!((time, thread), (60, ThreadId::main(7)));
                    assert_eq!(name.as_deref(), Some("name"));
                }
                other => assert!(tid == 0 && matches!(other, Record::Other), "{other:?}"),
            }
        }
    }
}

#[test]
fn events_are_refused_unless_their_ids_lie_alike() {
    let refusal = |fields| {
        let events = vec![
            event(EVENT, Layout::usual(0), 1),
            event(TRACEPOINT, Layout::usual(fields), 2),
        ];
        Decoder::new(Dialect::default(), events).err()
    };
    assert_eq!(refusal(sys::PERF_SAMPLE_PERIOD), None);
    for moves_the_id in [sys::PERF_SAMPLE_ADDR, sys::PERF_SAMPLE_CPU] {
        assert_eq!(refusal(moves_the_id), Some(LayoutError::IndistinctEvents));
    }
    assert_eq!(
        refusal(sys::PERF_SAMPLE_READ),
        Some(LayoutError::CounterValues)
    );
}
