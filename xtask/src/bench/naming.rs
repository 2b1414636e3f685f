//! How many samples get a name, and how many stacks are whole, on a distribution's own programs. And
//! what the assembly of code without names costs.

use anyhow::{Result, ensure};

use super::harness::{Bench, total};
use super::recording::COMPILE;
use super::reports::record_for_both;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::{Percent, Seconds};
use super::table::row;

const PROGRAMS: [(&str, &str); 3] = [
    ("python3", "/usr/bin/python3 script.py"),
    ("xz", "xz -c /usr/bin/python3.11"),
    ("g++", COMPILE),
];

pub fn names(bench: &Bench) -> Result<()> {
    for (program, command) in PROGRAMS {
        let samples = record_for_both(bench, command)?;
        // Code without a name goes under its image's path.
        let ours = total(
            &bench.sh("opreport -l -n -D none --session-dir=imported | awk '$NF !~ /^[\\/[]/'")?,
        );
        let perf = bench.number("perf script -F ip,sym | grep -vcF '[unknown]'")?;
        row(
            &format!("Samples with a name, {program}"),
            Percent,
            ours / samples,
            ("perf", perf / samples),
            AtLeast(1.0),
        );
    }
    Ok(())
}

pub fn whole_stacks(bench: &Bench) -> Result<()> {
    // A process's or a thread's first functions have names even where the program is stripped.
    const OUTERMOST: &str = "/__libc_start_main|start_thread|_dl_start/";
    for (program, command) in PROGRAMS {
        bench.sh(&format!(
            "operf --unwind=dwarf -e TIMER:1000000 {command} >/dev/null"
        ))?;
        let share =
            format!("{{ all += $NF }} {OUTERMOST} {{ whole += $NF }} END {{ print whole / all }}");
        let ours = bench.number(&format!("opreport --format=folded | awk '{share}'"))?;
        let share = format!("{OUTERMOST} {{ whole++ }} END {{ print whole / NR }}");
        // Now and then perf unwinds next to nothing, so it gets the better of two tries.
        let perf = bench.number(&format!(
            "for try in 1 2; do
                perf record -q --call-graph dwarf -e cpu-clock -c 1000000 {command} >/dev/null
                perf script --no-inline -F period,ip,sym | awk -v RS= '{share}'
            done | sort -g | tail -n 1"
        ))?;
        row(
            &format!("Whole stacks, {program}"),
            Percent,
            ours,
            ("perf", perf),
            AtLeast(1.0),
        );
    }
    Ok(())
}

pub fn stripped_assembly(bench: &Bench) -> Result<()> {
    bench.sh(&format!(
        "operf -g sh -c 'for run in 1 2 3 4 5 6 7 8; do {COMPILE}; done'"
    ))?;
    let [assembly, page] = bench.race(["opannotate -a -t 1", "opreport --format=html"])?;
    let stretches = bench.number("grep -c '/cc1plus>: ' out.0")?;
    ensure!(
        stretches > 50.0,
        "cc1plus has only {stretches} stretches of unnamed code"
    );
    row(
        "`opannotate -a -t 1`, eight g++ compiles",
        Seconds,
        assembly.wall,
        ("`--format=html`", page.wall),
        AtMost(2.0),
    );
    Ok(())
}
