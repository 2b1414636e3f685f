//! What a wall-clock profile costs when switches are frequent.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::{Bytes, Count, Percent, Seconds};
use super::table::row;

const RALLY: &str = "./rally 40000";
const PERF: &str = "perf record -q -e cpu-clock -e cs/period=1/ --switch-events --call-graph dwarf";
const SESSION: &str = "switches";

pub fn switches(bench: &Bench) -> Result<()> {
    bench.sh(&format!("mkdir -p {SESSION}"))?;
    let [bare, ours, perf] = bench.race([
        RALLY,
        &format!("operf -d {SESSION} --wall-clock {RALLY}"),
        &format!("{PERF} {RALLY}"),
    ])?;
    let rate = bench.number("tail -n 1 out.0")? / bare.printed;
    let perfs_disk = bench.number("stat -c %s perf.data; rm -f perf.data perf.data.old")?;

    // Each count is a millisecond of one of the two processes.
    let counted = bench.verified_samples(SESSION, "")? / 2000.0;
    let lasted = bench.number("head -n 1 out.1")?;
    ensure!(
        (0.98..1.1).contains(&(counted / lasted)),
        "the profile has {counted} s for each process, which ran for {lasted} s"
    );
    let whole = bench.number(&format!(
        "opreport --session-dir={SESSION} --format=folded state:ready,blocked |
        awk '{{ all += $NF }} /;main;/ {{ whole += $NF }} END {{ print whole / all }}'"
    ))?;

    let first = format!("`--wall-clock`, {rate:.0} switches a second: recorder CPU");
    row(&first, Seconds, ours.cpu, ("perf", perf.cpu), AtMost(0.35));
    for (work, [bare, ours, perf]) in [
        (
            "to the two processes",
            [bare, ours, perf].map(|cost| cost.printed),
        ),
        (
            "to the whole command",
            [bare, ours, perf].map(|cost| cost.wall),
        ),
    ] {
        let work = format!("The same: wall time added {work}");
        row(
            &work,
            Seconds,
            ours - bare,
            ("perf", perf - bare),
            AtMost(0.5),
        );
    }
    let (disk, perf) = (bench.disk(SESSION)?, ("perf.data", perfs_disk));
    row("The same: disk", Bytes, disk, perf, AtMost(0.001));
    let lost = bench.lost(SESSION)?;
    row(
        "The same: records lost",
        Count,
        lost,
        ("limit", 0.0),
        AtMost(0.0),
    );
    let work = "The same: waiting time with a stack up to `main`";
    row(work, Percent, whole, ("goal", 0.95), AtLeast(1.0));
    Ok(())
}
