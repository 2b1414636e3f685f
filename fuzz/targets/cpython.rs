//! Whatever a process's memory holds, reading its Python frames ends, within the depth asked for.

#![no_main]

use runtimes::cpython::{FrameReader, Layout};
use runtimes::{CallReader, Thread};

libfuzzer_sys::fuzz_target!(|input: (u8, u8, &[u8])| {
    let (version, record, bytes) = input;
    // Each byte becomes a word, mostly the address of another, so that pointers lead somewhere.
    let word = |&byte: &u8| match byte {
        255 => *b"code\0\0\0\0",
        254 => [255; 8],
        _ => (8 * u64::from(byte)).to_ne_bytes(),
    };
    let mut memory = Vec::from_iter(bytes.iter().flat_map(word));
    memory.extend(bytes);
    let layout = Layout::ALL[usize::from(version) % Layout::ALL.len()];
    let mut python = FrameReader::new(layout, 0);
    // The last read finds the code objects that the one before has remembered.
    for depth in [1, 100, 100] {
        let found = python.calls(Thread {
            memory: &memory,
            record: 8 * u64::from(record),
            depth,
            stack: &memory,
        });
        assert!(found.iter().all(|stack| stack.calls.len() <= depth));
    }
});
