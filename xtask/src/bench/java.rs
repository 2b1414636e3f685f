//! HotSpot, read from outside: how much gets named, how truly, and at what cost.

use anyhow::Result;

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost, Unset};
use super::table::Unit::{Percent, Seconds};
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
