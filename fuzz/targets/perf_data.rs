//! Any recording of perf's is refused, or gives a profile that can be stored and read back.
//!
//! The input is a `perf.data` file. If it holds the word `NEXTPART`, it is the files of a
//! `--threads` directory instead, with that word between them.

#![no_main]

use std::sync::LazyLock;

use sampledb::file::{ChecksumChain, read};
use tempfile::TempDir;

const SEPARATOR: &[u8] = b"NEXTPART";
const MOST_PARTS: usize = 4;

static DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut rest = Some(data);
    let parts = (0..MOST_PARTS).map(|number| format!("data.{number}"));
    for name in ["data".to_owned()].into_iter().chain(parts) {
        let path = DIRECTORY.path().join(name);
        let _ = std::fs::remove_file(&path);
        if let Some(bytes) = rest {
            let end = memchr::memmem::find(bytes, SEPARATOR);
            std::fs::write(path, &bytes[..end.unwrap_or(bytes.len())]).unwrap();
            rest = end.map(|end| &bytes[end + SEPARATOR.len()..]);
        }
    }
    let options = perfdata::ImportOptions {
        separate_thread: data.len() & 8 != 0,
        separate_cpu: data.len() & 48 == 0,
        locator: None,
    };
    match perfdata::import(DIRECTORY.path(), options) {
        Ok(imported) => {
            let profile = imported.profile;
            // An event's count is its mean period, rounded, and each thread rounds up at most once.
            assert!(profile.total() <= 3 * profile.books.received);
            let again = read(&ChecksumChain::start(&profile).0[..]).unwrap().profile;
            assert_eq!(again.total(), profile.total());
            assert_eq!(again.lacks_times(), profile.lacks_times());
            for key in profile::LabelKey::ALL {
                assert_eq!(again.lacks_label(key), profile.lacks_label(key));
            }
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
