//! `cargo xtask truth`: judges the profiles of many seeds, one after another.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use truth::{Case, Judge, KINDS, Mode, Target, User, WAYS};

use crate::process::{RunCommand, cargo};

#[derive(clap::Args)]
pub struct Flags {
    /// Seeds, and ranges such as 40000..40048 [default: the first of each kind]
    #[arg(value_parser = parse_seeds, value_delimiter = ',')]
    seeds: Vec<Range<u64>>,
    /// Without seeds, how many programs of each kind are recorded in each way
    #[arg(long, default_value_t = 1, conflicts_with = "seeds")]
    programs: u64,
    /// Only these kinds of program
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(KINDS.iter().map(|kind| kind.name)))]
    kind: Vec<String>,
    /// Only these modes
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(Mode::NAMES))]
    mode: Vec<String>,
    /// Only these targets
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(Target::NAMES))]
    target: Vec<String>,
    /// Only these users
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(User::NAMES))]
    user: Vec<String>,
    /// The directory of operf and opreport [default: a release build of this checkout]
    #[arg(long)]
    tools: Option<PathBuf>,
    /// Keep each seed's script, clocks, log and sessions
    #[arg(long)]
    keep: bool,
    /// Print every row of every seed
    #[arg(long, short)]
    verbose: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>> {
    Ok(match text.split_once("..") {
        Some((first, end)) => first.parse()?..end.parse()?,
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1))?,
    })
}

impl Flags {
    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases: Vec<Case> = if self.seeds.is_empty() {
            Case::first_of_each_kind(self.programs.saturating_mul(WAYS)).collect()
        } else {
            let case = |seed| {
                Case::from_seed(seed).with_context(|| format!("no kind has the seed {seed}"))
            };
            self.seeds
                .iter()
                .cloned()
                .flatten()
                .map(case)
                .collect::<Result<_>>()?
        };
        let admits =
            |names: &[String], name| names.is_empty() || names.iter().any(|one| one == name);
        cases.retain(
            |Case {
                 kind, recording, ..
             }| {
                admits(&self.kind, kind.name)
                    && admits(&self.mode, recording.mode.name())
                    && admits(&self.target, recording.target.name())
                    && admits(&self.user, recording.user.name())
            },
        );
        Ok(cases)
    }

    fn tools(&self) -> Result<PathBuf> {
        if let Some(tools) = &self.tools {
            return Ok(tools.clone());
        }
        let target = crate::root().join("target");
        cargo("build")
            .args(["--release", "--bin=operf", "--bin=opreport", "--target-dir"])
            .arg(&target)
            .run()?;
        Ok(target.join("release"))
    }
}

pub fn run(flags: &Flags) -> Result<()> {
    let cases = flags.cases()?;
    let judge = Judge::new(&flags.tools()?, flags.keep)?;
    if flags.keep {
        println!("The files are in {}", judge.directory().display());
    }
    let (mut passed, mut failed) = (0, Vec::new());
    for case in &cases {
        if let Some(what) = judge.lacks(case) {
            println!("SKIPPED {case}: needs {what}");
            continue;
        }
        let (is_right, details) = match judge.judge(case) {
            Ok(verdict) if flags.verbose => (verdict.is_right(), format!("{verdict:#}")),
            Ok(verdict) if verdict.is_right() => (true, String::new()),
            Ok(verdict) => (false, verdict.to_string()),
            Err(error) => (false, format!("{error:#}\n")),
        };
        let (word, operf) = (
            if is_right { "ok" } else { "FAILED" },
            case.recording.flags(),
        );
        print!("{word:7} {case} [{}]\n{details}", operf.join(" "));
        match is_right {
            true => passed += 1,
            false => failed.push(case.seed.to_string()),
        }
    }
    let skipped = cases.len() - passed - failed.len();
    println!(
        "{passed} passed, {} failed, {skipped} skipped",
        failed.len()
    );
    ensure!(
        failed.is_empty(),
        "these seeds failed: {}",
        failed.join(",")
    );
    ensure!(passed > 0, "no seed was judged");
    Ok(())
}
