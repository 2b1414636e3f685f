//! Records as the kernel lays them out.

use oprofile_decode::{Decoder, Dialect, FileId, Layout, Mode, OpenEvent, Record, raw_records};
use perf_event_open_sys::bindings as sys;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unwind::UserState;

use super::*;

/// The decoder of one event, on a machine whose unwinder needs two registers.
pub fn decoder(layout: Layout) -> Decoder {
    let dialect = Dialect {
        unwinding_registers: Some(0b11),
        ..Dialect::default()
    };
    let event = OpenEvent {
        role: Role::Count(EVENT),
        layout,
        sources: vec![SOURCE],
    };
    Decoder::new(dialect, vec![event]).unwrap()
}

fn unwinding_decoder() -> Decoder {
    let stacks =
        sys::PERF_SAMPLE_CALLCHAIN | sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER;
    decoder(Layout {
        user_registers: 0b11,
        ..Layout::usual(stacks)
    })
}

pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

pub fn ids(pid: u32, tid: u32) -> Vec<u8> {
    [pid.to_ne_bytes(), tid.to_ne_bytes()].concat()
}

pub fn record(kind: u32, misc: u16, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    let size = 8 + body.len() as u16;
    [
        &kind.to_ne_bytes()[..],
        &misc.to_ne_bytes(),
        &size.to_ne_bytes(),
        &body,
    ]
    .concat()
}

fn sample_with_stack() -> Vec<u8> {
    let (time_and_id, chain, registers) = (words(&[50, 1]), words(&[1, 0xa0]), words(&[2, 11, 12]));
    let stack = [words(&[16]), b"used....unused..".to_vec(), words(&[8])].concat();
    record(
        9,
        1,
        &[
            words(&[0xa0]),
            ids(7, 8),
            time_and_id,
            chain,
            registers,
            stack,
        ],
    )
}

fn mapping_with_build_id() -> Vec<u8> {
    let id = [&[3, 0, 0, 0, 0xa, 0xb, 0xc][..], &[0; 17], &ids(5, 2)].concat();
    let (extent, trailer) = (
        words(&[0x1000, 0x500, 0x40]),
        [ids(7, 8), words(&[60, 1])].concat(),
    );
    record(
        10,
        1 << 14 | 2,
        &[ids(7, 8), extent, id, b"/bin/a\0\0".to_vec(), trailer],
    )
}

#[test]
fn each_field_is_found() {
    let ring = [sample_with_stack(), mapping_with_build_id()].concat();
    let (mut decoder, mut records) = (unwinding_decoder(), raw_records(&ring));

    let Record::Sample(sample) = decoder.decode(records.next().unwrap(), 3) else {
        panic!("no sample")
    };
    let user = Some(UserState {
        is_32_bit: false,
        registers: &[11, 12],
        stack: b"used....",
    });
    let (mode, chain) = (Mode::Kernel, &[0xa0]);
    assert_eq!(
        sample,
        Sample {
            time: 50,
            tid: 8,
            cpu: 3,
            mode,
            chain,
            user,
            ..at(7, 0xa0)
        }
    );

    let Record::Mapped { time, mapped } = decoder.decode(records.next().unwrap(), 3) else {
        panic!("no mapping")
    };
    assert_eq!(
        (time, mapped.pid, mapped.end.0, mapped.offset.0),
        (60, 7, 0x1500, 0x40)
    );
    assert_eq!(
        (mapped.id, mapped.name),
        (FileId::BuildId(&[0xa, 0xb, 0xc]), &b"/bin/a"[..])
    );
    assert!(records.next().is_none());
    let times: Vec<_> = raw_records(&ring).map(|raw| decoder.time_of(raw)).collect();
    assert_eq!(times, [50, 60]);
}

#[test]
fn an_old_kernels_anonymous_code_is_known_by_its_flag_alone() {
    let is_code = |flag: u32| {
        let no_file_and_no_protection = vec![0; 32];
        let parts = [
            ids(7, 8),
            words(&[0x1000, 0x500, 0]),
            no_file_and_no_protection,
            b"//anon\0\0".to_vec(),
            ids(7, 8),
            words(&[60, 1]),
        ];
        let ring = record(sys::PERF_RECORD_MMAP2, flag as u16 | 2, &parts);
        let raw = raw_records(&ring).next().unwrap();
        matches!(unwinding_decoder().decode(raw, 0), Record::Mapped { .. })
    };
    assert!(is_code(0) && !is_code(sys::PERF_RECORD_MISC_MMAP_DATA));
}

