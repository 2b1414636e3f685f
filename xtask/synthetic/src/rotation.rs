//! Days of a continuous recording in seconds: the whole recorder, on made-up records and clocks.
//!
//! No process, binary or stack ever comes back. Each third of a session has four new processes,
//! which run a new copy of a real program, and end.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use recorder::replay::{Replay, RingScript, timer};
use recorder::{OpenRecorder, Plan, Rotation, Scope};
use sampledb::{Claim, SessionStore};
use symbols::RunningKernel;

use crate::{Dice, SECOND, STARTED};

const HOUR: u64 = 3600 * SECOND;
/// On the clock of the records, this is later than any file can have been written.
const BOOTED: u64 = 1 << 58;
const CODE: std::ops::Range<u64> = 0x10_0000..0x20_0000;
/// Where a small program has its functions.
const TEXT: std::ops::Range<u64> = 0x1000..0x1400;
const PROCESSES: u32 = 4;
const SAMPLES_A_PROCESS: u64 = 100;
const DEPTH: usize = 8;

/// Records for `days` in sessions of `minutes`, and keeps those of `kept_days`, or all if that is 0.
/// Prints the memory and the descriptors after the first hour, halfway and at the end.
pub fn record(dir: &Path, program: &Path, [days, minutes, kept_days]: [u64; 3]) -> Result<()> {
    let kernel = Replay::new(1).with_chains();
    kernel.set_clocks(BOOTED, STARTED);
    let mut rotation = Rotation::every(Duration::from_secs(60 * minutes), |w| eprintln!("{w}"));
    rotation.keep = (kept_days > 0).then(|| Duration::from_nanos(kept_days * 24 * HOUR));
    let mut plan = Plan::new(vec![timer(50_000_000)]);
    (plan.rotation, plan.classic) = (Some(rotation), false);
    let opened = OpenRecorder::with_source(plan, Scope::System, kernel.clone())?;
    let recording = opened.begin(Claim::new(Some(dir))?, RunningKernel::without_names)?;

    let (step, mut dice, mut pid) = (20 * SECOND * minutes, Dice(1), 1 << 23);
    // The last step leaves samples in `current`.
    for elapsed in (0..=days * 24 * HOUR).step_by(step as usize) {
        let binary = std::path::absolute(dir.join(format!("program-{elapsed}")))?;
        fs::copy(program, &binary)?;
        let mut script = RingScript::default();
        let mut times = (BOOTED + elapsed..).step_by((step / 500) as usize);
        let mut time = || times.next().unwrap_or_default();
        for _ in 0..PROCESSES {
            pid += 1;
            script = script.exec(time(), pid).map(time(), pid, CODE, &binary);
            for _ in 0..SAMPLES_A_PROCESS {
                let address = |_| CODE.start + TEXT.start + dice.below(TEXT.end - TEXT.start);
                script = script.sample_with_chain(time(), pid, &[(); DEPTH].map(address));
            }
            script = script.exit(time(), pid);
        }
        kernel.write_at_once([(0, script)]);
        recording.flush()?;
        kernel.set_clocks(BOOTED + elapsed + step, STARTED + elapsed + step);
        recording.flush()?;
        fs::remove_file(binary)?;
        if [1, days * 12, days * 24]
            .map(|hours| hours * HOUR)
            .contains(&elapsed)
        {
            println!("{}\n{}", memory()?, fs::read_dir("/proc/self/fd")?.count());
        }
    }
    let books = recording.finish(None)?.this_run.books;
    ensure!(books.unplaced_total() == 0, "samples were lost: {books:?}");
    let last = SessionStore::directory(dir)
        .open("current".as_ref())?
        .profile;
    let has_names = last.images().any(|(_, image)| !image.functions.is_empty());
    ensure!(has_names, "the last session has no names");
    Ok(())
}

/// The bytes of this process that are in memory.
fn memory() -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kilobytes = line.and_then(|line| line.split_whitespace().next()?.parse::<u64>().ok());
    Ok(kilobytes.context("no VmRSS")? << 10)
}
