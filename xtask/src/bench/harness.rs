//! Running commands in turn, and measuring what they cost.

use std::path::{Path, PathBuf};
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

#[derive(clap::Args)]
pub struct Options {
    /// How many times each command runs; the median counts
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Measure the tools and `synthetic` in DIR, instead of making a release build
    #[arg(long, value_name = "DIR")]
    tools: Option<PathBuf>,
}

/// Each group of rows has its own, so that none meets the files of another.
pub struct Bench {
    dir: tempfile::TempDir,
    rounds: usize,
    /// The directory of the tools, unless they are built here.
    tools: Option<PathBuf>,
}

/// The absolute path of `dir`, which must hold the `programs`.
fn directory_of(dir: Option<&Path>, programs: &[&str]) -> Result<Option<PathBuf>> {
    let Some(dir) = dir else { return Ok(None) };
    for program in programs {
        ensure!(
            dir.join(program).is_file(),
            "there is no {program} in {}; name a build's directory, such as target/release",
            dir.display()
        );
    }
    Ok(Some(std::path::absolute(dir)?))
}

impl Bench {
    pub fn new(flags: &Options) -> Result<Self> {
        let bench = Self {
            dir: tempfile::tempdir()?,
            rounds: flags.rounds.max(1),
            tools: directory_of(flags.tools.as_deref(), &["operf", "opreport", "synthetic"])?,
        };
        if bench.tools.is_none() {
            bench.sh("cd \"$ROOT\"; cargo build -q --release -p oprofile-rs -p synthetic")?;
        }
        bench.sh("cp \"$ROOT\"/xtask/bench/{compile.cc,script.py} .
            cc -O2 -o measure \"$ROOT/xtask/bench/measure.c\"
            cc -O2 -fno-omit-frame-pointer -o work \"$ROOT/xtask/bench/work.c\"
            cc -O2 -o rally \"$ROOT/xtask/bench/rally.c\"
            cc -O2 -pthread -o spin \"$ROOT/tests/workloads/spin.c\"
            echo 'for ((i = 0; i < $1; i++)); do /bin/true; done' >processes")?;
        Ok(bench)
    }

    /// Runs a bash script in the scratch directory, and returns its stdout.
    pub fn sh(&self, script: &str) -> Result<String> {
        let script = format!(
            "PATH=\"${{TOOLS:-${{CARGO_TARGET_DIR:-$ROOT/target}}/release}}:$PATH\"; {script}"
        );
        let mut bash = Command::new("bash");
        bash.args(["-e", "-c", &script])
            .current_dir(self.dir.path())
            .env("ROOT", crate::root())
            .env("TOOLS", self.tools.clone().unwrap_or_default());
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

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        std::fs::read(self.dir.path().join(path)).with_context(|| format!("cannot read {path}"))
    }

    /// The CPU time and the memory of the last command that ran under `./measure cost`.
    pub fn last_cost(&self) -> Result<(f64, f64)> {
        let field = |number| self.number(&format!("cut -d ' ' -f {number} cost"));
        Ok((field(2)?, field(3)?))
    }

    /// The bytes that the session in `dir` takes on disk, with its sample tree.
    pub fn disk(&self, dir: &str) -> Result<f64> {
        self.number(&format!("du -s -B1 {dir}/samples/current | cut -f1"))
    }

    /// The samples and records that all recordings into `dir` have lost.
    pub fn lost(&self, dir: &str) -> Result<f64> {
        let sum = "/lost/ { n += $NF } END { print n }";
        self.number(&format!("awk '{sum}' {dir}/samples/operf.log"))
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
