//! How exact `--trace` is, and what it costs. It needs root.

use anyhow::{Context, Result, ensure};

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::{Count, PerSecond, Seconds};
use super::table::row;

const DD: &str = "dd if=/dev/zero of=/dev/null bs=1 count=50000 status=none";
const DD_CALLS: f64 = 1e5;
/// perf needs tracefs to be mounted, which this script does for its command alone.
const WITH_TRACEFS: &str =
    r#"exec unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing; exec "$@"' - "$@""#;

pub fn calls(bench: &Bench) -> Result<()> {
    bench.sh(&format!(
        "cc -O2 -pthread -o calls \"$ROOT/tests/tracing/calls.c\"
        cat >with-tracefs <<'END'\n{WITH_TRACEFS}\nEND"
    ))?;
    exactness(bench)?;
    percentiles(bench)?;
    system_calls(bench)
}

/// The number of calls in the last recording that `words` select.
fn counted(bench: &Bench, words: &str) -> Result<f64> {
    let sum = "awk '{ n += $NF } END { print n + 0 }'";
    bench.number(&format!(
        "opreport --format=folded event:CALLS {words} | {sum}"
    ))
}

fn exactness(bench: &Bench) -> Result<()> {
    let made = 5e6;
    let lasted = bench.number(&format!("operf --trace=sys:getppid ./calls paced {made}"))?;
    let missing = (made - counted(bench, "latency:0ns..")?).abs();
    let work = "`--trace` of a system call for 10 s: calls";
    row(
        work,
        PerSecond,
        made / lasted,
        ("goal", 500e3),
        AtLeast(0.99),
    );
    let work = "The same: calls not counted and timed";
    row(work, Count, missing, ("limit", 0.0), AtMost(0.0));
    Ok(())
}

fn percentiles(bench: &Bench) -> Result<()> {
    let printed = bench.sh("operf --trace=sys:nanosleep ./calls naps 2000 | sort -n")?;
    let own: Vec<u64> = printed.lines().map(str::parse).collect::<Result<_, _>>()?;
    let report: serde_json::Value =
        serde_json::from_str(&bench.sh("opreport --by=call --format=json")?)?;
    let calls = &report["profiles"][0]["by"]["groups"][0]["calls"];
    for (name, key, percent) in [
        ("median", "median_ns", 50),
        ("99th percentile", "p99_ns", 99),
    ] {
        let found = calls[key].as_f64().with_context(|| format!("no {key}"))? / 1e9;
        let truth = own[own.len() * percent / 100 - 1] as f64 / 1e9;
        // A bucket is at most a quarter wide.
        let goal = if found > truth {
            AtMost(1.25)
        } else {
            AtLeast(0.8)
        };
        let work = format!("The {name} of 2,000 traced sleeps");
        row(&work, Seconds, found, ("the program's clock", truth), goal);
    }
    Ok(())
}

fn system_calls(bench: &Bench) -> Result<()> {
    let [bare, ours, strace, perf] = bench.race([
        DD,
        &format!("operf --trace='sys:*' {DD}"),
        &format!("strace -c -o /dev/null {DD}"),
        &format!("sh with-tracefs perf trace -s -o /dev/null {DD}"),
    ])?;
    let calls = counted(bench, "file:/dev/zero,/dev/null call:read,write")?;
    ensure!(calls == DD_CALLS, "{calls} of dd's calls have their files");
    let added = |wall: f64| (wall - bare.wall) / DD_CALLS;
    for (name, other) in [("`strace -c`", strace), ("`perf trace -s`", perf)] {
        let work = "`dd bs=1`, all system calls traced: time added to a call";
        row(
            work,
            Seconds,
            added(ours.wall),
            (name, added(other.wall)),
            AtMost(0.2),
        );
    }
    Ok(())
}
