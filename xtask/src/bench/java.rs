//! HotSpot, read from outside: how much gets named, how truly, and at what cost.

use anyhow::Result;

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost, Unset};
use super::table::Unit::{Bytes, Percent, Seconds};
use super::table::row;

/// The stacks that have a frame of a JVM's generated code.
const IN_JAVA: &str =
    r"/_\[j\]|anon \(|[.][A-Za-z0-9_$<>]+\(|Interpreter[; ]|adapters|_stub|stub[; ]/";

pub fn names(bench: &Bench) -> Result<()> {
    bench.sh("javac -d . \"$ROOT\"/tests/workloads/{Layers,Tiers}.java
        for i in $(seq 200); do sed \"s/Layers/Layers$i/\" \"$ROOT/tests/workloads/Layers.java\" >Layers$i.java; done")?;
    for (name, command) in [
        ("A loop in Java's library", "java Layers 5000"),
        ("javac, 200 files", "javac -d out Layers[0-9]*.java"),
    ] {
        let record = format!("operf -g -e TIMER:1000000 {command}");
        let [ours] = bench.race([&record])?;
        bench.sh(&format!(
            "opreport --format=folded | awk '{IN_JAVA}' >folded"
        ))?;
        let share = |test: &str| {
            let sum = format!("{{ all += $NF }} {test} {{ n += $NF }} END {{ print n / all }}");
            bench.number(&format!("awk '{sum}' folded"))
        };
        let (work, target) = (
            format!("{name}, with no agent: samples named"),
            ("target", 0.99),
        );
        let named = share(r"!/anon \([^;]*$/ && !/;Interpreter(_\[j\])? [0-9]+$/")?;
        row(&work, Percent, named, target, AtLeast(1.0));
        row(
            "The same: whole stacks",
            Percent,
            share("!/cut short/")?,
            target,
            AtLeast(1.0),
        );
        row(
            "The same: recorder CPU",
            Seconds,
            ours.cpu,
            ("wall time", ours.wall),
            Unset,
        );
    }

    bench.sh("operf -e TIMER:1000000 --java java -XX:-TieredCompilation Tiers 5000")?;
    let sum = "/Tiers.(half|third|fifth)\\(/ { all += $1 } /Tiers.fifth\\(/ { n += $1 }";
    let share = bench.number(&format!(
        "opreport --inline | awk '{sum} END {{ print n / all }}'"
    ))?;
    let work = "An inlined method with 20% of the time, under `--java`: error of its share";
    row(
        work,
        Percent,
        (share - 0.2).abs(),
        ("limit", 0.03),
        AtMost(1.0),
    );
    Ok(())
}

/// A Python server has the same target, and is measured in the same way.
pub fn rotation(bench: &Bench) -> Result<()> {
    bench.sh("javac -d . \"$ROOT/tests/workloads/Layers.java\"")?;
    rotate_on(bench, "JVM", "java Layers 1000000")?;
    let python = "/usr/bin/python3 \"$ROOT/tests/python/program.py\" 1000000 chains";
    rotate_on(bench, "Python", python)
}

fn rotate_on(bench: &Bench, name: &str, server: &str) -> Result<()> {
    let record = |seconds: u32| {
        let ticks = bench.number(&format!(
            "{server} & server=$!; trap 'kill $server' EXIT; sleep 10
            cpu() {{ awk '{{ print $14 + $15 }}' /proc/$server/stat; }}; before=$(cpu)
            ./measure cost operf -g --rotate=60 --duration={seconds} --pid $server >/dev/null
            echo $(($(cpu) - before))"
        ))?;
        let (cpu, memory) = bench.last_cost()?;
        anyhow::Ok((cpu * bench.number("getconf CLK_TCK")? / ticks, memory))
    };
    let ((_, early_memory), (share, memory)) = (record(70)?, record(250)?);
    let work = format!(
        "`operf -g --rotate=60` on a busy {name}, 4 minutes: recorder's share of its CPU time"
    );
    row(&work, Percent, share, ("limit", 0.0025), AtMost(1.0));
    row(
        "The same: memory",
        Bytes,
        memory,
        ("after a minute", early_memory),
        AtMost(1.1),
    );
    Ok(())
}
