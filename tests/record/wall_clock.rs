//! `operf --wall-clock`, against what threads' own clocks say.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use profile::State;
use test_support::need;

use super::timeline::{of_thread, only, told};
use super::*;

/// The milliseconds of `profile` with `function` on the stack.
pub fn inside(profile: &Profile, function: &str) -> f64 {
    let is_it = |frame: profile::Frame| {
        let found = profile.image(frame.image).functions.at(frame.offset);
        found.is_some_and(|found| found.name == function)
    };
    let samples = profile.samples();
    let samples = samples.filter(|sample| profile.stacks.frames(sample.stack).any(is_it));
    samples.map(|sample| sample.count).sum::<u64>() as f64
}

pub fn in_state(profile: &Profile, state: State) -> Profile {
    only(profile, |labels| labels.state() == Some(state))
}

fn need_switch_samples() -> bool {
    need_perf_events()
        && need(
            "the right to sample the kernel",
            is_root() || paranoia() < 2,
        )
}

#[test]
fn computing_napping_and_waiting_for_a_lock_get_their_true_shares() {
    if !need_switch_samples() {
        return;
    }
    let scratch = with("waits", "-fomit-frame-pointer");
    let ran = scratch.sh("operf --wall-clock ./waits mixed");
    assert!(!ran.stderr.to_lowercase().contains("warning"), "{ran:?}");
    let (worker, told) = (of_thread(&current(&scratch), "worker"), told(&ran));
    assert_near(worker.total() as f64, told["life"], 0.02);
    for function in ["compute", "nap", "wait_for_lock"] {
        let points = 100.0 * (inside(&worker, function) - told[function]) / told["life"];
        assert!(
            points.abs() <= 3.0,
            "{function} is off by {points}: {told:?}"
        );
    }
    assert_near(
        inside(&in_state(&worker, State::Running), "compute"),
        300.0,
        0.15,
    );
    assert!(inside(&worker, "worker") > 0.95 * told["life"]);
    assert!(symbols(&scratch, "").total() as f64 > 1.9 * told["life"]);
}

#[test]
fn a_thread_on_a_crowded_cpu_is_ready_for_as_long_as_the_kernel_says() {
    let keeps_statistics = std::path::Path::new("/proc/thread-self/schedstat").exists();
    if !need_perf_events() || !need("schedstat", keeps_statistics) {
        return;
    }
    let scratch = with("waits", "");
    let ran = scratch.sh("operf --wall-clock ./waits crowded");
    let ready = in_state(&of_thread(&current(&scratch), "napper"), State::Ready);
    assert_near(ready.total() as f64, told(&ran)["ready"], 0.1);
}

#[test]
fn a_flood_of_switches_loses_nothing_and_its_waits_have_stacks() {
    if !need_switch_samples() {
        return;
    }
    let scratch = with("waits", "");
    scratch.sh("operf --wall-clock nice ./waits rally");
    let profile = current(&scratch);
    assert_eq!(profile.books.lost_by_kernel, 0);
    let waiting = only(&profile, |labels| labels.state() != Some(State::Running));
    assert!(profile.total() > 1300);
    assert!(inside(&waiting, "[wait, no stack]") < 0.2 * waiting.total() as f64);
    assert!(inside(&waiting, "await_byte") > 0.0);
}

#[test]
fn a_thread_that_is_blocked_from_before_the_attach_until_after_it_counts() {
    if !need_perf_events() || !need("the right to read other processes", is_root()) {
        return;
    }
    // Its frame pointer is not to be had from /proc, and unwinding needs it only in the second.
    for flags in ["-fomit-frame-pointer", "-O0"] {
        attach_to_a_blocked_thread(&with("waits", flags));
    }
}

