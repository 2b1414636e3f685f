//! Whatever is read from a profile file can be merged, and written to give the same samples.

#![no_main]

use profile::Profile;
use sampledb::file::{ChecksumChain, read};

const VERSION_1: &[u8] = include_bytes!("../../crates/sampledb/tests/files/version-1.profile");

/// A file with right checksums around `body`, which a fuzzer would never find.
fn framed(body: &[u8]) -> Vec<u8> {
    let mut header = (body.len() as u64).to_le_bytes().to_vec();
    header.extend(crc32fast::hash(body).to_le_bytes());
    let checksum = crc32fast::hash(&[&VERSION_1[..12], &header].concat());
    [&VERSION_1[..16], &header, &checksum.to_le_bytes(), body].concat()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut changed = VERSION_1[32..].to_vec();
    for &[high, low, byte] in data.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % changed.len();
        changed[at] = byte;
    }
    let files = [
        [&VERSION_1[..16], data].concat(),
        framed(data),
        framed(&changed),
    ];
    for contents in files.iter().flat_map(|file| read(&file[..])) {
        let mut copy = Profile::default();
        copy.merge(&contents.profile);
        let again = read(&ChecksumChain::start(&copy).0[..]).unwrap().profile;
        assert_eq!(again.total(), contents.profile.total());
        assert_eq!(again.arcs().count(), contents.profile.arcs().count());
    }
});
