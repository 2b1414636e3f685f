//! Which running processes meet the probes, and that none is left in the kernel.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use rustix::process::{Pid, Signal, kill_process};

use super::functions::{FAMILY, built};
use super::*;

/// A running `family`.
struct Family(Running);

impl Family {
    fn start(scratch: &Scratch, script: &str) -> Self {
        let mut command = scratch.command("bash");
        command
            .args(["-ec", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut family = Self(Running(command.spawn().unwrap()));
        assert_eq!(family.ask("look"), "clean");
        family
    }

    fn pid(&self) -> u32 {
        self.0.0.id()
    }

    fn ask(&mut self, command: &str) -> String {
        let child = &mut self.0.0;
        writeln!(child.stdin.as_mut().unwrap(), "{command}").unwrap();
        let answer = BufReader::new(child.stdout.as_mut().unwrap())
            .lines()
            .next();
        answer.unwrap().unwrap()
    }
}

/// Returns once operf counts calls.
fn start_operf(scratch: &Scratch, flags: &str) -> Running {
    scratch.write("log", "");
    let operf = scratch.start(&format!("operf {flags} 2>log >&2"));
    wait_until("operf's start", || {
        scratch.read("log").contains("Profiler started")
    });
    operf
}

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid.cast_signed()).unwrap(), signal).unwrap();
}

fn finish(mut operf: Running) {
    signal(operf.0.id(), Signal::INT);
    operf.0.wait().unwrap();
}

#[test]
fn a_running_process_is_traced_in_its_own_mounts_and_its_twin_is_not() {
    let Some(scratch) = built(&format!("{FAMILY}; mkdir box")) else {
        return;
    };
    let contained =
        "exec unshare --mount sh -ec 'mount -t tmpfs none box; cp family box; exec box/family'";
    let mut traced = Family::start(&scratch, contained);
    let mut twin = Family::start(&scratch, &format!("exec /proc/{}/exe", traced.pid()));
    let operf = start_operf(
        &scratch,
        &format!("--trace=family:work --pid={}", traced.pid()),
    );
    assert_eq!([traced.ask("look"), twin.ask("look")], ["probed", "clean"]);
    assert_eq!([traced.ask("breed"), twin.ask("call")], ["done", "done"]);
    finish(operf);
    assert_eq!(traced.ask("look"), "clean");
    assert_eq!(calls_by(&scratch, &[LabelKey::Call]), rows([("work", 300)]));
}

/// A cgroup below this process's own.
struct Group(PathBuf);

impl Drop for Group {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

#[test]
fn under_a_cgroup_only_its_members_have_probes() {
    let Some(scratch) = built(FAMILY) else { return };
    let made = scratch.try_sh(
        "top=$(findmnt -nfo TARGET -t cgroup -O perf_event) && line=:perf_event: ||
             { top=$(findmnt -nfo TARGET -t cgroup2); line=^0::; }
         group=$top$(grep $line /proc/self/cgroup | cut -d: -f3)/${PWD##*/}
         mkdir $group; echo -n $group",
    );
    if !need("the right to make cgroups", made.status == Some(0)) {
        return;
    }
    let group = Group(made.stdout.into());
    let join =
        |family: &Family| std::fs::write(group.0.join("cgroup.procs"), family.pid().to_string());
    let [mut member, mut latecomer, mut stranger] =
        [(); 3].map(|()| Family::start(&scratch, "exec ./family"));
    join(&member).unwrap();
    let operf = start_operf(
        &scratch,
        &format!("--trace=work --cgroup={}", group.0.display()),
    );
    let looks = [&mut member, &mut latecomer, &mut stranger].map(|family| family.ask("look"));
    assert_eq!(looks, ["probed", "clean", "clean"]);
    member.ask("breed");
    stranger.ask("call");
    join(&latecomer).unwrap();
    // Nothing tells when the events have been started, so the latecomer calls until one counts.
    let counted = || calls_by(&scratch, &[LabelKey::Pid]);
    wait_until("the latecomer's calls", || {
        latecomer.ask("call");
        counted().contains_key(&latecomer.pid().to_string())
    });
    finish(operf);
    let mut of_members = counted();
    of_members.remove(&latecomer.pid().to_string());
    assert_eq!(of_members.values().sum::<u64>(), 300);
    assert!(scratch.read("log").contains("joined the cgroup"));
    assert_eq!(stranger.ask("look"), "clean");
}

/// The first tracepoint of each group whose byte the process `pid` has locked.
fn planted_by(pid: u32) -> Vec<String> {
    let locks = std::fs::read_to_string("/proc/locks").unwrap();
    let own = locks
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()));
    let own = own.filter(|fields| fields[1] == "POSIX" && fields[4] == pid.to_string());
    own.map(|fields| format!("oprofile_{}:t0", fields[6]))
        .collect()
}

fn is_in_kernel(tracepoint: &String) -> bool {
    let tracefs = host::Tracefs::open().unwrap();
    tracefs.tracepoints().unwrap().contains(tracepoint)
}

#[test]
fn probes_are_removed_however_operf_ends() {
    let Some(scratch) = built(FAMILY) else { return };
    let mut traced = Family::start(&scratch, "exec ./family");
    let flags = format!("--trace=work --pid={}", traced.pid());
    let start = || {
        let operf = start_operf(&scratch, &flags);
        let planted = planted_by(operf.0.id()).into_iter().find(is_in_kernel);
        (operf, planted.unwrap())
    };

    let (operf, tracepoint) = start();
    finish(operf);
    assert!(!is_in_kernel(&tracepoint));

    let (operf, tracepoint) = start();
    drop(operf);
    wait_until("the watcher's work", || !is_in_kernel(&tracepoint));
    assert_eq!(traced.ask("look"), "clean");

    let (operf, tracepoint) = start();
    let watcher = scratch.sh(&format!("pgrep -P {} -x probe-watcher", operf.0.id()));
    signal(watcher.stdout.trim().parse().unwrap(), Signal::KILL);
    drop(operf);
    scratch.sh("operf --trace=work ./family");
    assert!(!is_in_kernel(&tracepoint));
}
