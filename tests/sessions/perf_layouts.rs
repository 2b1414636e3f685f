//! opimport on `perf.data` files that are put together here, as other machines write them.

use std::collections::BTreeMap;

use test_support::Scratch;

use crate::common::*;

/// From `linux/perf_event.h`: the types of records, and the bit-fields `exclude_kernel`,
/// `sample_id_all` and `comm_exec`.
const MMAP: u64 = 1;
const COMM: u64 = 3;
const SAMPLE: u64 = 9;
const FLAGS: u64 = 1 << 5 | 1 << 18 | 1 << 24;
/// perf's own records, and the feature that describes the events.
const HEADER_ATTR: u64 = 64;
const AUXTRACE: u64 = 71;
const FINISHED_ROUND: u64 = 68;
const COMPRESSED: u64 = 81;
const COMPRESSED2: u64 = 83;
const EVENT_DESC: u64 = 12;
const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");

#[derive(Clone, Copy, Debug)]
struct Machine {
    is_big_endian: bool,
}

impl Machine {
    fn numbers(self, width: usize, values: &[u64]) -> Vec<u8> {
        let bytes = |value: &u64| match self.is_big_endian {
            true => value.to_be_bytes()[8 - width..].to_vec(),
            false => value.to_le_bytes()[..width].to_vec(),
        };
        values.iter().flat_map(bytes).collect()
    }

    fn record(self, kind: u64, misc: u64, body: &[Vec<u8>]) -> Vec<u8> {
        let body = body.concat();
        let size = 8 + body.len() as u64;
        [
            self.numbers(4, &[kind]),
            self.numbers(2, &[misc, size]),
            body,
        ]
        .concat()
    }

    /// The CPU clock, with an address, a task and a time in each sample.
    fn attributes(self) -> Vec<u8> {
        let flags = match self.is_big_endian {
            true => FLAGS.reverse_bits(),
            false => FLAGS,
        };
        let rest = self.numbers(8, &[0, 1000, 0b111, 0, flags, 0, 0]);
        [self.numbers(4, &[1, 64]), rest].concat()
    }

    /// One process runs `/first` for three samples, then `/second` at the same address for two.
    fn records(self) -> Vec<u8> {
        let (user, exec, task) = (2, 1 << 13, || self.numbers(4, &[7, 7]));
        let mut records = Vec::new();
        for (start, path, samples) in [(10, "/first\0\0", 3), (20, "/second\0", 2)] {
            let id = |time| [task(), self.numbers(8, &[time])].concat();
            let place = self.numbers(8, &[0x1000, 0x1000, 0]);
            records.push(self.record(COMM, exec, &[task(), path.into(), id(start)]));
            records.push(self.record(MMAP, user, &[task(), place, path.into(), id(start + 1)]));
            for time in start + 2..start + 2 + samples {
                records.push(self.record(SAMPLE, user, &[self.numbers(8, &[0x1010]), id(time)]));
            }
        }
        records.concat()
    }

    /// A sample of the process in [`records`](Self::records).
    fn sample_at(self, time: u64) -> Vec<u8> {
        let (address, task) = (self.numbers(8, &[0x1010]), self.numbers(4, &[7, 7]));
        self.record(SAMPLE, 2, &[address, task, self.numbers(8, &[time])])
    }

    /// A piped recording, whose samples also have the `fields`.
    fn piped_with(self, kind: u64, fields: u64, records: Vec<u8>) -> Vec<u8> {
        let mut attributes = self.attributes();
        attributes.splice(..4, self.numbers(4, &[kind]));
        attributes.splice(24..32, self.numbers(8, &[0b111 | fields]));
        let attributes = self.record(HEADER_ATTR, 0, &[attributes]);
        [self.numbers(8, &[MAGIC, 16]), attributes, records].concat()
    }

    /// The thread and the time that end a record of the process in [`records`](Self::records).
    fn trailer(self, time: u64) -> Vec<u8> {
        [self.numbers(4, &[7, 7]), self.numbers(8, &[time])].concat()
    }

    /// The record in which that process maps `/first`.
    fn first_mapping(self) -> Vec<u8> {
        let (task, place) = (
            self.numbers(4, &[7, 7]),
            self.numbers(8, &[0x1000, 0x1000, 0]),
        );
        self.record(
            MMAP,
            2,
            &[task, place, "/first\0\0".into(), self.trailer(1)],
        )
    }

    /// A zstd stream as compressed records of `kind`, each with 50 of its bytes.
    fn compressed(self, kind: u64, stream: &[u8]) -> Vec<u8> {
        let record = |piece: &[u8]| match kind {
            COMPRESSED => self.record(kind, 0, &[piece.into()]),
            _ => {
                let size = self.numbers(8, &[piece.len() as u64]);
                self.record(kind, 0, &[size, piece.into(), vec![0; 6]])
            }
        };
        stream.chunks(50).flat_map(record).collect()
    }

