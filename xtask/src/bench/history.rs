//! What long histories cost: on disk, and in reports on many sessions, runs or threads.

use anyhow::{Result, ensure};

use super::continuous::while_compiling;
use super::harness::{Bench, total};
use super::table::Goal::{AtMost, Unset};
use super::table::Unit::{Bytes, Seconds};
use super::table::row;

const MINUTES_A_MONTH: u32 = 30 * 1440;
/// A rotating recorder's samples of one busy CPU.
const SAMPLES_A_DAY: f64 = 20.0 * 86_400.0;

/// A script for the user postgres. The server listens only on a socket in its own directory.
const PGBENCH: &str = r#"PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; cd "$1"
    initdb -N -D data; trap 'pg_ctl -D data -m immediate stop' EXIT
    pg_ctl -D data -o "-k $1 -c listen_addresses= -c fsync=off" -l log -w start
    pgbench -h "$1" -i -s 10 postgres; pgbench -h "$1" -c 8 -j 2 -T 61 postgres"#;

pub fn disk(bench: &Bench) -> Result<()> {
    let compiles = format!("{}sleep 61", while_compiling());
    let database = "dir=$(mktemp -d); trap 'rm -r $dir' EXIT; chown postgres $dir
        setpriv --reuid=postgres --regid=postgres --clear-groups bash -es $dir <pgbench";
    bench.sh(&format!("cat >pgbench <<'END'\n{PGBENCH}\nEND"))?;
    for (name, script, hot, limit) in [
        ("compiles", &*compiles, "cc1plus", 50e6),
        ("PostgreSQL under pgbench", database, "postgres", 20e6),
    ] {
        bench.sh(&format!(
            "rm -rf kept; mkdir kept; cat >script <<'END'\n{script}\nEND
            operf -d kept -g --rotate=60 bash -e script >/dev/null"
        ))?;
        let report = bench.sh("opreport -l -n --session-dir=kept 'session:2*'")?;
        let samples = total(&report);
        ensure!(
            report.contains(hot) && samples > 200.0,
            "{name} has {samples} samples"
        );
        let disk = bench.number("du -s -c -B1 kept/samples/2* | tail -n 1 | cut -f1")?;
        let work = format!("`--rotate=60`, disk for each busy CPU and day: {name}");
        row(
            &work,
            Bytes,
            disk * SAMPLES_A_DAY / samples,
            ("limit", limit),
            AtMost(1.0),
        );
    }
    Ok(())
}

pub fn many_sessions(bench: &Bench) -> Result<()> {
    const SAMPLES: u32 = 50;
    bench.sh(&format!(
        "synthetic history month {MINUTES_A_MONTH} {SAMPLES}"
    ))?;
    for words in ["'session:*'", "-l time:-31d..", "--by=thread time:-31d.."] {
        let report = bench.sh(&format!(
            "./measure cost opreport -n --session-dir=month {words}"
        ))?;
        let report = report
            .lines()
            .map(|line| line.trim_start().to_owned() + "\n");
        let samples = total(&String::from_iter(report));
        ensure!(
            samples == f64::from(MINUTES_A_MONTH * SAMPLES),
            "{words}: {samples} samples"
        );
        let ((cpu, memory), wall) = (bench.last_cost()?, bench.number("cut -d ' ' -f 1 cost")?);
        let work = format!("`opreport {words}`, a month of one-minute sessions: memory");
        row(&work, Bytes, memory, ("limit", 256e6), AtMost(1.0));
        row(
            "The same: wall time",
            Seconds,
            wall,
            ("CPU time", cpu),
            Unset,
        );
    }
    Ok(())
}

/// The reports that once took the square of a profile's runs or threads.
pub fn in_proportion(bench: &Bench) -> Result<()> {
    for (kind, count, words) in [
        ("runs", 40_000, "--by=time PROFILE"),
        ("runs", 40_000, "time:0..600 PROFILE"),
        ("runs", 40_000, "--changes { PROFILE } { PROFILE }"),
        ("threads", 5000, "--format=json PROFILE"),
        ("threads", 2000, "-c --merge=tgid PROFILE"),
        ("threads", 2000, "-c --by=tid PROFILE"),
        (
            "threads",
            2000,
            "--changes --by=tid { PROFILE } { PROFILE }",
        ),
    ] {
        bench.sh(&format!(
            "synthetic {kind} whole {count}; synthetic {kind} tenth {}",
            count / 10
        ))?;
        let on = |file| format!("opreport {}", words.replace("PROFILE", file));
        let [whole, tenth] = bench.race([&on("session:./whole"), &on("session:./tenth")])?;
        ensure!(
            bench.number("wc -c <out.0")? > 100.0,
            "{words} has printed nothing"
        );
        let flags = words
            .split(" PROFILE")
            .next()
            .unwrap_or(words)
            .trim_end_matches(" {");
        let work = format!("`opreport {flags}`, {count} {kind}: CPU");
        row(
            &work,
            Seconds,
            whole.cpu,
            ("a tenth of them", tenth.cpu),
            AtMost(15.0),
        );
        row(
            "The same: memory",
            Bytes,
            whole.memory,
            ("a tenth of them", tenth.memory),
            AtMost(12.0),
        );
    }
    Ok(())
}
