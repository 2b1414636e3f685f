//! What slices and labels cost in recordings and reports that do not use them.

use anyhow::{Context, Result, ensure};

use super::harness::{Bench, total};
use super::recording::COMPILE;
use super::table::Goal::AtMost;
use super::table::Unit::{Bytes, Seconds};
use super::table::row;

/// The sizes and the tag are those of docs/internals/file-layouts.md.
const FILE_HEADER: usize = 16;
const BLOCK_HEADER: usize = 16;
const TIMELINE_SECTION: usize = 14;

const EARLIER: &str = "earlier build";

struct Recording {
    name: &'static str,
    flags: &'static str,
    command: &'static str,
    hot: &'static str,
    report: &'static str,
    /// By how much the number of rounds is multiplied.
    times: usize,
}

const RECORDINGS: [Recording; 3] = [
    Recording {
        name: "two-thread loop at 10 kHz",
        flags: "-e TIMER:100000",
        command: "./spin 1500 2",
        hot: "half",
        report: "-l",
        times: 2,
    },
    Recording {
        name: "3,000 processes at 10 kHz",
        flags: "-e TIMER:100000",
        command: "bash processes 3000",
        hot: "kallsyms",
        report: "-l",
        times: 2,
    },
    Recording {
        name: "g++ compile with stacks at 1 kHz",
        flags: "--unwind=dwarf -e TIMER:1000000",
        command: COMPILE,
        hot: "cc1plus",
        report: "-c",
        times: 1,
    },
];

pub fn ordinary_recordings(bench: &Bench) -> Result<()> {
    bench.sh("mkdir -p new old")?;
    RECORDINGS.iter().try_for_each(|one| one.measure(bench))?;
    if !bench.has_earlier_build() {
        eprintln!("Without --earlier, the rows that compare with an earlier build are left out.");
        return Ok(());
    }
    bench.sh("synthetic session stacks 100000 200")?;
    bench.sh("\"$EARLIER/synthetic\" session old-stacks 100000 200")?;
    let work = "`opreport -l`, 100,000 stacks with slices and labels";
    compare_reports(bench, work, "-l", ["stacks", "old-stacks"])
}

impl Recording {
    fn measure(&self, bench: &Bench) -> Result<()> {
        let Self {
            name,
            flags,
            command,
            report,
            ..
        } = self;
        let ours = format!("operf -d new {flags} {command}");
        let earlier = format!("\"$EARLIER/operf\" -d old {flags} {command}");
        let costs = match bench.has_earlier_build() {
            true => Some(bench.race_times(self.times, [&ours, &earlier])?),
            false => bench.sh(&ours).map(|_| None)?,
        };
        let samples = bench.verified_samples("new", self.hot)?;
        let size = timeline_size(&bench.read("new/samples/current/profile")?);
        let size = size.context("the profile file has no slices or labels")? as f64;
        let work = format!("Slices and labels, {name}: disk for each sample");
        row(&work, Bytes, size / samples, ("limit", 4.0), AtMost(1.0));

        let Some([ours, earlier]) = costs else {
            return Ok(());
        };
        let earlier = (EARLIER, earlier.cpu);
        row(
            "The same: recorder CPU",
            Seconds,
            ours.cpu,
            earlier,
            AtMost(1.15),
        );
        let work = format!("The same: `opreport {report}`");
        compare_reports(bench, &work, report, ["new", "old"])
    }
}

/// Our opreport reads the first session directory, and the earlier one the second.
fn compare_reports(bench: &Bench, work: &str, flags: &str, [new, old]: [&str; 2]) -> Result<()> {
    let [ours, earlier] = bench.race_times(
        5,
        [
            &format!("opreport {flags} --session-dir={new}"),
            &format!("\"$EARLIER/opreport\" {flags} --session-dir={old}"),
        ],
    )?;
    let [our_total, its_total] = [
        total(&bench.sh("cat out.0")?),
        total(&bench.sh("cat out.1")?),
    ];
    ensure!(
        (0.5..2.0).contains(&(our_total / its_total)),
        "the two reports have {our_total} and {its_total} samples"
    );
    row(
        work,
        Seconds,
        ours.cpu,
        (EARLIER, earlier.cpu),
        AtMost(1.15),
    );
    Ok(())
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
    Ok(())
}
