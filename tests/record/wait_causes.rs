//! What waits were for, and who ended them.

use profile::{LabelKey, Labels, State, Waker};
use test_support::need;

use super::timeline::{of_thread, only};
use super::wall_clock::{in_state, inside};
use super::*;

/// The share of the blocked time of the threads `name` whose labels `are_right`.
fn share(profile: &Profile, name: &str, are_right: impl FnMut(&Labels) -> bool) -> f64 {
    let blocked = in_state(&of_thread(profile, name), State::Blocked);
    assert!(blocked.total() > 200, "{name}: {}", blocked.total());
    only(&blocked, are_right).total() as f64 / blocked.total() as f64
}

fn assert_kinds_and_files(scratch: &Scratch) {
    let profile = current(scratch);
    for name in ["lock", "peer", "poll", "sleep", "child", "stopped"] {
        let share = share(&profile, name, |l| l.get(LabelKey::Wait) == Some(name));
        assert!(share > 0.7, "{name}: {share}");
    }
    let is_pipe = |labels: &Labels| {
        labels
            .get(LabelKey::File)
            .is_some_and(|f| f.starts_with("pipe:["))
    };
    for name in ["peer", "poll"] {
        assert!(share(&profile, name, is_pipe) > 0.9, "{name}");
    }
    assert_eq!(share(&profile, "lock", is_pipe), 0.0);
}

#[test]
fn each_wait_has_its_kind_and_its_file_for_root_and_for_an_ordinary_user() {
    if !need_perf_events() || !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let [own, users] = [(); 2].map(|()| with("causes", ""));
    own.sh("operf --wall-clock ./causes kinds");
    assert_kinds_and_files(&own);
    as_user(&users, "operf --wall-clock ./causes kinds");
    assert_kinds_and_files(&users);
}

fn need_wakers() -> bool {
    let has_tracepoints = host::is_in_first_namespace("pid") && host::Tracefs::open().is_ok();
    need_perf_events() && need("the scheduler's tracepoints", is_root() && has_tracepoints)
}

#[test]
fn the_waits_for_a_lock_are_blamed_on_its_holder_and_not_on_other_waiters() {
    if !need_wakers() {
        return;
    }
    let scratch = with("causes", "-fomit-frame-pointer");
    let ran = scratch.sh("operf --wall-clock ./causes convoy");
    let holder = Waker::Thread {
        name: "janitor",
        pid: ran.stdout.trim().parse().unwrap(),
        function: Some("rebuild_index"),
    };
    let blocked = in_state(&current(&scratch), State::Blocked);
    let blamed = only(&blocked, |labels| labels.waker() == Some(holder));
    let [blamed, all] = [&blamed, &blocked].map(|profile| inside(profile, "lookup"));
    assert!(all > 6000.0 && blamed > 0.9 * all, "{blamed} of {all}");
    let by_timer = |labels: &Labels| matches!(labels.waker(), Some(Waker::Interrupt(_)));
    assert!(share(&blocked, "janitor", by_timer) > 0.7);
}

#[test]
fn a_waker_that_is_not_profiled_has_its_name_and_its_pid() {
    if !need_wakers() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("mkfifo fifo; cp /bin/sh writer");
    let mut operf = start_operf(&scratch, "operf --wall-clock head -1 fifo");
    // The writer lives on until the recording has ended.
    let writer = scratch.start("./writer -c 'exec >fifo; sleep 0.4; echo; read never <fifo'");
    assert_eq!(status_of(&mut operf), Some(0));
    let waker = format!("writer (pid {})", writer.0.id());
    let is_writer = |labels: &Labels| labels.get(LabelKey::Waker) == Some(&waker);
    assert!(share(&current(&scratch), "head", is_writer) > 0.9);
}

#[test]
fn processes_are_told_apart_without_separating_threads() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let job = "./spin 100 >/dev/null & echo $!; ./spin 300 >/dev/null & echo $!; wait";
    let ran = scratch.sh(&format!("operf -e TIMER:1000000 sh -c '{job}'"));
    let of = |pid| symbols(&scratch, &format!("pid:{pid}")).total();
    let [short, long] = Vec::from_iter(ran.stdout.lines().map(of))[..] else {
        panic!("{ran:?}");
    };
    assert!(short > 50 && long > 3 * short / 2, "{short} and {long}");
}
