//! JIT code, from the compiler that describes it to the report that names it.

mod agent;
mod attach;
mod isolation;
mod java;
mod java_flag;
mod java_harm;
mod openj9;
mod opjitconv;
mod scripts;
mod sources;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use test_support::{Scratch, SymbolReport, is_root, need, repo_path};

const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];

/// The directory of the two agents, which the first test that needs them builds.
static AGENTS: LazyLock<PathBuf> = LazyLock::new(|| {
    let temporary = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let built = Command::new(repo_path("crates/opagent/build-agents"))
        .arg(temporary.join("agents"))
        .env("CARGO_TARGET_DIR", temporary.parent().unwrap())
        .status();
    assert!(built.unwrap().success());
    temporary.join("agents")
});

/// A scratch directory with the agents in `lib/`.
fn with_agents() -> Scratch {
    let scratch = Scratch::default();
    let mut copy = scratch.command("cp");
    assert!(
        copy.arg("-a")
            .arg(&*AGENTS)
            .arg("lib")
            .status()
            .unwrap()
            .success()
    );
    scratch
}

/// The same, with a workload built against libopagent. It finds the library even where `/tmp`,
/// and so the absolute path of the scratch directory, is hidden.
fn with_program(name: &str) -> Scratch {
    let scratch = with_agents();
    scratch.sh(&format!(
        "cc -O1 -Wall -Wextra -Werror -pthread -fno-stack-protector -o {name} \
         -I\"$WORKLOADS/../../crates/opagent/include\" \"$WORKLOADS/{name}.c\" \
         -Llib -Wl,--no-as-needed -lopagent -Wl,-rpath,lib"
    ));
    scratch
}

fn symbols(scratch: &Scratch, flags: &str) -> SymbolReport {
    let ran = scratch.sh(&format!(
        "opreport --session-dir=oprofile_data --symbols {flags}"
    ));
    // A busy machine can draw a warning about missed samples, but none may be about JIT code.
    assert!(!ran.stderr.contains(".jo"), "{ran:?}");
    SymbolReport::parse(&ran.stdout)
}

/// Asserts the usual shares of rows that hold `pattern`, with a function's name for its `{}`.
/// A real compiler makes several versions of a function, which are added up.
#[track_caller]
fn assert_shares_of_versions(report: &SymbolReport, pattern: &str) {
    let samples = SHARES.map(|(name, _)| {
        let text = pattern.replace("{}", name);
        let rows = report.0.iter().filter(|(_, row)| row.contains(&text));
        (rows.map(|(count, _)| count).sum(), name.to_owned())
    });
    let sum: u64 = samples.iter().map(|(count, _)| count).sum();
    assert!(sum > 200, "{pattern} has few samples in {report:#?}");
    SymbolReport(samples.into()).assert_shares(&SHARES, 5.0);
}

/// The number of the line of a workload that holds `text`.
fn line_number(workload: &str, text: &str) -> usize {
    let source = std::fs::read_to_string(repo_path("tests/workloads").join(workload)).unwrap();
    let index = source.lines().position(|line| line.contains(text)).unwrap();
    index + 1
}

/// The samples at `position` in the detail lines of `opreport --details --debug-info`.
fn samples_at(details: &str, position: &str) -> u64 {
    let lines = details.lines().filter(|line| line.starts_with("  "));
    let here = lines.filter(|line| line.trim_end().ends_with(position));
    here.map(|line| {
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    })
    .sum()
}

/// Asserts the usual shares of the `FILE:LINE` that `position` gives for each function.
#[track_caller]
fn assert_shares_of_lines(scratch: &Scratch, position: impl Fn(&str) -> String) {
    let details = scratch
        .sh("opreport --details --debug-info 'lib-image:*.jo'")
        .stdout;
    let rows = SHARES.map(|(name, _)| (samples_at(&details, &position(name)), name.to_owned()));
    assert_shares_of_versions(&SymbolReport(rows.into()), "{}");
}

fn need_namespaces() -> bool {
    let probe = "unshare --mount --pid --fork --mount-proc setpriv --reuid=65534 true";
    let works = is_root() && Scratch::default().try_sh(probe).status == Some(0);
    need("root, unshare and setpriv", works)
}
