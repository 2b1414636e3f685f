//! Only directories and plain files come of an archive.
//!
//! Each line of the input is an entry: its type, its name, a zero byte and the target of a link.

#![no_main]

use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use sampledb::SessionStore;

/// A tar header with a right checksum, and contents that are the link's target once more.
fn entry(line: &[u8]) -> Vec<u8> {
    let (kind, rest) = line.split_first().unwrap_or((&b'0', &[]));
    let mut fields = rest.splitn(2, |&byte| byte == 0);
    let [name, target] = [(); 2].map(|()| fields.next().unwrap_or_default());
    let [name, target] = [name, target].map(|field| &field[..field.len().min(100)]);
    let mut blocks = vec![0; if target.is_empty() { 512 } else { 1024 }];
    let mut put = |at: usize, field: &[u8]| blocks[at..][..field.len()].copy_from_slice(field);
    put(0, name);
    put(124, format!("{:011o}", target.len()).as_bytes());
    put(148, &[b' '; 8]);
    put(156, &[*kind]);
    put(157, target);
    put(257, b"ustar  ");
    put(512, target);
    let sum: u32 = blocks[..512].iter().copied().map(u32::from).sum();
    blocks[148..156].copy_from_slice(format!("{sum:07o}\0").as_bytes());
    blocks
}

fn assert_plain(path: &Path) {
    let metadata = path.symlink_metadata().unwrap();
    if metadata.is_dir() {
        path.read_dir()
            .unwrap()
            .for_each(|entry| assert_plain(&entry.unwrap().path()));
    } else {
        assert!(metadata.is_file(), "{path:?}");
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut gzip = GzEncoder::new(file.as_file(), Compression::none());
    for line in data.split(|&byte| byte == b'\n').take(8) {
        gzip.write_all(&entry(line)).unwrap();
    }
    gzip.finish().unwrap();
    if let Ok(store) = SessionStore::archive(file.path()) {
        assert_plain(store.archive_root().unwrap());
        let _ = store.open("current".as_ref());
    }
});
