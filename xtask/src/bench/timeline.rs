//! What slices and labels cost on disk, and how long runs stay small.

use anyhow::{Context, Result, ensure};

use super::harness::Bench;
use super::recording::COMPILE;
use super::table::Goal::AtMost;
use super::table::Unit::Bytes;
use super::table::row;

/// The sizes and the tag are those of docs/internals/file-layouts.md.
const FILE_HEADER: usize = 16;
const BLOCK_HEADER: usize = 16;
const TIMELINE_SECTION: usize = 14;

struct Recording {
    name: &'static str,
    flags: &'static str,
    command: &'static str,
    hot: &'static str,
}

const RECORDINGS: [Recording; 3] = [
    Recording {
        name: "two-thread loop at 10 kHz",
        flags: "-e TIMER:100000",
        command: "./spin 1500 2",
        hot: "half",
    },
    Recording {
        name: "3,000 processes at 10 kHz",
        flags: "-e TIMER:100000",
        command: "bash processes 3000",
        hot: "kallsyms",
    },
    Recording {
        name: "g++ compile with stacks at 1 kHz",
        flags: "--unwind=dwarf -e TIMER:1000000",
        command: COMPILE,
        hot: "cc1plus",
    },
];

pub fn ordinary_recordings(bench: &Bench) -> Result<()> {
    bench.sh("mkdir -p new")?;
    RECORDINGS.iter().try_for_each(|one| one.measure(bench))
}

impl Recording {
    fn measure(&self, bench: &Bench) -> Result<()> {
        let Self {
            name,
            flags,
            command,
            ..
        } = self;
        bench.sh(&format!("operf -d new {flags} {command}"))?;
        let samples = bench.verified_samples("new", self.hot)?;
        let size = timeline_size(&bench.read("new/samples/current/profile")?);
        let size = size.context("the profile file has no slices or labels")? as f64;
        let work = format!("Slices and labels, {name}: disk for each sample");
        row(&work, Bytes, size / samples, ("limit", 4.0), AtMost(1.0));
        Ok(())
    }
}

/// The bytes of the timeline's section in a finished profile file, which has one block.
fn timeline_size(file: &[u8]) -> Option<usize> {
    let mut rest = file.get(FILE_HEADER + BLOCK_HEADER..)?;
    loop {
        let before = rest.len();
        let (tag, size) = (number(&mut rest)?, number(&mut rest)?);
        rest = rest.get(size..)?;
        if tag == TIMELINE_SECTION {
            return Some(before - rest.len());
        }
    }
}

/// Takes a number in LEB128.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..=last)?.iter().rev();
    Some(digits.fold(0, |value, &byte| value << 7 | usize::from(byte & 0x7f)))
}

pub fn long_loop(bench: &Bench) -> Result<()> {
    for kilohertz in [1, 10] {
        let hertz = kilohertz * 1000;
        let [short, long] = bench.race([
            &format!("synthetic loop short 60 {hertz}"),
            &format!("synthetic loop long 600 {hertz}"),
        ])?;
        let samples = bench.verified_samples("long", "half")?;
        ensure!(
            samples == 600.0 * f64::from(hertz),
            "the replay has {samples} samples"
        );
        let work = format!("Replay of a loop at {kilohertz} kHz for 10 minutes: memory");
        row(
            &work,
            Bytes,
            long.memory,
            ("1 minute", short.memory),
            AtMost(1.5),
        );
        let (long, short) = (bench.disk("long")?, ("1 minute", bench.disk("short")?));
        row("The same: disk", Bytes, long, short, AtMost(1.5));
    }
    let [short, long] = bench.race([
        "synthetic loop short 600 1000",
        "synthetic loop long 6000 1000",
    ])?;
    let work = "At 1 kHz for 100 minutes, with the slices at their limit: memory";
    row(
        work,
        Bytes,
        long.memory,
        ("10 minutes", short.memory),
        AtMost(1.1),
    );
    Ok(())
}
