//! Names, stacks and recording costs for code that ELF symbols do not describe.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::{AtLeast, AtMost};
use super::table::Unit::{Percent, Seconds};
use super::table::row;

struct Program {
    name: &'static str,
    /// What follows operf's own flags.
    ours: &'static str,
    /// What follows perf's, where that differs.
    perfs: Option<&'static str>,
    /// A part of the name of a function that must be in our profile.
    hot: &'static str,
}

const PROGRAMS: [Program; 5] = [
    Program {
        name: "Java",
        ours: "--java java Layers 3000",
        perfs: Some("java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Layers 3000"),
        hot: "Layers.inner",
    },
    Program {
        name: "node",
        ours: "node --perf-basic-prof layers.js 3000",
        perfs: None,
        hot: "inner",
    },
    Program {
        name: "Python with `-X perf`",
        ours: "./python3.13 -X perf script.py",
        perfs: None,
        hot: "churn",
    },
    Program {
        name: "stripped Go",
        ours: "gofmt -l goroot/src/net goroot/src/syscall goroot/src/crypto",
        perfs: None,
        hot: "go/printer",
    },
    Program {
        name: "xz with `--split-unnamed`",
        ours: "xz -c /usr/bin/python3.11",
        perfs: None,
        hot: "liblzma",
    },
];

/// The first functions of a process, a thread, a goroutine, or a stack of Go's scheduler.
const OUTERMOST: &str = "/__libc_start_main|start_thread|_dl_start|\
                         runtime\\.(goexit|mstart|mcall|morestack|systemstack|rt0_go)/";

pub fn runtimes(bench: &Bench) -> Result<()> {
    bench.sh("tools=$(dirname \"$(command -v operf)\")
        [ -n \"$TOOLS\" ] || \"$ROOT/crates/opagent/build-agents\" \"$tools\"
        javac -d . \"$ROOT/tests/workloads/Layers.java\"
        cp \"$ROOT/tests/workloads/layers.js\" .
        ln -sfn \"$(go env GOROOT)\" goroot
        ln -sf \"$(PATH=$ROOT/target/tools/python/bin:$PATH command -v python3.13)\" .")?;
    PROGRAMS
        .iter()
        .try_for_each(|program| measure(bench, program))
}

fn measure(bench: &Bench, program: &Program) -> Result<()> {
    let perfs = program.perfs.unwrap_or(program.ours);
    let [ours, perf] = bench.race([
        &format!("operf -g -e TIMER:1000000 {}", program.ours),
        &format!("perf record -q --call-graph dwarf -e cpu-clock -c 1000000 {perfs}"),
    ])?;
    let folded = bench.sh("opreport --format=folded --split-unnamed | tee folded")?;
    ensure!(
        folded.contains(program.hot),
        "{} is not in the profile of {}",
        program.hot,
        program.name
    );
    // Code without a function of its own is in brackets, with no offset.
    let our_share = |test: &str| {
        let sum = format!("{{ all += $NF }} {test} {{ n += $NF }} END {{ print n / all }}");
        bench.number(&format!("awk '{sum}' folded"))
    };
    let named = our_share(r"!/;\[[^;]*\] [0-9]+$/ || /\+0x[0-9a-f]+\] [0-9]+$/")?;
    let whole = our_share(OUTERMOST)?;

    bench.sh("perf script --no-inline -F period,ip,sym >stacks")?;
    let perfs_share = |test: &str| {
        let sum = format!("{test} {{ n++ }} END {{ print n / NR }}");
        bench.number(&format!("awk -v RS= -F '\\n' '{sum}' stacks"))
    };
    let perf_named = perfs_share(r"$2 && $2 !~ /\[unknown\]/")?;
    let perf_whole = perfs_share(OUTERMOST)?;

    let work = format!("{}: samples with a name", program.name);
    row(&work, Percent, named, ("perf", perf_named), AtLeast(1.0));
    let work = "The same: whole stacks";
    row(work, Percent, whole, ("perf", perf_whole), AtLeast(1.0));
    let work = "The same: recorder CPU";
    row(work, Seconds, ours.cpu, ("perf", perf.cpu), AtMost(0.5));
    Ok(())
}
