//! What recording costs.

use anyhow::{Result, ensure};

use super::harness::{Bench, LEAN_PERF, ResourceUse};
use super::table::Goal::{AtLeast, AtMost, Unset};
use super::table::Unit::{Bytes, PerSecond, Percent, Seconds};
use super::table::row;

const OPERF_10_KHZ: &str = "operf -e TIMER:100000";
const SESSION: &str = "oprofile_data";
pub const COMPILE: &str = "g++ -O2 -c compile.cc";
/// perf takes about 110 ms to start, which in a shorter run would hide what its samples cost.
const SHORTEST_RUN: f64 = 10.0;

/// A command that runs `script` so many `times`, or more often if that would not last long enough.
fn repeated(bench: &Bench, name: &str, script: &str, times: u32) -> Result<String> {
    let repeats = format!("for ((run = 0; run < $1; run++)); do {script}; done");
    bench.sh(&format!("echo '{repeats}' >{name}"))?;
    let once = bench.number(&format!(
        "./measure cost bash {name} 1; cut -d ' ' -f 1 cost"
    ))?;
    let needed = (1.2 * SHORTEST_RUN / once).ceil() as u32;
    Ok(format!("bash {name} {}", times.max(needed)))
}

fn cpu_of_long_run(cost: ResourceUse) -> Result<f64> {
    let wall = cost.wall;
    ensure!(wall >= SHORTEST_RUN, "the run lasted only {wall} s");
    Ok(cost.cpu)
}

fn ensure_few_lost(bench: &Bench, samples: f64) -> Result<()> {
    let last_run = "tail -n 13 oprofile_data/samples/operf.log";
    let lost = bench.number(&format!(
        "{last_run} | awk '/lost/ {{ n += $NF }} END {{ print n }}'"
    ))?;
    ensure!(
        lost < samples / 1000.0,
        "{lost} of {samples} samples were lost"
    );
    Ok(())
}

fn lean_perf(count: u32, command: &str) -> String {
    format!("{LEAN_PERF} -c {count} {command}")
}

pub fn start(bench: &Bench) -> Result<()> {
    let [ours, perf] = bench.race_times(5, ["operf true", &format!("{LEAN_PERF} true")])?;
    ensure!(bench.verified_samples(SESSION, "kallsyms")? > 0.0);
    let perf = ("lean perf", perf.wall);
    row(
        "`operf true`, wall time",
        Seconds,
        ours.wall,
        perf,
        AtMost(0.35),
    );
    let [_, first, perf] = bench.race_times(
        5,
        [
            "rm -f /run/oprofile-kallsyms",
            "operf true",
            &format!("{LEAN_PERF} true"),
        ],
    )?;
    let (work, perf) = ("The same, first after a boot", ("lean perf", perf.wall));
    row(work, Seconds, first.wall, perf, Unset);
    Ok(())
}

pub fn cost(bench: &Bench) -> Result<()> {
    let processes = repeated(bench, "bursts", "bash processes 3000", 1)?;
    let compiles = repeated(bench, "compiles", COMPILE, 1)?;
    for (work, command, hot, goal) in [
        ("two busy threads for 15 s", "./spin 15000 2", "half", 0.25),
        ("short processes", processes.as_str(), "kallsyms", 0.5),
        ("g++ compiles", compiles.as_str(), "cc1plus", 0.5),
    ] {
        let operf = format!("{OPERF_10_KHZ} {command}");
        let [ours, perf] = bench.race([&operf, &lean_perf(100_000, command)])?;
        ensure_few_lost(bench, bench.verified_samples(SESSION, hot)?)?;
        row(
            &format!("Recorder CPU at 10 kHz, {work}"),
            Seconds,
            cpu_of_long_run(ours)?,
            ("lean perf", cpu_of_long_run(perf)?),
            AtMost(goal),
        );
        // This work needs the most of the kernel's names.
        if hot == "kallsyms" {
            let [_, first] = bench.race(["rm -f /run/oprofile-kallsyms", &operf])?;
            let (added, limit) = (cpu_of_long_run(first)? - ours.cpu, ("limit", 0.07));
            let without = "The same: added without the saved kernel symbols";
            row(without, Seconds, added, limit, AtMost(1.0));
        }
        let limit = if hot == "half" {
            ("lean perf", perf.memory)
        } else {
            ("limit", 32e6)
        };
        row(
            &format!("Recorder peak memory, {work}"),
            Bytes,
            ours.memory,
            limit,
            AtMost(1.0),
        );
    }
    Ok(())
}

pub fn each_further_sample(bench: &Bench) -> Result<()> {
    // At 50 kHz, so that the samples cost more than the checkpoints. The first second is not timed.
    let (work, timed_share) = ("./work steady 10", 10.0 / 11.0);
    let [ours, perf] = bench.race([
        &format!("operf -e TIMER:20000 {work}"),
        &lean_perf(20_000, work),
    ])?;
    let samples = bench.verified_samples(SESSION, "steady")? * timed_share;
    let (ours, perf) = (ours.printed, perf.printed);
    row(
        "Recorder CPU for each further sample",
        Seconds,
        ours / samples,
        ("lean perf", perf / samples),
        AtMost(3.0),
    );
    Ok(())
}

