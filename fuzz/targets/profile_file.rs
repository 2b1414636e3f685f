//! Whatever is read from a profile file can be merged, and written to give the same samples.

#![no_main]

use profile::Profile;
use sampledb::file::{ChecksumChain, Encoding, read};

const VERSION_1: &[u8] = include_bytes!("../../crates/sampledb/tests/files/version-1.profile");
const VERSION_2: &[u8] = include_bytes!("../../crates/sampledb/tests/files/version-2.profile");
const VERSION_3: &[u8] = include_bytes!("../../crates/sampledb/tests/files/version-3.profile");

/// A file with right checksums around `body`, which a fuzzer would never find.
fn framed(stored: &[u8], body: &[u8]) -> Vec<u8> {
    let mut header = (body.len() as u64).to_le_bytes().to_vec();
    header.extend(crc32fast::hash(body).to_le_bytes());
    let checksum = crc32fast::hash(&[&stored[..12], &header].concat());
    [&stored[..16], &header, &checksum.to_le_bytes(), body].concat()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let stored = [VERSION_1, VERSION_2, VERSION_3][data.len() / 3 % 3];
    let mut changed = stored[32..].to_vec();
    for &[high, low, byte] in data.as_chunks().0 {
        let at = usize::from(u16::from_be_bytes([high, low])) % changed.len();
        changed[at] = byte;
    }
    let files = [
        [&stored[..16], data].concat(),
        framed(stored, data),
        framed(stored, &changed),
    ];
    for contents in files.iter().flat_map(|file| read(&file[..])) {
        let mut copy = Profile::default();
        copy.merge(&contents.profile);
        for encoding in [Encoding::Plain, Encoding::Packed] {
            let file = ChecksumChain::start_as(encoding, &copy).0;
            let again = read(&file[..]).unwrap().profile;
            assert_eq!(again.total(), contents.profile.total());
            assert_eq!(again.arcs().count(), contents.profile.arcs().count());
        }
    }
});
