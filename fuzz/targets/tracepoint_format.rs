//! Any description of a tracepoint can be read, and no field ends before it starts.

#![no_main]

libfuzzer_sys::fuzz_target!(|format: &str| {
    let field = host::Tracepoint::parse(format).and_then(|found| found.field("pid"));
    assert!(field.is_none_or(|bytes| bytes.start <= bytes.end));
});