#[test]
fn losses_and_throttling_reach_the_books() {
    let trailer = [ids(7, 8), words(&[60, SOURCE])].concat();
    let lost = record(2, 0, &[words(&[SOURCE, 33]), trailer.clone()]);
    let throttle = record(5, 0, &[words(&[60, SOURCE, 99]), trailer]);
    let ring = [lost, throttle].concat();
    let (mut decoder, mut records) = (unwinding_decoder(), raw_records(&ring));
    assert!(matches!(
        decoder.decode(records.next().unwrap(), 0),
        Record::Lost { count: 33, .. }
    ));

    let throttled = decoder.decode(records.next().unwrap(), 0);
    let Record::Throttled {
        time: 60,
        pid: 7,
        source: SOURCE,
        role,
    } = throttled
    else {
        panic!("no throttling")
    };
    let (mut aggregator, mut profile) = (Aggregator::new(config()), Profile::default());
    aggregator.throttled(role);
    checkpoint(&mut aggregator, &mut profile);
    assert_eq!(profile.books.throttled.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        cases: 2000,
        ..ProptestConfig::default()
    })]

    /// Runs of like samples take a shortcut.
    #[test]
    fn a_ring_gives_the_same_counts_as_its_samples_one_by_one(
        runs in prop::collection::vec(
            (1..3_u16, 7..9_u32, 7..9_u32, SOURCE..SOURCE + 2, prop::collection::vec(0..40_u64, 1..6)),
            0..20,
        ),
        horizon in 0..120_u64,
        remapped in 0..120_u64,
    ) {
        let samples = runs.iter().flat_map(|(mode, pid, tid, source, addresses)| {
            addresses.iter().map(move |&ip| (*mode, ids(*pid, *tid), *source, ip))
        });
        let ring = (1..).zip(samples).flat_map(|(time, (mode, task, source, ip))| {
            record(9, mode, &[words(&[ip]), task, words(&[time, source])])
        });
        let ring: Vec<_> = ring.collect();
        let [whole, one_by_one] = [true, false].map(|as_a_whole| {
            let config = Config { separate_thread: true, sources_overlap: true, ..config() };
            let (mut aggregator, mut profile) = (Aggregator::new(config), Profile::default());
            for step in [exec(7), map(7, 4..16, "a"), map(7, 16..30, "b"), fork(7, 8)] {
                feed(&mut aggregator, 0, step);
            }
            aggregator.settle(0);
            feed(&mut aggregator, remapped, map(8, 10..20, "c"));
            aggregator.has_all_changes(horizon);
            let mut decoder = decoder(Layout::usual(0));
            if as_a_whole {
                aggregator.samples_in(&ring, 0, &mut decoder);
            } else {
                for raw in raw_records(&ring) {
                    let Record::Sample(sample) = decoder.decode(raw, 0) else { panic!("no sample") };
                    aggregator.sample(&sample);
                }
            }
            aggregator.settle(u64::MAX);
            checkpoint(&mut aggregator, &mut profile);
            let mut by_thread: Vec<_> = profile.samples().map(|s| (s.context.tid, s.count)).collect();
            by_thread.sort_unstable();
            (counts(&profile), by_thread, aggregator.taken(Role::Count(EVENT)), aggregator.latest())
        });
        prop_assert_eq!(whole, one_by_one);
    }

    #[test]
    fn damaged_records_are_accounted_for(
        damage in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..6)
    ) {
        let mut ring = [mapping_with_build_id(), sample_with_stack(), sample_with_stack()].concat();
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut ring) = byte);
        let (mut aggregator, mut profile) = (Aggregator::new(config()), Profile::default());
        let (mut decoder, mut received) = (unwinding_decoder(), 0);
        feed(&mut aggregator, 0, exec(7));
        for raw in raw_records(&ring) {
            let record = decoder.decode(raw, 0);
            received += u64::from(matches!(record, Record::Sample(_) | Record::Malformed));
            match record {
                Record::Sample(sample) => aggregator.sample(&sample),
                Record::Malformed => aggregator.malformed(),
                Record::Mapped { time, mapped } => {
                    aggregator.change(time, ThreadId::main(7), Change::Map(mapped.with_code(mapped.anonymous())));
                }
                _ => {}
            }
        }
        aggregator.settle(u64::MAX);
        checkpoint(&mut aggregator, &mut profile);
        prop_assert_eq!(profile.books.received, received);
    }
}
