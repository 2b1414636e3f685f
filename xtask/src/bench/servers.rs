//! What it costs to record a Python or a Java server without end.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::AtMost;
use super::table::Unit::{Bytes, Percent};
use super::table::row;

/// Each language, its server, and the function that most of the server's stacks have.
const SERVERS: [[&str; 3]; 2] = [
    ["Java", "java Layers 1000000", "Layers.inner"],
    [
        "Python",
        "/usr/bin/python3 \"$ROOT/tests/python/program.py\" 1000000 chains",
        "all_chains",
    ],
];

pub fn rotation(bench: &Bench) -> Result<()> {
    bench.sh("javac -d . \"$ROOT/tests/workloads/Layers.java\"")?;
    for [language, server, function] in SERVERS {
        let record = |flags: &str, script: &str| {
            bench.sh(&format!(
                "rm -rf oprofile_data; {server} >/dev/null & server=$!; sleep 2
                operf -g {flags} --pid $server >/dev/null & recorder=$!
                trap 'kill -INT $recorder; wait $recorder; kill -KILL $server' EXIT
                {script}"
            ))?;
            let samples = bench.number(&format!(
                "opreport --format=folded 'session:*' | awk '/{function}/ {{ n += $NF }} END {{ print n + 0 }}'"
            ))?;
            ensure!(samples > 300.0, "{function} has only {samples} samples");
            anyhow::Ok((bench.number("cat before")?, bench.number("cat after")?))
        };

        // A recording's first minute has its start and its shortest turns, so the second counts.
        let (before, after) = record(
            "--rotate=60",
            "used() { cat /proc/$1/task/*/schedstat | awk '{ n += $1 } END { printf \"%.0f\", n }'; }
            sleep 5; kill -STOP $server; sleep 50; kill -CONT $server
            used $recorder >before; served=$(used $server); sleep 60
            used $recorder >after; echo $(($(used $server) - served)) >served",
        )?;
        let share = (after - before) / bench.number("cat served")?;
        let work = format!(
            "`operf -g --rotate=60` on {language} with one busy thread: recorder's share of its CPU time"
        );
        row(&work, Percent, share, ("limit", 0.0025), AtMost(1.0));

        let (before, after) = record(
            "--rotate=1 -e TIMER:1000000",
            "peak() { awk '/^VmHWM/ { print $2 * 1024 }' /proc/$recorder/status; }
            sleep 10; peak >before; sleep 20; peak >after",
        )?;
        let work = "The same at 1 kHz: memory after 30 sessions";
        row(work, Bytes, after, ("after 10", before), AtMost(1.1));
    }
    Ok(())
}
