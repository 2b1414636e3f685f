//! opimport on other machines' sample files and sessions.

use sampledb::tree::SampleFileLayout;
use sampledb::tree::sample_file::{Node, SampleFile};
use test_support::Scratch;

use crate::common::*;

const FILE: &str = "old/samples/current/{root}/bin/vm/{dep}/{anon:anon}/5.0x3fff00000000.0x3fff0000ffff/CYCLES.100000.0.all.all.all";

/// A session directory `old`, as OProfile 0.9.7 wrote it on a 64-bit big-endian POWER7.
fn from_power7() -> Scratch {
    let mut bytes = vec![0; 88 + 32 + 128 * 20];
    bytes[..4].copy_from_slice(b"DAE\n");
    for (at, word) in [
        (4, 0x11),
        (8, 54),
        (20, 100_000),
        (64, 0x3fff),
        (88, 128),
        (92, 2),
        (140, 0x40),
        (144, 77),
    ] {
        bytes[at..at + 4].copy_from_slice(&u32::to_be_bytes(word));
    }
    let scratch = Scratch::default();
    scratch.write(FILE, bytes);
    scratch.write(
        "old/abi",
        "sizeof_time_t 8\r\nsizeof_struct_opd_header 88\r\nlittle_endian 0",
    );
    scratch
}

#[test]
fn one_file_becomes_native_and_current_however_often_it_is_converted() {
    let scratch = from_power7();
    scratch.sh(&format!(
        "cp '{FILE}' in; opimport -a old/abi -o out in; opimport -a old/abi -o out in"
    ));
    let bytes = std::fs::read(scratch.path("out")).unwrap();
    let (file, layout) = SampleFile::read(&bytes[..], bytes.len() as u64).unwrap();
    assert_eq!(
        (layout, &file.nodes[..]),
        (
            SampleFileLayout::NATIVE,
            &[Node {
                key: 0x40,
                count: 77
            }][..]
        )
    );
    assert_eq!(
        (file.header.cpu_type, file.header.anon_start),
        (43, 0x3fff << 32)
    );
    scratch.sh("opimport -a old/abi -o skipped 5.jo; test ! -e skipped");
}

#[test]
fn a_conversion_that_cannot_be_done_writes_nothing() {
    let scratch = from_power7();
    store(&scratch, &invented(&[]), b"");
    scratch.sh(&format!(
        "cp '{FILE}' in; sed 's/88/76/' old/abi > other; echo > empty"
    ));
    for (words, cause) in [
        ("-a old/abi -o out", "exactly 1 input file"),
        ("-a absent -o out in", "error: cannot open abi file absent"),
        ("-a oprofile_data/abi -o out in", "identical to native"),
        ("-a other -o out in", "is not the ABI of in"),
        ("-a empty -o out in", "missing ABI key"),
        ("-a old/abi -o out absent", "cannot read absent"),
        ("-a old/abi -o out empty", "bad magic number"),
        ("-a old/abi in", "--output"),
        ("--session-dir=out absent", "cannot read absent"),
        (
            "--session-dir=out empty",
            "neither a perf.data file nor a whole archive",
        ),
        ("--session-dir=out -", "standard input: it is empty"),
        ("--session-dir=out <(yes)", "neither a perf.data file"),
        ("--session-dir=out oprofile_data", "holds no samples"),
    ] {
        let message = refusal(&scratch, &format!("opimport {words}"));
        assert!(message.contains(cause), "{words}: {message}");
        assert!(!scratch.path("out").exists(), "{words}");
    }
}

#[test]
fn a_whole_session_is_imported_from_wherever_it_lies() {
    let scratch = from_power7();
    let original = scratch.sh("opreport --session-dir=old").stdout;
    assert!(
        original.contains("POWER7") && original.contains(" 77 "),
        "{original}"
    );
    scratch.sh("oparchive --session-dir=old -o dir; oparchive --session-dir=old -o old.tar.gz");
    for input in [
        "old",
        "old/samples/current",
        "dir",
        "archive:old.tar.gz",
        "- <old.tar.gz",
        "- < <(cat old.tar.gz)",
        "new",
    ] {
        let imported = scratch.sh(&format!(
            "opimport --session-dir=new {input}; opreport --session-dir=new"
        ));
        assert_eq!(imported.stdout, original, "{input}");
    }
    assert_eq!(
        symbols(&scratch, "--session-dir=new session:previous").total(),
        77
    );
    let native = std::fs::read(scratch.path(FILE.replacen("old", "new", 1))).unwrap();
    assert_eq!(
        SampleFile::read(&native[..], native.len() as u64)
            .unwrap()
            .1,
        SampleFileLayout::NATIVE
    );
}
