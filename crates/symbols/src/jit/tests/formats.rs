//! Each format gives the right name for an address and a time.

use std::os::unix::fs::FileExt;

use rustix::time::ClockId;

use super::super::clock::now;
use super::*;
use crate::jit::clock::SECOND;

fn lines(source: &JitFile, address: u64) -> Vec<String> {
    let code = source.code(&source.find(address, None).unwrap()).unwrap();
    let lines = code.lines.iter();
    lines
        .map(|l| format!("+{} {}:{}", l.offset, code.files[l.file], l.line))
        .collect()
}

#[test]
fn a_reused_address_is_named_by_the_time() {
    let dump = Dump::agent(2)
        .load(100, "first", 0x1000, 32)
        .unload(200, 0x1000);
    let source = read(&dump.load(300, "second", 0x1010, 32).0);
    assert_eq!(name(&source, 0x1010, 199), "first");
    assert_eq!(name(&source, 0x1010, 300), "second");
    assert_eq!(name(&source, 0x1000, 300), "-");
    assert_eq!(name(&source, 0x1030, 300), "-");
    assert_eq!(name(&source, 0x1010, None), "-");
    assert_eq!(name(&source, 0x1000, None), "first");
}

#[test]
fn code_may_run_a_little_before_it_is_announced() {
    let source = read(&Dump::agent(2).load(100, "late", 0x1000, 32).0);
    assert_eq!(name(&source, 0x1000, 100 - SECOND), "late");
    assert_eq!(name(&source, 0x1000, 100 - 10 * SECOND), "-");
}

#[test]
fn newer_code_hides_only_the_part_that_it_overlaps() {
    let dump = Dump::agent(2).load(1, "outer", 0x1000, 4096);
    let source = read(&dump.load(5, "inner", 0x1100, 16).0);
    let names = [0x10ff, 0x1100, 0x110f, 0x1110].map(|address| name(&source, address, 9));
    assert_eq!(names, ["outer", "inner", "inner", "outer"]);
    assert_eq!(name(&source, 0x1100, 4), "outer");
}

#[test]
fn code_without_a_size_disturbs_no_other() {
    let dump = Dump::agent(2)
        .load(1, "real", 0x1000, 16)
        .load(2, "empty", 0x1000, 0);
    assert_eq!(name(&read(&dump.unload(3, 0x1000).0), 0x1000, 4), "real");
}

#[test]
fn whole_seconds_name_nothing_in_a_second_that_two_pieces_shared() {
    let dump = Dump::agent(1)
        .load(1000, "first", 0x1000, 16)
        .unload(1005, 0x1000);
    let source = read(&dump.load(1005, "second", 0x1000, 16).0);
    let at = |millis: Time| name(&source, 0x1000, source.epoch + millis * 1_000_000);
    let names = [1_000_100, 1_004_900, 1_005_500, 1_006_100].map(at);
    assert_eq!(names, ["first", "first", "-", "second"]);
}

#[test]
fn an_i386_dump_has_a_shorter_header_and_narrow_line_addresses() {
    let head = words(&[agent_dump::MAGIC, 1, 40, 9, 1, 0, 0]);
    let entry = [&words(&[1, 0, 0x1004, 7])[..], b"a.c\0"].concat();
    let dump = Dump([&head[..], b"elf32-i386\0\0"].concat()).load(1, "f", 0x1000, 16);
    let source = read(&dump.record(3, 1, &[&longs(&[0x1000]), &entry]).0);
    assert_eq!(lines(&source, 0x1000), ["+4 a.c:7"]);
    assert!(!source.machine().is_64);
}

#[test]
fn lines_are_sorted_and_kept_within_their_code() {
    let entries = [
        (0x1008, 2, "b"),
        (0x1000, 1, "a"),
        (0x1010, 3, "c"),
        (0xfff, 4, "d"),
    ];
    let source = read(
        &Dump::agent(2)
            .load(1, "f", 0x1000, 16)
            .lines(0x1000, &entries)
            .0,
    );
    assert_eq!(lines(&source, 0x1000), ["+0 a:1", "+8 b:2"]);
}

