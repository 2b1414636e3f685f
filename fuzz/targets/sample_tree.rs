//! Any tree can be read, and the tree that is derived from it has the same samples.
//!
//! The input is a sample file's header and nodes, then after two zero bytes a path on each line.

#![no_main]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use sampledb::tree::abi::Abi;
use sampledb::tree::sample_file::{Node, SampleFile};
use sampledb::{Claim, SessionStore};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = SampleFile::read(data, data.len() as u64);
    Abi::parse(&String::from_utf8_lossy(data)).is_native();

    let split = data.windows(2).rposition(|pair| pair == [0, 0]);
    let (changes, paths) = data.split_at(split.map_or(0, |at| at + 2));
    let nodes = [(1, 1), (2 << 32 | 3, u32::MAX)].map(|(key, count)| Node { key, count });
    let mut file = SampleFile {
        nodes: nodes.into(),
        ..SampleFile::default()
    }
    .to_bytes();
    file.iter_mut()
        .zip(changes)
        .for_each(|(byte, change)| *byte ^= change);

    let dir = tempfile::tempdir().unwrap();
    let session = dir.path().join("samples/current");
    for line in paths.split(|&byte| byte == b'\n').take(4) {
        let in_grammar = [b"{root}/app/{dep}/", line, b"/E.1.0.all.all.all"].concat();
        for path in [line, &in_grammar].map(|path| Path::new(OsStr::from_bytes(path))) {
            if path
                .components()
                .all(|part| matches!(part, Component::Normal(_)))
            {
                let path = session.join(path);
                let _ = fs::create_dir_all(path.parent().unwrap())
                    .and_then(|()| fs::write(path, &file));
            }
        }
    }
    let read = || SessionStore::directory(dir.path()).open("current".as_ref());
    let Ok(first) = read() else { return };
    if first.profile.total() > 0 {
        let writer = Claim::new(Some(dir.path()))
            .unwrap()
            .begin(sampledb::SessionOptions::default(), &first.profile);
        writer.unwrap().complete("operf.log").unwrap();
        fs::remove_file(session.join(sampledb::PROFILE_FILE)).unwrap();
        assert_eq!(read().unwrap().profile.total(), first.profile.total());
    }
});
