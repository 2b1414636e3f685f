//! System calls and their files.

use LabelKey::{Call, Error, File, Latency};

use oprofile_decode::SeenDescriptor;

use super::*;

impl Recording {
    /// Settles all so far, and returns the changes of a look at `/proc` that finds `file` behind
    /// each new descriptor.
    fn look(&mut self, file: Option<&str>) -> Vec<Step> {
        self.aggregator.settle(self.time);
        let unread = self.aggregator.unread_descriptors().into_iter().flatten();
        Vec::from_iter(unread.map(|(_, descriptor)| self.seen(descriptor, file)))
    }

    /// The end of a look at `descriptor` that begins now.
    fn seen(&self, descriptor: u32, file: Option<&str>) -> Step {
        let seen = SeenDescriptor {
            descriptor,
            since: self.time,
            file: file.map(Arc::from),
        };
        Step::Change(self.thread, Change::SeenDescriptor(seen.into()))
    }

    fn find(&mut self, file: Option<&str>) {
        self.look(file).into_iter().for_each(|seen| self.step(seen));
    }
}

#[test]
fn a_call_has_its_name_its_time_and_its_error() {
    let mut recording = Recording::of(&["getppid", "wait4"]);
    recording.call("getppid", [0, 0], 150, 1);
    recording.call("wait4", [0, 0], 5_500_000, -10);
    recording.call("wait4", [0, 0], 5_000_000, -512);
    recording.call("getpid", [0, 0], 100, 7);
    recording.thread = ThreadId::main(99);
    recording.call("getppid", [0, 0], 100, 1);
    let expected = [
        ("getppid 150ns..180ns", 1, 150),
        ("wait4 5ms..6ms ECHILD", 1, 5_500_000),
        ("wait4 5ms..6ms ERESTARTSYS", 1, 5_000_000),
    ];
    assert_eq!(recording.by(&[Call, File, Latency, Error]), rows(expected));
}

#[test]
fn a_return_that_arrives_first_from_another_cpu_still_ends_its_call() {
    let mut recording = Recording::of(&["wait4"]);
    recording.aggregator.settle(recording.time);
    recording.aggregator.has_all_changes(u64::MAX);
    for (time, raw_data) in [(900, result_of("wait4", 0)), (200, entry("wait4", [0, 0]))] {
        recording.time = time;
        recording.hit(0, &raw_data);
    }
    assert_eq!(recording.by(&[Call]), rows([("wait4", 1, 700)]));
}

#[test]
fn a_call_counts_if_it_begins_in_the_recording_and_has_a_time_if_it_also_ends_there() {
    let mut recording = Recording::of(&["wait4", "exit", "execve"]);
    recording.hit(10, &result_of("wait4", 0));
    recording.thread = ThreadId::new(7, 8);
    recording.hit(10, &entry("exit", [0, 0]));
    recording.step(exit(7, 8));
    recording.thread = ThreadId::main(7);
    recording.hit(10, &entry("execve", [0, 0]));
    recording.checkpoint(recording.time);
    recording.step(exec(7));
    recording.hit(299, &raw_data(EXIT, &[11, 0]));
    recording.hit(10, &entry("wait4", [0, 0]));
    let expected = [
        ("execve 300ns..350ns", 1, 300),
        ("exit", 1, 0),
        ("wait4", 1, 0),
    ];
    assert_eq!(recording.by(&[Call, Latency]), rows(expected));
}

