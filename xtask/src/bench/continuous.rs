//! What it costs to record without end, and to watch live.

use anyhow::{Result, ensure};

use super::harness::{Bench, total};
use super::recording::COMPILE;
use super::table::Goal::AtMost;
use super::table::Unit::{Bytes, Count, Percent, Seconds};
use super::table::row;

const MINUTES: f64 = 10.0;

/// The start of a script that keeps all CPUs compiling until it ends.
pub fn while_compiling() -> String {
    format!(
        "touch busy; trap 'rm busy; wait' EXIT
        for cpu in $(seq $(nproc)); do
            while [ -e busy ]; do {COMPILE} -o /dev/null; done &
        done\n"
    )
}

pub fn ten_minutes(bench: &Bench) -> Result<()> {
    let seconds = 60.0 * MINUTES;
    let busy = "awk '/^cpu / { print $2 + $3 + $4 + $7 + $8 }' /proc/stat";
    let ticks = bench.number(&format!(
        "{}mkdir -p always; before=$({busy})
        ./measure cost operf -d always -s -g --rotate=60 --duration={seconds} >/dev/null
        echo $(($({busy}) - before))",
        while_compiling()
    ))?;
    let busy = ticks / bench.number("getconf CLK_TCK")?;
    let report = bench.sh("opreport -l -n --session-dir=always 'session:*'")?;
    ensure!(
        report.contains("cc1plus") && total(&report) > 0.9 * 20.0 * busy,
        "{} samples are too few for {busy} busy seconds",
        total(&report)
    );
    let (cpu, memory) = bench.last_cost()?;
    let work =
        "`operf -s -g --rotate=60` under compiles, 10 minutes: recorder's share of busy CPU time";
    row(work, Percent, cpu / busy, ("limit", 0.0025), AtMost(1.0));
    row(
        "The same: memory",
        Bytes,
        memory,
        ("limit", 64e6),
        AtMost(1.0),
    );
    Ok(())
}

pub fn month(bench: &Bench) -> Result<()> {
    let printed = bench.sh("synthetic rotate month work 30 10 1; rm -r month")?;
    let figures = Vec::from_iter(printed.lines().flat_map(str::parse::<f64>));
    let [early_memory, early_files, halfway, _, memory, files] = figures[..] else {
        anyhow::bail!("the replay printed {printed}");
    };
    let (work, early) = ("Replay of 30 days: memory", "after an hour");
    row(work, Bytes, memory, (early, early_memory), AtMost(1.1));
    let halfway = ("after 15 days", halfway);
    row("The same", Bytes, memory, halfway, AtMost(1.1));
    row(
        "The same: descriptors",
        Count,
        files,
        (early, early_files),
        AtMost(1.1),
    );
    Ok(())
}

pub fn week(bench: &Bench) -> Result<()> {
    const REPORT: &str = "opreport -l time:2023-11-18T03:00:20Z..2023-11-18T03:10:20Z";
    bench.sh("synthetic rotate week work 7 1 0
        mkdir -p alone/samples; cp -r week/samples/20231118T030???Z alone/samples")?;
    let [week, alone] = bench.race_times(
        5,
        [
            &format!("{REPORT} --session-dir=week"),
            &format!("{REPORT} --session-dir=alone 'session:*'"),
        ],
    )?;
    let (chosen, named) = (bench.sh("cat out.0; rm -r week")?, bench.sh("cat out.1")?);
    ensure!(
        chosen == named && total(&chosen) > 10_000.0,
        "the reports differ"
    );
    let work = "Ten minutes out of a week's 10,080 sessions: CPU";
    row(
        work,
        Seconds,
        week.cpu,
        ("those ten alone", alone.cpu),
        AtMost(2.0),
    );
    Ok(())
}

pub fn live_view(bench: &Bench) -> Result<()> {
    let [ours, perf] = ["optop", "perf top"].map(|tool| {
        bench.sh(&format!(
            "{}tmux() {{ command tmux -S tmux.socket -f /dev/null \"$@\"; }}
            tmux new-session -d -x 150 -y 50 ./measure cost {tool}
            sleep 20; tmux capture-pane -p | grep -q cc1plus; tmux send-keys q
            while tmux has-session 2>/dev/null; do sleep 0.1; done",
            while_compiling()
        ))?;
        bench.last_cost()
    });
    let (ours, perf) = (ours?, perf?);
    let work = "optop with callers, 20 s under compiles: CPU";
    row(work, Seconds, ours.0, ("`perf top`", perf.0), AtMost(0.5));
    row(
        "The same: memory",
        Bytes,
        ours.1,
        ("`perf top`", perf.1),
        AtMost(0.5),
    );
    Ok(())
}
