//! The code of a function that is to be traced. No probe may lie outside it.

#![no_main]

use probes::Body;
use probes::InstructionSet::{Aarch64, Ppc64le, S390x, X86_64};

const START: u64 = 0x1000;

libfuzzer_sys::fuzz_target!(|code: &[u8]| {
    for set in [X86_64, Aarch64, Ppc64le, S390x] {
        for is_go in [false, true] {
            let body = Body::read(set, code, START, is_go);
            let mut probes = body.returns.into_iter().flatten().chain(body.entry);
            assert!(probes.all(|offset| offset - START < code.len() as u64));
        }
    }
});
