//! The kernel's list of TCP connections.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    host::Connection::parse(bytes, &mut Vec::new());
});