#[test]
fn jitdump_lines_come_first_and_follow_code_that_moves() {
    for (padding, excess) in [(0, 0), (0xDEAD_BEEF, 0x40)] {
        let entry = |offset: u64, line, file: &[u8]| {
            [
                &longs(&[0x1000 + excess + offset]),
                &words(&[line, 0]),
                file,
            ]
            .concat()
        };
        let entries = [
            longs(&[0x1000, 2]),
            entry(0, 5, b"a.js\0"),
            entry(8, 6, b"\xff\0"),
        ];
        let dump = Dump::jitdump(padding, 0).record(2, 1, &[&entries.concat()]);
        let dump = dump.jitdump_load(1, "f", 0x1000, 16);
        let source = read(
            &dump
                .record(1, 10, &[&longs(&[0, 0x2000, 0x1000, 0x2000, 16, 0])])
                .0,
        );
        assert_eq!([5, 15].map(|time| name(&source, 0x1000, time)), ["f", "-"]);
        assert_eq!(name(&source, 0x2000, 15), "f");
        assert_eq!(lines(&source, 0x2000), ["+0 a.js:5", "+8 a.js:6"]);
    }
}

/// A record of lines for the code at `address`, which are at these offsets and count from 1.
fn with_jitdump_lines(dump: Dump, address: u64, offsets: &[u64], file: &str) -> Dump {
    let mut body = longs(&[address, offsets.len() as u64]);
    for (offset, line) in offsets.iter().zip(1..) {
        let file = if line == 1 { file.as_bytes() } else { b"\xff" };
        body.extend([&longs(&[address + offset]), &words(&[line, 0]), file, b"\0"].concat());
    }
    dump.record(2, 1, &[&body])
}

#[test]
fn jitdump_lines_wait_for_their_code_and_are_shifted_only_if_all_begin_as_llvms_do() {
    for (second_start, expected) in [(64, ["+0 a:1", "+8 a:2"]), (0, ["+64 a:1", "+72 a:2"])] {
        let dump = with_jitdump_lines(Dump::jitdump(0, 0), 0x1000, &[64, 72], "a");
        let dump = with_jitdump_lines(dump, 0x2000, &[second_start], "b");
        let dump = dump.jitdump_load(1, "f", 0x1000, 128);
        let source = read(&dump.jitdump_load(1, "g", 0x2000, 128).0);
        assert_eq!(lines(&source, 0x1000), expected);
        assert_eq!(lines(&source, 0x2000), ["+0 b:1"]);
    }
}

#[test]
fn a_long_file_name_is_kept_once_however_many_lines_repeat_it() {
    let (offsets, file) = (Vec::from_iter(0..20_000), "n".repeat(60_000));
    let dump = with_jitdump_lines(Dump::jitdump(0, 0), 0x1000, &offsets, &file);
    let source = read(&dump.jitdump_load(1, "f", 0x1000, 20_000).0);
    let code = source.code(&source.find(0x1000, None).unwrap()).unwrap();
    assert_eq!((code.lines.len(), code.files), (20_000, vec![file]));
}

#[test]
fn jitdump_lines_that_do_not_fill_their_record_are_not_believed() {
    let entry = [&longs(&[0x1000])[..], &words(&[5, 0]), b"\x14\0\0rest.js\0"].concat();
    let dump = Dump::jitdump(0, 0).record(2, 1, &[&longs(&[0x1000, 1]), &entry]);
    assert!(lines(&read(&dump.jitdump_load(1, "f", 0x1000, 16).0), 0x1000).is_empty());
}

#[test]
fn a_jitdump_with_another_clock_is_read_like_a_map() {
    for (flags, time) in [(1, 100), (0, 1 << 62)] {
        let dump = Dump::jitdump(0, flags).jitdump_load(time, "old", 0x1000, 16);
        let source = read(&dump.jitdump_load(time + 9, "new", 0x1000, 16).0);
        assert_eq!(name(&source, 0x1000, 101), "-");
    }
}

