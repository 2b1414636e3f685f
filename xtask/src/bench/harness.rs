//! Running commands in turn, and printing what they cost.

use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const LEAN_PERF: &str = "perf record -q -B -N --no-bpf-event -e cpu-clock";

/// The time and memory that a command used itself, without its children.
#[derive(Clone, Copy, Debug)]
pub struct ResourceUse {
    pub wall: f64,
    pub cpu: f64,
    pub memory: f64,
    /// The number that the command printed, or 0 if it printed none.
    pub printed: f64,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    Bytes,
    Percent,
    PerSecond,
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value.abs() < 1e-4 => format!("{:.0} ns", value * 1e9),
            Self::Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Self::Seconds => format!("{value:.2} s"),
            Self::Bytes if value < 1e6 => format!("{:.1} kB", value / 1e3),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Percent => format!("{:.2}%", value * 100.0),
            Self::PerSecond => format!("{:.1} million/s", value / 1e6),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

/// Prints one row: our figure, and its ratio to `base`, which is that of `name`.
pub fn row(work: &str, unit: Unit, ours: f64, (name, base): (&str, f64), target: Goal) {
    let ratio = ours / base;
    let (target, met) = match target {
        Goal::AtMost(limit) => (format!("≤ {limit}"), ours <= limit * base),
        Goal::AtLeast(limit) => (format!("≥ {limit}"), ours >= limit * base),
    };
    let (ours, base, missed) = (
        unit.show(ours),
        unit.show(base),
        if met { "" } else { ", **missed**" },
    );
    let digits = if ratio < 0.01 { 4 } else { 2 };
    println!("| {work} | {ours} | {name}: {base} | {ratio:.digits$} | {target}{missed} |");
}

pub struct Bench {
    dir: tempfile::TempDir,
    rounds: usize,
}

impl Bench {
    pub fn new(rounds: usize) -> Result<Self> {
        let bench = Self {
            dir: tempfile::tempdir()?,
            rounds,
        };
        bench.sh(
            "(cd \"$ROOT\"; cargo build -q --release -p oprofile-rs -p synthetic)
            cp \"$ROOT\"/xtask/bench/{compile.cc,script.py} .
            cc -O2 -o measure \"$ROOT/xtask/bench/measure.c\"
            cc -O2 -fno-omit-frame-pointer -o work \"$ROOT/xtask/bench/work.c\"
            cc -O2 -pthread -o spin \"$ROOT/tests/workloads/spin.c\"
            echo 'for ((i = 0; i < $1; i++)); do /bin/true; done' >processes",
        )?;
        Ok(bench)
    }

    /// Runs a bash script in the scratch directory, and returns its stdout.
    pub fn sh(&self, script: &str) -> Result<String> {
        let script =
            format!("PATH=\"${{CARGO_TARGET_DIR:-$ROOT/target}}/release:$PATH\"; {script}");
        let mut bash = Command::new("bash");
        bash.args(["-e", "-c", &script])
            .current_dir(self.dir.path())
            .env("ROOT", crate::root());
        // perf keeps a cache of binaries there.
        let output = bash
            .env("PERF_BUILDID_DIR", self.dir.path().join("cache"))
            .output()?;
        ensure!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn number(&self, script: &str) -> Result<f64> {
        self.sh(script)?
            .trim()
            .parse()
            .with_context(|| format!("no number from {script}"))
    }

    /// The median costs of `commands`, run in turn. The last stdout of the `i`th is in `out.i`.
    pub fn race<const N: usize>(&self, commands: [&str; N]) -> Result<[ResourceUse; N]> {
        self.race_times(1, commands)
    }

    /// [`race`](Self::race) with more rounds, for commands that are quick or noisy.
    pub fn race_times<const N: usize>(
        &self,
        times: usize,
        commands: [&str; N],
    ) -> Result<[ResourceUse; N]> {
        let mut runs: [Vec<Vec<f64>>; N] = [const { Vec::new() }; N];
        for _ in 0..self.rounds * times {
            for (i, command) in commands.iter().enumerate() {
                let script =
                    format!("./measure cost {command} >out.{i}; cat cost; head -n 1 out.{i}");
                let words = self.sh(&script)?;
                let numbers = words
                    .split_whitespace()
                    .map(|word| word.parse().unwrap_or(0.0));
                runs[i].push(numbers.chain([0.0]).collect());
            }
        }
        Ok(runs.map(|mut runs| {
            let [wall, cpu, memory, printed] = [0, 1, 2, 3].map(|figure| {
                runs.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
                runs[runs.len() / 2][figure]
            });
            ResourceUse {
                wall,
                cpu,
                memory,
                printed,
            }
        }))
    }

    /// The samples of the session in `dir`, after checking that `function` is among the hottest.
    pub fn verified_samples(&self, dir: &str, function: &str) -> Result<f64> {
        let report = self.sh(&format!("opreport -l -n --session-dir={dir}"))?;
        let is_hot = report.lines().take(50).any(|line| line.contains(function));
        ensure!(is_hot, "{function} is not hot in {dir}:\n{report}");
        Ok(total(&report))
    }
}

/// The sum of the numbers that lines start with.
pub fn total(report: &str) -> f64 {
    report
        .lines()
        .filter_map(|line| line.split(' ').next()?.parse::<f64>().ok())
        .sum()
}
