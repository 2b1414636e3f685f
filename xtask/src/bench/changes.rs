//! How often `opreport --changes` cries wolf on a real program, and whether it sees a real change.

use anyhow::Result;

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::Count;
use super::table::row;

const COMPARISONS: u32 = 20;

pub fn false_alarms(bench: &Bench) -> Result<()> {
    bench.sh("head -c 1000000 /usr/bin/python3.11 >input
        head -c 1300000 /usr/bin/python3.11 >longer")?;
    let (mut failed, mut judged, mut found) = (0.0, 0.0, 0.0);
    for _ in 0..COMPARISONS {
        // The sides take turns, as in the manual's recipe.
        bench.sh("rm -rf first again longer.d; mkdir first again longer.d
            for run in 1 2 3 4 5; do
                operf -e TIMER:100000 -a -d first xz -c input
                operf -e TIMER:100000 -a -d again xz -c input
                operf -e TIMER:100000 -a -d longer.d xz -c longer
            done >/dev/null")?;
        failed += fails_the_gate(bench, "again")?;
        judged += bench.number("grep -cE 'slower|faster' changes | sed 's/^[1-9].*/1/'")?;
        found += fails_the_gate(bench, "longer.d")?;
    }
    let (one, all) = (f64::from(COMPARISONS) / 20.0, f64::from(COMPARISONS));
    let work = format!("xz against itself, {COMPARISONS} times: failures of the 5% gate");
    row(&work, Count, failed, ("limit", one), AtMost(1.0));
    let work = "The same: reports with any verdict";
    row(work, Count, judged, ("limit", one), AtMost(1.0));
    let work = "With 30% more input: failures of the gate";
    row(work, Count, found, ("goal", all - one), AtLeast(1.0));
    Ok(())
}

/// 1 if the session in `later` fails the gate against that in `first`, and else 0.
fn fails_the_gate(bench: &Bench, later: &str) -> Result<f64> {
    bench.number(&format!(
        "status=0
        opreport --changes --split-unnamed --fail-above=5 {{ session:./first/samples/current }} \
            {{ session:./{later}/samples/current }} >changes || status=$?
        case $status in 0) echo 0 ;; 3) echo 1 ;; *) exit 1 ;; esac"
    ))
}
