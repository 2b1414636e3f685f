//! Tests on JIT files that are put together here, byte by byte.

mod conversion;
mod formats;
mod ownership;
mod properties;

use std::fs::File;
use std::io::Write;

use super::jit_file::JitFile;
use super::{agent_dump, jitdump};
use crate::jit::clock::Time;

/// A dump under construction.
#[derive(Clone, Debug)]
struct Dump(Vec<u8>);

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

fn longs(longs: &[u64]) -> Vec<u8> {
    longs.iter().flat_map(|long| long.to_ne_bytes()).collect()
}

impl Dump {
    /// Version 1 has seconds since 1970, version 2 nanoseconds since the boot.
    fn agent(version: u32) -> Self {
        let head = words(&[agent_dump::MAGIC, version, 48, 8, 8, 0, 0, 0]);
        Self([&head[..], b"elf64-x86-64\0\0\0\0"].concat())
    }

    fn jitdump(padding: u32, flags: u64) -> Self {
        let head = words(&[jitdump::MAGIC, 1, 40, 62, padding, 1]);
        Self([head, longs(&[0, flags])].concat())
    }

    fn record(mut self, kind: u32, time: u64, body: &[&[u8]]) -> Self {
        let mut body = body.concat();
        body.resize(body.len().next_multiple_of(8), 0);
        let prefix = [words(&[kind, 16 + body.len() as u32]), longs(&[time])];
        self.0.extend(prefix.concat().into_iter().chain(body));
        self
    }

    /// Each byte of the code is the first letter of the name.
    fn load(self, time: u64, name: &str, address: u64, size: u32) -> Self {
        let (head, name) = (
            [longs(&[address, address]), words(&[size, 0])],
            name.as_bytes(),
        );
        let code = vec![name[0]; size as usize];
        self.record(0, time, &[&head.concat(), name, b"\0", &code])
    }

    fn unload(self, time: u64, address: u64) -> Self {
        self.record(1, time, &[&longs(&[address])])
    }

    fn lines(self, address: u64, lines: &[(u64, u32, &str)]) -> Self {
        let mut body = [longs(&[address]), words(&[lines.len() as u32, 0])].concat();
        for &(address, line, file) in lines {
            body.extend([&longs(&[address]), &words(&[line]), file.as_bytes(), b"\0"].concat());
        }
        self.record(3, 0, &[&body])
    }

    fn jitdump_load(self, time: u64, name: &str, address: u64, size: u64) -> Self {
        let head = longs(&[0, address, address, size, 0]);
        self.record(
            0,
            time,
            &[&head, name.as_bytes(), b"\0", &vec![0x90; size as usize]],
        )
    }
}

fn file_of(bytes: &[u8]) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    file
}

fn read(bytes: &[u8]) -> JitFile {
    let mut source = JitFile::new(file_of(bytes), 0);
    source.read_on().unwrap();
    source
}

/// The name of the code at the address, or `-`.
fn name(source: &JitFile, address: u64, time: impl Into<Option<Time>>) -> String {
    let piece = source.find(address, time.into());
    piece.map_or("-".into(), |piece| source.code(&piece).unwrap().name)
}
