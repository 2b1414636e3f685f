//! Any agent's dump, jitdump or perf map converts, to an ELF file or to nothing.

#![no_main]

use std::io::{Seek, Write};

const AGENT_DUMP: u32 = 0x4F74_496A;
const JITDUMP: u32 = 0x4A69_5444;

fn header(magic: u32, version: u32) -> Vec<u8> {
    [magic, version, 40, 62, 0, 0, 0, 0, 0, 0]
        .map(u32::to_ne_bytes)
        .concat()
}

/// Records of a dump, with right lengths: each is a type, a length and that many bytes.
fn records(mut data: &[u8]) -> Vec<u8> {
    let mut records = Vec::new();
    while let [kind, length, rest @ ..] = data {
        let (body, rest) = rest.split_at(rest.len().min(usize::from(*length)));
        records.extend(
            [u32::from(kind % 5), body.len() as u32 + 8]
                .map(u32::to_ne_bytes)
                .concat(),
        );
        records.extend(body);
        data = rest;
    }
    records
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let contents = match data {
        [0, rest @ ..] => [header(AGENT_DUMP, 1), records(rest)].concat(),
        [1, rest @ ..] => [header(AGENT_DUMP, 2), records(rest)].concat(),
        [2, rest @ ..] => [header(JITDUMP, 1), records(rest)].concat(),
        as_it_is => as_it_is.to_vec(),
    };
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&contents).unwrap();
    file.rewind().unwrap();
    if let Some(object) = symbols::jit::convert(file, 0..=u64::MAX).object {
        assert!(object.starts_with(b"\x7fELF"));
    }
});
