//! What the findings cost, beside the report that an expert would start with.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::AtMost;
use super::table::Unit::Seconds;
use super::table::row;

pub fn findings(bench: &Bench) -> Result<()> {
    bench.sh("mkdir compiler switches
        operf -d compiler --wall-clock g++ -O2 -c compile.cc
        operf -d switches --wall-clock ./rally 40000
        synthetic session million 1000000 2000")?;
    for (session, what) in [
        ("compiler", "a compiler by the wall clock"),
        ("switches", "two processes that take turns"),
        ("million", "1 million stacks"),
    ] {
        let report = |flag| format!("opreport --session-dir={session} {flag}");
        let [ours, inclusive] =
            bench.race_times(3, [&report("--explain"), &report("--inclusive")])?;
        let text = String::from_utf8_lossy(&bench.read("out.0")?).into_owned();
        ensure!(text.contains("\n1. "), "no finding in {session}:\n{text}");
        let (work, peer) = (
            format!("`--explain`, {what}"),
            ("`--inclusive`", inclusive.wall),
        );
        row(&work, Seconds, ours.wall, peer, AtMost(2.0));
    }
    Ok(())
}