#[test]
fn times_from_a_time_namespace_are_put_back() {
    let dump = Dump::agent(2)
        .load(1100, "a", 0x1000, 8)
        .load(1200, "b", 0x1000, 8);
    let mut source = JitFile::new(file_of(&dump.0), 1000);
    source.read_on().unwrap();
    assert_eq!(
        [150, 250].map(|time| name(&source, 0x1000, time)),
        ["a", "b"]
    );
}

#[test]
fn a_map_is_read_however_it_was_saved() {
    let maps = [
        "1000 10 a b\n1010 10 c\n",
        "1000 10 a b\r\n1010 10 c\r\n",
        "0x0000000000001000 0x10 a b  \n\nnot a line\n  0X1010\t10\tc",
    ];
    for map in maps {
        let source = read(map.as_bytes());
        let names = [0x1000, 0x101f, 0x1020].map(|address| name(&source, address, None));
        assert_eq!(names, ["a b", "c", "-"], "{map:?}");
    }
}

#[test]
fn a_line_that_is_being_written_waits_for_its_end() {
    let mut source = read(b"1000 10 who");
    assert_eq!(name(&source, 0x1000, 0), "-");
    source.file().write_all_at(b"le\n", 11).unwrap();
    source.read_on().unwrap();
    assert_eq!(name(&source, 0x1000, 0), "whole");
}

#[test]
fn a_map_that_is_written_anew_replaces_the_old_one() {
    let mut source = read(b"1000 10 old\n");
    source
        .file()
        .write_all_at(b"2000 10 new\n3000 10 more\n", 0)
        .unwrap();
    source.read_on().unwrap();
    let names = [0x1000, 0x2000, 0x3000].map(|address| name(&source, address, 0));
    assert_eq!(names, ["-", "new", "more"]);
}

#[test]
fn damage_costs_only_what_follows_it() {
    let good = Dump::agent(2).load(1, "f", 0x1000, 16).0;
    for len in [0, 15, u32::MAX] {
        let bytes = [good.clone(), words(&[0, len, 0, 0])].concat();
        let mut source = JitFile::new(file_of(&bytes), 0);
        let error = source.read_on().unwrap_err().to_string();
        assert_eq!(error, format!("a record claims to be {len} bytes long"));
        assert_eq!(name(&source, 0x1000, 2), "f");
    }
}

#[test]
fn endless_lines_and_names_are_limited() {
    let mut source = read(format!("1000 10 {}\n", "n".repeat(100_000)).as_bytes());
    assert_eq!(name(&source, 0x1000, 0).len(), 64 << 10);
    for (len, problem) in [
        (1 << 30, "longer than 1 MiB"),
        (1 << 35, "larger than 16 GiB"),
    ] {
        source.file().set_len(len).unwrap();
        assert!(source.read_on().unwrap_err().to_string().contains(problem));
    }
}

#[test]
fn an_address_that_a_map_uses_again_is_named_only_where_the_order_is_known() {
    let moment = || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        now(ClockId::Monotonic)
    };
    let mut source = read(b"1000 10 old\n2000 10 same\n");
    let before = moment();
    source.read_on().unwrap();
    let between = moment();
    let mut file = source.file();
    file.write_all_at(b"1008 10 new\n2000 10 same\n", 25)
        .unwrap();
    let after = moment();
    source.read_on().unwrap();
    let times = [Some(before), Some(between), Some(after), None];
    let names = |address| times.map(|time| name(&source, address, time));
    assert_eq!(names(0x1008), ["old", "-", "new", "-"]);
    assert_eq!(names(0x1010), ["new"; 4]);
    assert_eq!(names(0x2000), ["same"; 4]);

    // A writer that stops within a line has more in its buffer.
    file = source.file();
    file.write_all_at(b"30", 50).unwrap();
    let held_back = moment();
    source.read_on().unwrap();
    assert_eq!(name(&source, 0x2000, held_back), "-");
    assert_eq!(name(&source, 0x2000, None), "same");
}