    fn piped(self, records: Vec<u8>) -> Vec<u8> {
        let attributes = self.record(HEADER_ATTR, 0, &[self.attributes()]);
        [self.numbers(8, &[MAGIC, 16]), attributes, records].concat()
    }

    fn file(self, records: Vec<u8>) -> Vec<u8> {
        let (counts, name) = (self.numbers(4, &[1, 64]), b"cpu-clock\0\0\0".to_vec());
        let events = [counts, self.attributes(), self.numbers(4, &[0, 12]), name].concat();
        let size = records.len() as u64;
        let header = [
            MAGIC,
            104,
            80,
            104,
            0,
            104,
            size,
            0,
            0,
            1 << EVENT_DESC,
            0,
            0,
            0,
        ];
        let section = self.numbers(8, &[104 + size + 16, events.len() as u64]);
        [self.numbers(8, &header), records, section, events].concat()
    }
}

const LITTLE: Machine = Machine {
    is_big_endian: false,
};

/// From RFC 8878: the start of a frame with a window of 512 KiB, and two types of block.
const FRAME: [u8; 6] = [0x28, 0xb5, 0x2f, 0xfd, 0, 0x48];
const RAW: u32 = 0;
const REPEATED: u32 = 1;

fn block(kind: u32, size: usize, contents: &[u8]) -> Vec<u8> {
    let header = (size as u32) << 3 | kind << 1;
    [&header.to_le_bytes()[..3], contents].concat()
}

/// A frame that never ends, like perf's, whose blocks stop in the middle of records.
fn frame(contents: &[u8]) -> Vec<u8> {
    let blocks = contents.chunks(70).flat_map(|b| block(RAW, b.len(), b));
    FRAME.into_iter().chain(blocks).collect()
}

fn counts(scratch: &Scratch) -> [u64; 2] {
    ["/first", "/second"].map(|app| symbols(scratch, app).total())
}

const IMPORT: &str = "ulimit -v 1000000; opimport --session-dir=oprofile_data perf.data";

#[test]
fn either_byte_order_gives_the_same_profile() {
    for machine in [false, true].map(|is_big_endian| Machine { is_big_endian }) {
        for container in [Machine::file, Machine::piped] {
            let scratch = Scratch::default();
            scratch.write("perf.data", container(machine, machine.records()));
            scratch.sh(IMPORT);
            assert_eq!(counts(&scratch), [3, 2], "{machine:?}");
            let profile = read(&scratch, "current").profile;
            assert!(profile.events().all(|(_, event)| event.excludes_kernel));
            let names = [("/first".to_owned(), 3), ("/second".to_owned(), 2)];
            assert_eq!(by_thread_name(&profile), BTreeMap::from(names));
        }
    }
}

#[test]
fn a_trace_that_is_larger_than_its_file_is_refused() {
    let machine = LITTLE;
    let trace = machine.record(AUXTRACE, 0, &[machine.numbers(8, &[1 << 40, 0, 0, 0, 0])]);
    for container in [Machine::file, Machine::piped] {
        let scratch = Scratch::default();
        scratch.write("perf.data", container(machine, trace.clone()));
        assert!(refusal(&scratch, IMPORT).contains("damaged or incomplete"));
    }
}

#[test]
fn compressed_records_may_be_cut_anywhere() {
    for machine in [false, true].map(|is_big_endian| Machine { is_big_endian }) {
        for kind in [COMPRESSED, COMPRESSED2] {
            let (scratch, stream) = (Scratch::default(), frame(&machine.records()));
            scratch.write("perf.data", machine.file(machine.compressed(kind, &stream)));
            assert!(!scratch.sh(IMPORT).stderr.contains("compressed"));
            assert_eq!(counts(&scratch), [3, 2], "{machine:?}");
        }
    }
}

#[test]
fn a_compressed_stream_that_stops_early_gives_its_whole_records_and_a_warning() {
    let (scratch, stream) = (Scratch::default(), frame(&LITTLE.records()));
    let records = LITTLE.compressed(COMPRESSED, &stream[..stream.len() - 1]);
    scratch.write("perf.data", LITTLE.file(records));
    let imported = scratch.sh(IMPORT);
    assert!(imported.stderr.contains("last samples are missing"));
    assert_eq!(counts(&scratch), [3, 1]);
}

