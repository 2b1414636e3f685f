//! What reports cost.

use anyhow::{Result, ensure};

use super::harness::{Bench, total};
use super::table::Goal::AtMost;
use super::table::Unit::{Bytes, Seconds};
use super::table::row;

const PYTHON: &str = "python3.11-dbg script.py";
const OPREPORT: &str = "opreport --session-dir=imported";
const PERF_REPORT: &str = "perf report --stdio -n --sort dso,sym";

/// Records `command` with perf, and imports that, so that both tools report the same samples.
pub fn record_for_both(bench: &Bench, command: &str) -> Result<f64> {
    // The file needs build-ids, or else the kernel's names are not trusted.
    bench.sh(&format!(
        "perf record -q -N -e cpu-clock -c 100000 {command} >/dev/null"
    ))?;
    bench.sh("rm -rf imported; mkdir imported; opimport --session-dir=imported perf.data")?;
    bench.number("perf script -G -F period | grep -c .")
}

fn ensure_total(bench: &Bench, samples: f64) -> Result<()> {
    let ours = total(&bench.sh("cat out.0")?);
    ensure!(
        (ours - samples).abs() <= samples / 1000.0,
        "{ours} of {samples} samples are reported"
    );
    Ok(())
}

pub fn beside_perf_report(bench: &Bench) -> Result<()> {
    for (ours, chains) in [("-l", ""), ("-c", "-g")] {
        let samples = record_for_both(bench, &format!("{chains} {PYTHON}"))?;
        let [cost, perf] = bench.race_times(3, [&format!("{OPREPORT} {ours}"), PERF_REPORT])?;
        ensure_total(bench, samples)?;
        row(
            &format!("`opreport {ours}`, python3.11-dbg"),
            Seconds,
            cost.wall,
            ("`perf report`", perf.wall),
            AtMost(0.2),
        );
    }
    Ok(())
}

pub fn python_lines(bench: &Bench) -> Result<()> {
    record_for_both(bench, PYTHON)?;
    let [ours, perf] = bench.race_times(3, [&format!("{OPREPORT} -dg"), PERF_REPORT])?;
    ensure!(
        bench.number("grep -c ' ceval.c:[1-9]' out.0")? > 20.0,
        "the lines are missing"
    );
    row(
        "`opreport -dg`, python3.11-dbg",
        Seconds,
        ours.wall,
        ("`perf report`, no lines", perf.wall),
        AtMost(0.75),
    );
    Ok(())
}

pub fn libjvm(bench: &Bench) -> Result<()> {
    const ONLY: &str = "lib-image:*/libjvm.so";
    record_for_both(bench, "java -Xcomp -version")?;
    let library = bench.sh("perf script -F ip,dso | grep -m 1 -o '/.*/libjvm.so'")?;
    bench.sh(&format!(
        "{OPREPORT} -d '{ONLY}' | awk '/^  / {{ print \"0x\" $1 }}' >addresses"
    ))?;
    let symbolizer = format!(
        "llvm-symbolizer --no-inlines --obj={} <addresses",
        library.trim()
    );
    let [ours, llvm] = bench.race([&format!("{OPREPORT} -dg '{ONLY}'"), &symbolizer])?;
    let lines = (
        bench.number("grep -c '^  .*:[1-9]' out.0")?,
        bench.number("grep -c ':[1-9].*:' out.1")?,
    );
    ensure!(
        lines.1 > 1000.0 && lines.0 >= lines.1 * 0.99,
        "addresses with lines: {lines:?}"
    );
    row(
        "`opreport -dg`, libjvm",
        Seconds,
        ours.wall,
        ("llvm-symbolizer", llvm.wall),
        AtMost(0.2),
    );
    row(
        "The same: memory",
        Bytes,
        ours.memory,
        ("llvm-symbolizer", llvm.memory),
        AtMost(0.25),
    );

    let hottest = bench.sh(&format!(
        "{OPREPORT} -l -n -D none '{ONLY}' | awk 'NR == 1 {{ print $NF }}'"
    ))?;
    let hottest = hottest.trim();
    let [ours, perf] = bench.race([
        &format!("opannotate --session-dir=imported -a -i {hottest} '{ONLY}'"),
        &format!("perf annotate --stdio --no-source --no-demangle -s {hottest}"),
    ])?;
    for output in ["out.0", "out.1"] {
        ensure!(bench.number(&format!("grep -c ' mov\\|\tmov' {output}"))? > 0.0);
    }
    row(
        "`opannotate -a`, one function of libjvm",
        Seconds,
        ours.wall,
        ("`perf annotate`", perf.wall),
        AtMost(1.0),
    );
    Ok(())
}

pub fn many_stacks(bench: &Bench) -> Result<()> {
    bench.sh("synthetic session million 1000000 2000; synthetic session tenth 100000 200")?;
    let [million, tenth] = bench.race_times(
        3,
        [
            "opreport -l --session-dir=million",
            "opreport -l --session-dir=tenth",
        ],
    )?;
    ensure_total(bench, 1e6)?;
    row(
        "`opreport -l`, 1 million stacks over 2,000 images",
        Seconds,
        million.cpu,
        ("a tenth of it", tenth.cpu),
        AtMost(12.0),
    );
    Ok(())
}
