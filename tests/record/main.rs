//! operf and ocount, on real programs.

mod cgroups;
mod counting;
mod failures;
mod files;
mod hardship;
mod lifecycle;
mod live;
mod pacing;
mod repeats;
mod rotation;
mod shares;
mod sharing;
mod stacks;
mod summary;
mod targets;
mod timeline;
mod unsampled;
mod wait_causes;
mod wall_clock;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use profile::Profile;
use test_support::{
    Ran, Running, Scratch, SymbolReport, bin_dir, is_root, need_perf_events, wait_until,
};

const SPIN_SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];
const NOBODY: u32 = 65534;

/// A scratch directory that holds the workload `name`, built with `flags`.
fn with(name: &str, flags: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "cc -O2 -pthread {flags} -o {name} \"$WORKLOADS/{name}.c\" -ldl"
    ));
    scratch
}

fn symbols(scratch: &Scratch, specification: &str) -> SymbolReport {
    SymbolReport::parse(
        &scratch
            .sh(&format!("opreport --symbols {specification}"))
            .stdout,
    )
}

fn current(scratch: &Scratch) -> Profile {
    let location = sampledb::SessionStore::directory(scratch.path("oprofile_data"));
    location.open("current".as_ref()).unwrap().profile
}

/// Starts `command`, an operf with its stderr in the file `log`, and waits until it samples.
fn start_operf(scratch: &Scratch, command: &str) -> Running {
    scratch.write("log", "");
    let mut operf = scratch.start(&format!("{command} 2>log"));
    wait_until("operf has started", || {
        let ended = operf.0.try_wait().unwrap();
        let started = scratch.read("log").contains("operf: Profiler started\n");
        assert!(started || ended.is_none(), "{}", scratch.read("log"));
        started
    });
    operf
}

fn signal(scratch: &Scratch, name: &str, process: &Running) {
    scratch.sh(&format!("kill -{name} {}", process.0.id()));
}

fn status_of(process: &mut Running) -> Option<i32> {
    wait_until("the process has ended", || {
        process.0.try_wait().unwrap().is_some()
    });
    process.0.wait().unwrap().code()
}

/// Runs a script as an ordinary user, with copies of the tools that such a user can reach.
fn as_user(scratch: &Scratch, script: &str) -> Ran {
    let mut bash = scratch.command("bash");
    if is_root() {
        // A file that this process wrote could still be open in another test's child, and so busy.
        scratch.sh("cp $(type -p operf opreport ocount) .");
        std::fs::set_permissions(scratch.dir(), PermissionsExt::from_mode(0o777)).unwrap();
        bash.uid(NOBODY)
            .gid(NOBODY)
            .env("PATH", format!("{}:/usr/bin:/bin", scratch.dir().display()));
    }
    bash.args(["-eo", "pipefail", "-c", script])
        .output()
        .unwrap()
        .into()
}

/// A script that runs `command` with a limit on descriptors that not even root may raise.
fn with_descriptors(limit: usize, command: &str) -> String {
    let unprivileged = if is_root() {
        "setpriv --bounding-set -sys_resource"
    } else {
        ""
    };
    format!("(ulimit -n {limit}; {unprivileged} {command})")
}

fn paranoia() -> i32 {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .unwrap()
        .trim()
        .parse()
        .unwrap()
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, share: f64) {
    assert!(
        (actual - expected).abs() <= expected * share,
        "{actual} is not near {expected}"
    );
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
