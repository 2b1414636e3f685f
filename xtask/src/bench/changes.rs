//! How often `opreport --changes` cries wolf on a real program, and whether it sees a real change.

use anyhow::Result;

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::Count;
use super::table::row;

const COMPARISONS: u32 = 20;

pub fn false_alarms(bench: &Bench) -> Result<()> {
    // xz compresses each file afresh, so 27 files are 8% more input than 25.
    bench.sh("tail -c +1000000 /usr/bin/python3.11 | head -c 28000 >input")?;
    let (mut failed, mut judged, mut found) = (0.0, 0.0, 0.0);
    for _ in 0..COMPARISONS {
        // The sides take turns, as in the manual's recipe. Each later side is next to the first.
        bench.sh("rm -rf first again longer; mkdir first again longer
            record() { operf -e TIMER:100000 -a -d $1 xz -c $(yes input | head -$2); }
            for run in $(seq 10); do
                record again 25; record first 25; record longer 27
            done >/dev/null")?;
        failed += fails_the_gate(bench, "again")?;
        judged += bench.number("grep -cE 'slower|faster' changes | sed 's/^[1-9].*/1/'")?;
        found += fails_the_gate(bench, "longer")?;
    }
    let one = f64::from(COMPARISONS) / 20.0;
    let work = format!("xz against itself, {COMPARISONS} times: failures of the 5% gate");
    row(&work, Count, failed, ("limit", one), AtMost(1.0));
    let work = "The same: reports with any verdict";
    row(work, Count, judged, ("limit", one), AtMost(1.0));
    let work = "With 8% more input: failures of the gate";
    row(work, Count, found, ("goal", 18.0 * one), AtLeast(1.0));
    Ok(())
}

/// 1 if the session in `later` fails the gate against that in `first`, and else 0.
fn fails_the_gate(bench: &Bench, later: &str) -> Result<f64> {
    bench.number(&format!(
        "status=0
        opreport --changes --split-unnamed --fail-above=5 {{ session:./first/samples/current }} \
            {{ session:./{later}/samples/current }} >changes || status=$?
        grep -q 'took turns' changes
        case $status in 0) echo 0 ;; 3) echo 1 ;; *) exit 1 ;; esac"
    ))
}