#[test]
fn a_thread_with_two_sources_counts_once() {
    let mut recording = Recording::of(&["getppid"]);
    recording.aggregator.expect_overlap();
    for _ in 0..3 {
        for (source, raw_data) in [(1, entry("getppid", [0, 0])), (3, result_of("getppid", 1))] {
            for repeat in 0..2 {
                recording.source = source + repeat;
                recording.hit(50, &raw_data);
            }
        }
    }
    assert_eq!(recording.by(&[Call]), rows([("getppid", 3, 300)]));
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_process_of_32_bits_has_its_own_numbers() {
    let mut recording = Recording::of(&["write", "stat"]);
    recording.step(exec(8));
    recording.step(map(8, 0x804_8000..0x804_9000, "old"));
    recording.step(fork(8, 9));
    for pid in [7, 8, 9] {
        recording.thread = ThreadId::main(pid);
        recording.call("stat", [1, 0], 10, 0);
    }
    assert_eq!(
        recording.by(&[Call]),
        rows([("stat", 1, 10), ("write", 2, 20)])
    );
}

#[test]
fn a_look_names_the_calls_before_and_after_it_until_the_close() {
    let mut recording = Recording::of(&["write", "close", "openat"]);
    for file in ["/a", "/b"] {
        recording.call("openat", [0, 0], 1000, 3);
        recording.call("write", [3, 0], 10, 1);
        recording.checkpoint(recording.time);
        recording.find(Some(file));
        recording.call("write", [3, 0], 10, 1);
        recording.call("close", [3, 0], 100, 0);
    }
    assert_eq!(
        recording.by(&[File]),
        rows([("/a", 4, 1120), ("/b", 4, 1120)])
    );
}

#[test]
fn no_look_holds_once_a_process_has_closed_through_io_uring() {
    let mut recording = Recording::of(&["write"]);
    recording.call("write", [3, 0], 10, 1);
    recording.find(Some("/a"));
    recording.hit(1, &raw_data(RING_REQUEST, &[]));
    // The request may be carried out at any later time.
    recording.step(recording.seen(3, Some("/a")));
    recording.call("write", [3, 0], 100, 1);
    recording.find(Some("/a"));
    assert_eq!(
        recording.by(&[File]),
        rows([("/a", 1, 10), ("[unknown]", 1, 100)])
    );
}

#[test]
fn a_descriptor_that_was_used_again_before_the_look_ended_gets_no_name() {
    let reuses: [fn(&mut Recording); 5] = [
        |recording| recording.call("close", [3, 0], 1, 0),
        |recording| recording.call("dup3", [9, 3], 1, 3),
        |recording| recording.call("close_range", [2, u32::MAX.into()], 1, 0),
        |recording| recording.step(exec(7)),
        |recording| {
            recording.step(change(
                0,
                Change::CallsLost {
                    until: recording.time + 1,
                },
            ))
        },
    ];
    for reuse in reuses {
        let mut recording = Recording::of(&["write"]);
        recording.call("write", [3, 0], 10, 1);
        let late = recording.look(Some("/second"));
        recording.thread = ThreadId::new(7, 8);
        reuse(&mut recording);
        recording.step(map(7, HIGH..HIGH + 0x1000, "app"));
        recording.call("write", [3, 0], 200, 1);
        late.into_iter().for_each(|seen| recording.step(seen));
        recording.find(Some("/second"));
        let expected = [("/second", 1, 200), ("[unknown]", 1, 10)];
        assert_eq!(recording.by(&[File]), rows(expected));
    }
}

#[test]
fn a_look_before_the_first_use_holds_unless_a_close_came_during_it() {
    for (is_closed, file) in [(false, "/a"), (true, "[unknown]")] {
        let mut recording = Recording::of(&["write"]);
        let seen = recording.seen(3, Some("/a"));
        if is_closed {
            recording.call("close", [3, 0], 1, 0);
        }
        recording.step(seen);
        recording.call("write", [3, 0], 10, 1);
        recording.call("close", [3, 0], 1, 0);
        assert_eq!(recording.by(&[File]), rows([(file, 1, 10)]));
    }
}

#[test]
fn a_call_on_a_closed_descriptor_does_not_get_the_name_of_its_next_file() {
    for is_open_at_the_look in [false, true] {
        let mut recording = Recording::of(&["write"]);
        recording.call("write", [3, 0], 10, -9);
        recording.find(is_open_at_the_look.then_some("/a"));
        recording.call("write", [3, 0], 200, 1);
        recording.find(Some("/a"));
        assert_eq!(
            recording.by(&[File]),
            rows([("/a", 1, 200), ("[unknown]", 1, 10)])
        );
    }
}

#[test]
fn a_stat_has_a_file_only_if_it_is_of_a_descriptor() {
    let mut recording = Recording::of(&["statx"]);
    for (flags, lasts) in [(0x1000, 10), (0, 200)] {
        recording.hit(1, &raw_data(ENTER, &[number("statx"), 3, 0, flags, 0]));
        recording.hit(lasts, &result_of("statx", 0));
    }
    recording.find(Some("/a"));
    assert_eq!(recording.by(&[File]), rows([("", 1, 200), ("/a", 1, 10)]));
}

#[test]
fn a_socket_gets_its_address_when_it_is_connected() {
    let mut recording = Recording::of(&["setsockopt", "write"]);
    recording.call("setsockopt", [3, 0], 10, 0);
    recording.find(Some("tcp"));
    recording.call("connect", [3, 0], 10, 0);
    recording.call("write", [3, 0], 200, 1);
    recording.find(Some("tcp 127.0.0.1:80"));
    let expected = [("tcp", 1, 10), ("tcp 127.0.0.1:80", 1, 200)];
    assert_eq!(recording.by(&[File]), rows(expected));
}

#[test]
fn no_entry_is_paired_with_a_return_beyond_lost_records() {
    let mut recording = Recording::of(&["wait4"]);
    recording.hit(1, &entry("wait4", [0, 0]));
    recording.step(change(0, Change::CallsLost { until: 1000 }));
    recording.hit(100, &result_of("wait4", 0));
    recording.call("wait4", [0, 0], 5000, 0);
    recording.call("wait4", [0, 0], 100, 0);
    let expected = [("wait4", 2, 0), ("wait4 100ns..120ns", 1, 100)];
    assert_eq!(recording.by(&[Call, Latency]), rows(expected));
}

#[test]
fn the_kernel_is_asked_for_closes_only_if_files_are_named() {
    let takes = |traced: &str, name: &str| {
        let point = SystemCallPoint {
            id: 0,
            number_at: 8,
        };
        let filter = SystemCalls::new(&[traced].into(), point, point).filter_of_calls();
        filter.unwrap().split("||").any(|term| {
            let bounds = term.split(|c: char| !c.is_ascii_digit());
            let bounds = Vec::from_iter(bounds.filter_map(|word| word.parse().ok()));
            (bounds[0]..=bounds[bounds.len() - 1]).contains(&number(name))
        })
    };
    assert!(takes("fsync", "fsync") && takes("fsync", "close") && takes("fsync", "dup3"));
    assert!(takes("futex", "futex") && !takes("futex", "close") && !takes("fsync", "futex"));
}