pub fn unwinding(bench: &Bench) -> Result<()> {
    let compiles = repeated(bench, "compiles", COMPILE, 8)?;
    let [ours, perf] = bench.race([
        &format!("operf -g {compiles}"),
        &lean_perf(1_000_000, &format!("--call-graph dwarf {compiles}")),
    ])?;
    ensure_few_lost(bench, bench.verified_samples(SESSION, "cc1plus")?)?;
    // perf only copies the stacks while it records, and unwinds them in its report.
    let [our_report, perf_report] =
        bench.race(["opreport -c", "perf report --stdio --no-inline"])?;
    bench.sh("grep -q toplev::main out.0; grep -q toplev::main out.1")?;
    row(
        "`operf -g` at 1 kHz, eight g++ compiles: recorder CPU",
        Seconds,
        cpu_of_long_run(ours)?,
        ("lean perf with DWARF stacks", cpu_of_long_run(perf)?),
        AtMost(0.4),
    );
    row(
        "The same, with a report of the callers",
        Seconds,
        ours.cpu + our_report.cpu,
        ("and `perf report`", perf.cpu + perf_report.cpu),
        AtMost(0.5),
    );
    let sizes = (
        profile_size(bench, SESSION)?,
        bench.number("stat -c %s perf.data")?,
    );
    row(
        "The same: profile file",
        Bytes,
        sizes.0,
        ("perf.data", sizes.1),
        AtMost(0.01),
    );
    Ok(())
}

fn profile_size(bench: &Bench, dir: &str) -> Result<f64> {
    bench.number(&format!("stat -c %s {dir}/samples/current/profile"))
}

pub fn slowdown(bench: &Bench) -> Result<()> {
    let work = "./work loop 5";
    let [bare, ours, perf] = bench.race([
        work,
        &format!("operf {work}"),
        &format!("perf record -q {work}"),
    ])?;
    bench.verified_samples(SESSION, "loop")?;
    let [ours, perf] = [ours, perf].map(|cost| cost.printed / bare.printed - 1.0);
    row(
        "Slowdown of a 5 s loop under plain `operf`",
        Percent,
        ours,
        ("plain perf", perf),
        AtMost(0.5),
    );
    bench.sh("operf ls -l ~")?;
    ensure!(
        bench.verified_samples(SESSION, "")? >= 5.0,
        "`operf ls -l ~` has too few samples"
    );
    Ok(())
}

pub fn growth(bench: &Bench) -> Result<()> {
    let dense = |work| format!("-e TIMER:100000 {work}");
    let [few, many] = ["bash processes 3000", "bash processes 30000"];
    for (work, [small, large], hot, limit) in [
        (
            "A steady run 10 times longer",
            ["./spin 1000", "./spin 10000"].map(dense),
            "half",
            1.2,
        ),
        (
            "10 times as many processes",
            [few, many].map(dense),
            "kallsyms",
            1.2,
        ),
        (
            "10 times as many processes, each page fault sampled",
            [few, many].map(|work| format!("-e PAGE_FAULTS:1 {work}")),
            "ld-linux",
            1.2,
        ),
        (
            "Fibonacci with `-g`, 10 times longer",
            ["-g ./work fibonacci 25", "-g ./work fibonacci 250"].map(dense),
            "fibonacci",
            10.0,
        ),
    ] {
        bench.sh("mkdir -p small large")?;
        let [small, large] = bench.race([
            &format!("operf -d small {small}"),
            &format!("operf -d large {large}"),
        ])?;
        let more = bench.verified_samples("large", hot)? / bench.verified_samples("small", hot)?;
        ensure!(
            more > 7.0,
            "the longer run has only {more} times the samples"
        );
        row(
            &format!("{work}: CPU"),
            Seconds,
            cpu_of_long_run(large)?,
            ("shorter run", small.cpu),
            AtMost(10.0),
        );
        // Short runs of many processes grow with their slices, which have yet to reach their limit.
        if work.contains("processes") {
            continue;
        }
        row(
            "The same: memory",
            Bytes,
            large.memory,
            ("shorter run", small.memory),
            AtMost(limit),
        );
        row(
            "The same: disk",
            Bytes,
            bench.disk("large")?,
            ("shorter run", bench.disk("small")?),
            AtMost(limit),
        );
    }
    Ok(())
}

pub fn replay(bench: &Bench) -> Result<()> {
    let [flat, deep] = bench.race(["synthetic replay 1", "synthetic replay 16"])?;
    row(
        "Replay of 256 rings, 10,000 processes: flat samples",
        PerSecond,
        flat.printed,
        ("goal", 5e6),
        AtLeast(1.0),
    );
    row(
        "The same: 16-frame stacks",
        PerSecond,
        deep.printed,
        ("goal", 1.5e6),
        AtLeast(1.0),
    );
    Ok(())
}

pub fn spread_unwinding(bench: &Bench) -> Result<()> {
    let [one, two] = bench.race_times(
        2,
        [
            "synthetic unwind frames.so 0",
            "synthetic unwind frames.so 1",
        ],
    )?;
    let work = "Replay of 256 rings with copied stacks, on two threads";
    row(
        work,
        PerSecond,
        two.printed,
        ("one thread", one.printed),
        AtLeast(1.7),
    );
    Ok(())
}
