//! A JVM's file of counters may hold anything after the names that are sought in it.

#![no_main]

libfuzzer_sys::fuzz_target!(|values: (&[u8], &[u8])| {
    let file = [
        b"sun.rt.jvmCapabilities\0",
        values.0,
        b"sun.rt.createVmEndTime\0",
        values.1,
    ];
    if let Some(counters) = jvm::Counters::read(&*file.concat()) {
        assert!(!counters.allows_attaching || values.0.contains(&b'1'));
    }
});