#[test]
fn decompression_is_bounded() {
    // These bytes read as records of an unknown type, 4 GiB in all.
    let endless = block(REPEATED, 128 << 10, &[0x40]).repeat(1 << 15);
    let nested = LITTLE.compressed(COMPRESSED, &frame(&LITTLE.records()));
    let huge_window = [&FRAME[..5], &[0xa0], &block(RAW, 0, &[])].concat();
    for (stream, cause) in [
        ([&FRAME[..], &endless].concat(), "times its size"),
        (frame(&nested), "damaged"),
        (huge_window, "window"),
    ] {
        let scratch = Scratch::default();
        let records = LITTLE.compressed(COMPRESSED, &stream);
        scratch.write("perf.data", LITTLE.piped(records));
        let message = refusal(&scratch, IMPORT);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_sample_waits_for_a_mapping_that_comes_a_round_later() {
    let (records, round) = (LITTLE.records(), LITTLE.record(FINISHED_ROUND, 0, &[]));
    // Each program has as many bytes of other records, and the first has one sample more.
    let (first, second) = records.split_at((records.len() + 32) / 2);
    let (mapping, samples) = second.split_at(second.len() - 2 * 32);
    let scratch = Scratch::default();
    let rounds = [first, &round, samples, &round, mapping, &round].concat();
    scratch.write("perf.data", LITTLE.file(rounds));
    scratch.sh(IMPORT);
    assert_eq!(counts(&scratch), [3, 2]);
}

#[test]
fn a_long_recording_keeps_a_thousand_slices_with_the_right_counts() {
    const PERIOD: u64 = 20_000_000;
    const SAMPLES: u64 = 140_000;
    let round = LITTLE.record(FINISHED_ROUND, 0, &[]);
    let mut records = LITTLE.records();
    for i in 0..SAMPLES {
        records.extend(LITTLE.sample_at(i * PERIOD + PERIOD / 2));
        records.extend(if i % 1000 == 0 { &round[..] } else { &[] });
    }
    let scratch = Scratch::default();
    scratch.write("perf.data", LITTLE.file(records));
    let imported = perfdata::import(&scratch.path("perf.data"), Default::default());
    let profile = imported.unwrap().profile;
    assert_eq!(profile.books.received, SAMPLES + 5);
    assert_eq!(by_thread_name(&profile)["/second"], SAMPLES + 2);

    let by_slice = sums_by(&profile, |cell| profile.slice(cell.stamp.slice).unwrap());
    assert!((512..=1024).contains(&by_slice.len()), "{}", by_slice.len());
    for (slice, count) in by_slice.into_iter().filter(|(slice, _)| slice.start > 0) {
        let length = slice.end().min(SAMPLES * PERIOD) - slice.start;
        assert_eq!(count, length / PERIOD, "{slice:?}");
    }
}

#[test]
fn a_time_that_no_recording_has_is_refused() {
    let scratch = Scratch::default();
    let records = [LITTLE.records(), LITTLE.sample_at(u64::MAX - 1)].concat();
    scratch.write("perf.data", LITTLE.file(records));
    assert!(refusal(&scratch, IMPORT).contains("damaged"));
}

#[test]
fn samples_without_tasks_have_no_threads_to_keep_apart() {
    let mut attributes = LITTLE.attributes();
    // The lowest byte of `sample_type`, which now asks only for the address.
    attributes[24] = 1;
    let data = [
        LITTLE.numbers(8, &[MAGIC, 16]),
        LITTLE.record(HEADER_ATTR, 0, &[attributes]),
        LITTLE.record(SAMPLE, 1, &[LITTLE.numbers(8, &[1 << 63])]),
    ];
    let scratch = Scratch::default();
    scratch.write("perf.data", data.concat());
    let message = refusal(&scratch, &format!("{IMPORT} --separate-thread"));
    assert!(message.contains("do not tell their threads"), "{message}");
    scratch.sh(IMPORT);
    assert!(read(&scratch, "current").profile.lacks_times());
}

/// The profile's stacks in ascending order, each as its count and its frames from the innermost on.
fn stacks_in(data: Vec<u8>) -> Vec<String> {
    let scratch = Scratch::default();
    scratch.write("perf.data", data);
    let imported = perfdata::import(&scratch.path("perf.data"), Default::default());
    let profile = imported.unwrap().profile;
    let describe = |sample: profile::StackCount| {
        let (mut text, mut stack) = (sample.count.to_string(), sample.stack);
        while let Some((callers, frame)) = profile.stacks.split(stack) {
            let path = profile.image(frame.image).path.display();
            text += &format!(" {path}+{:x}", frame.offset.0);
            stack = callers;
        }
        text + if stack == profile::StackId::CUT {
            " cut"
        } else {
            ""
        }
    };
    let mut stacks = Vec::from_iter(profile.samples().map(describe));
    stacks.sort();
    stacks
}

#[test]
fn deferred_chains_are_joined_by_their_cookies_or_cut_short() {
    const CALLCHAIN: u64 = 1 << 5;
    const CALLCHAIN_DEFERRED: u64 = 22;
    const IN_KERNEL: u64 = 0xffff_8000_0000_0000;
    let [kernel, deferred] = [-128_i64, -640].map(i64::cast_unsigned);
    for machine in [false, true].map(|is_big_endian| Machine { is_big_endian }) {
        let counted = |words: &[u64]| machine.numbers(8, &[&[words.len() as u64], words].concat());
        let sample = |time, mode, address, chain: &[u64]| {
            let address = machine.numbers(8, &[address]);
            machine.record(
                SAMPLE,
                mode,
                &[address, machine.trailer(time), counted(chain)],
            )
        };
        let in_kernel =
            |time, cookie| sample(time, 1, IN_KERNEL, &[kernel, IN_KERNEL, deferred, cookie]);
        let in_user = |time, address, cookie| sample(time, 2, address, &[deferred, cookie]);
        let rest = |time, cookie, chain: &[u64]| {
            let body = [
                machine.numbers(8, &[cookie]),
                counted(chain),
                machine.trailer(time),
            ];
            machine.record(CALLCHAIN_DEFERRED, 2, &body)
        };
        // A cookie can look like an address.
        let records = [
            machine.first_mapping(),
            in_kernel(2, 0x1001),
            in_kernel(3, 0x1001),
            in_user(4, 0x1030, 0x1002),
            rest(5, 0x1002, &[0x1030, 0x1041, 0]),
            rest(6, 0x1001, &[0x1010, 0x1021, 0]),
            in_kernel(7, 0x1001),
            in_kernel(8, 0x1003),
            in_user(9, 0x1050, 0x1004),
        ];
        assert_eq!(
            stacks_in(machine.piped_with(1, CALLCHAIN, records.concat())),
            [
                "1 /first+30 /first+40",
                "1 /first+50 cut",
                "1 /no-vmlinux+0 cut",
                "3 /no-vmlinux+0 /first+10 /first+20"
            ]
        );
    }
}

#[test]
fn a_bpf_program_has_its_recorded_name_unless_another_has_had_its_place() {
    const KSYMBOL: u64 = 17;
    const CODE: u64 = 0xffff_8000_0000_0000;
    let program = |offset: u64, name: &str| {
        let place = [
            LITTLE.numbers(8, &[CODE + offset]),
            LITTLE.numbers(4, &[0x40, 1]),
        ];
        LITTLE.record(
            KSYMBOL,
            0,
            &[place.concat(), name.into(), LITTLE.trailer(1)],
        )
    };
    let sample = |offset| {
        LITTLE.record(
            SAMPLE,
            1,
            &[LITTLE.numbers(8, &[CODE + offset]), LITTLE.trailer(2)],
        )
    };
    let records = [
        program(0, "lasting\0"),
        program(0x100, "earlier\0"),
        program(0x110, "a_later\0"),
        sample(4),
        sample(0x40),
        sample(0x120),
    ];
    assert_eq!(
        stacks_in(LITTLE.piped(records.concat())),
        ["1 /lasting+4", "2 /no-vmlinux+0"]
    );
}

#[test]
fn the_cgroups_of_s390xs_sampling_facility_are_left_out() {
    const CGROUP: u64 = 1 << 21;
    const HEADER_FEATURE: u64 = 80;
    const ARCH: u64 = 6;
    let machine = Machine {
        is_big_endian: true,
    };
    let name = [
        machine.numbers(8, &[ARCH]),
        machine.numbers(4, &[12]),
        "s390x\0\0\0\0\0\0\0".into(),
    ];
    let sample = [
        machine.numbers(8, &[0x1010]),
        machine.trailer(2),
        machine.numbers(8, &[1]),
    ];
    let records = [
        machine.record(HEADER_FEATURE, 0, &name),
        machine.first_mapping(),
        machine.record(SAMPLE, 2, &sample),
    ];
    // The types of the hardware's events, and of the kernel's own.
    for (kind, is_left_out) in [(0, true), (1, false)] {
        let scratch = Scratch::default();
        scratch.write(
            "perf.data",
            machine.piped_with(kind, CGROUP, records.concat()),
        );
        let imported = perfdata::import(&scratch.path("perf.data"), Default::default());
        let profile = imported.unwrap().profile;
        assert_eq!(profile.lacks_label(profile::LabelKey::Cgroup), is_left_out);
    }
}