fn attach_to_a_blocked_thread(scratch: &Scratch) {
    let mut command = scratch.command("./waits");
    let command = command.arg("stuck").stdin(Stdio::piped());
    let mut target = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(target.0.stdout.take().unwrap())
        .lines()
        .next();
    scratch.sh(&format!(
        "operf --wall-clock --duration=1 --pid {}",
        target.0.id()
    ));
    let profile = current(scratch);
    let [reader, main] = ["reader", "waits"].map(|name| of_thread(&profile, name));
    assert!(reader.total() >= 990);
    assert_near(main.total() as f64, reader.total() as f64, 0.02);
    let blocked = in_state(&reader, State::Blocked);
    assert_near(inside(&blocked, "reader"), reader.total() as f64, 0.05);
    assert!(
        target.0.try_wait().unwrap().is_none(),
        "its read was interrupted"
    );
}

#[test]
fn a_child_from_before_the_attach_has_time_only_with_the_flag_for_children() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("waits", "");
    let mut command = scratch.command("sh");
    let command = command
        .args(["-c", "./waits stuck; :"])
        .stdin(Stdio::piped());
    let mut shell = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    BufReader::new(shell.0.stdout.take().unwrap())
        .lines()
        .next();
    for (flag, is_profiled) in [("", false), ("--children", true)] {
        let pid = shell.0.id();
        scratch.sh(&format!(
            "operf --wall-clock --duration=1 --pid {pid} {flag}"
        ));
        let profile = current(&scratch);
        assert!(of_thread(&profile, "sh").total() >= 990);
        assert_eq!(of_thread(&profile, "reader").total() > 0, is_profiled);
    }
}

#[test]
fn an_ordinary_user_gets_the_times_the_long_waits_and_a_notice() {
    if !need_perf_events() || !need("perf_event_paranoid 2", paranoia() == 2) {
        return;
    }
    let scratch = with("waits", "-fomit-frame-pointer");
    let ran = as_user(&scratch, "operf --wall-clock ./waits mixed");
    assert_has(&ran.stderr, "Switches cannot be sampled");
    let (worker, told) = (of_thread(&current(&scratch), "worker"), told(&ran));
    assert_near(worker.total() as f64, told["life"], 0.02);
    assert_near(
        inside(&worker, "wait_for_lock"),
        told["wait_for_lock"],
        0.25,
    );
    assert_near(
        inside(&in_state(&worker, State::Running), "compute"),
        300.0,
        0.15,
    );
}

#[test]
fn reports_say_when_an_ordinary_users_threads_were_too_short_to_divide_their_waits() {
    if !need_perf_events() || !need("perf_event_paranoid 2", paranoia() == 2) {
        return;
    }
    let scratch = with("waits", "");
    for (command, is_told) in [("./waits requests", true), ("sleep 0.3", false)] {
        let ran = as_user(&scratch, &format!("operf --wall-clock {command}"));
        assert_eq!(
            current(&scratch).runs[0].ready_counts_as_blocked,
            is_told,
            "{ran:?}"
        );
    }
}

#[test]
fn the_whole_system_has_every_thread_of_a_command() {
    // In a pid namespace of its own, it reads no process but those of this test.
    let scratch = with("waits", "");
    let unshare = "unshare --pid --fork --mount-proc";
    let can_unshare = scratch.try_sh(&format!("{unshare} true")).status == Some(0);
    if !need_perf_events() || !need("a pid namespace", can_unshare) {
        return;
    }
    let ran = scratch.sh(&format!("{unshare} operf --wall-clock -s ./waits mixed"));
    let (worker, told) = (of_thread(&current(&scratch), "worker"), told(&ran));
    assert_near(worker.total() as f64, told["life"], 0.02);
    assert!(inside(&in_state(&worker, State::Blocked), "nap") > 0.0);
}

#[test]
fn it_takes_a_count_and_no_other_event() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("operf -e WALL_CLOCK:10000000 sleep 0.5");
    assert!((49..500).contains(&current(&scratch).total()));
    for events in ["PAGE_FAULTS:1", "WALL_CLOCK:5", "WALL_CLOCK,TIMER:100000"] {
        let ran = scratch.try_sh(&format!("operf --wall-clock -e {events} true"));
        assert_eq!(ran.status, Some(1));
        assert_has(&ran.stderr, "the one event WALL_CLOCK:COUNT");
    }
}
