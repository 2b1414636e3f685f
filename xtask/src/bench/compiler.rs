//! What programs gain when clang builds them with a profile.

use anyhow::{Result, ensure};

use super::harness::Bench;
use super::table::Goal::{self, AtMost, Unset};
use super::table::Unit::Seconds;
use super::table::row;

const CLANG: &str = "clang-19 -O2 -gline-tables-only -fdebug-info-for-profiling";
const WITH_PROFILE: &str = "-fprofile-sample-use=profile -mllvm -sample-profile-use-profi";

/// Two crates carry the programs' sources, and cargo checks what it fetches.
const MANIFEST: &str = r#"
[package]
name = "programs"
edition = "2024"
[lib]
path = "unused.rs"
[dependencies]
libsqlite3-sys = { version = "=0.41.0", default-features = false }
lua-src = "=551.1.1"
"#;

struct Program {
    name: &'static str,
    /// The ending of its scripts' names.
    language: &'static str,
    sources: &'static str,
    /// The scripts to measure, each with its description.
    scripts: &'static [(&'static str, &'static str)],
    target: Goal,
}

const PROGRAMS: [Program; 2] = [
    Program {
        name: "SQLite 3.55",
        language: "sql",
        sources: "libsqlite3-sys/sqlite3/sqlite3.c",
        scripts: &[
            ("transfers", "many small statements"),
            ("reports", "few large statements"),
        ],
        target: AtMost(0.92),
    },
    Program {
        name: "Lua 5.4",
        language: "lua",
        sources: "lua-src/lua-5.4.9/*.c",
        scripts: &[("routes", "shortest paths")],
        target: Unset,
    },
];

pub fn gains(bench: &Bench) -> Result<()> {
    bench.sh(&format!(
        "cp \"$ROOT\"/xtask/bench/pgo/* .; echo '{MANIFEST}' >Cargo.toml; cargo vendor -q"
    ))?;
    PROGRAMS
        .iter()
        .try_for_each(|program| measure(bench, program))
}

fn measure(bench: &Bench, program: &Program) -> Result<()> {
    let Program {
        name,
        language,
        sources,
        ..
    } = program;
    let build = format!("{CLANG} run_{language}.c vendor/{sources} -lm");
    bench.sh(&format!(
        "{build} -o plain
        operf --events=TIMER:50000 sh -c 'for run in 1 2 3; do ./plain <train.{language}; done'
        opreport --format=llvm-profile -o profile ./plain
        {build} {WITH_PROFILE} -o guided"
    ))?;
    for (script, description) in program.scripts {
        let [guided, plain] = ["guided", "plain"].map(|it| format!("./{it} <{script}.{language}"));
        let [guided, plain] = bench.race_times(3, [&guided, &plain])?;
        let results = bench.read("out.0")?;
        ensure!(
            !results.is_empty() && results == bench.read("out.1")?,
            "the two builds of {name} give different results"
        );
        let work = format!("{name} with a profile, {description}: CPU time");
        row(
            &work,
            Seconds,
            guided.cpu,
            ("without", plain.cpu),
            program.target,
        );
    }
    Ok(())
}
