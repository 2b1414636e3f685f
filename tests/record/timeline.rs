//! The slices and labels of ordinary recordings.

use std::collections::BTreeMap;

use profile::{LabelKey, Labels};

use super::*;

/// The part of `profile` whose labels are `kept`.
pub fn only(profile: &Profile, kept: impl FnMut(&Labels) -> bool) -> Profile {
    profile.clone().narrowed(|_| true, kept)
}

pub fn of_thread(profile: &Profile, name: &str) -> Profile {
    only(profile, |labels| labels.get(LabelKey::Thread) == Some(name))
}

/// The figures that the workload `waits` printed.
pub fn told(ran: &Ran) -> BTreeMap<&str, f64> {
    let figures = ran.stdout.lines().filter_map(|line| line.split_once(' '));
    BTreeMap::from_iter(figures.map(|(name, ms)| (name, ms.parse().unwrap())))
}

#[test]
fn a_burst_is_found_at_its_time_under_the_name_that_its_thread_had() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("waits", "");
    let ran = scratch.sh("operf -e TIMER:1000000 ./waits renamed");
    let (profile, told) = (current(&scratch), told(&ran));
    assert!(!profile.lacks_times() && !profile.lacks_label(LabelKey::Thread));
    let [first, second] = ["waits", "second <b>"].map(|name| of_thread(&profile, name));
    assert_near(first.total() as f64, 100.0, 0.2);
    assert_near(second.total() as f64, 150.0, 0.2);

    // The program's own clock starts when its first samples do.
    let starts = |part: &Profile| {
        let slices = part.slices().flatten();
        let mut starts = Vec::from_iter(slices.map(|slice| slice.start as f64 / 1e6));
        starts.sort_by(f64::total_cmp);
        starts
    };
    let (began, burst) = (starts(&first)[0], starts(&second));
    assert!(
        (burst[0] - began - told["from"]).abs() <= 50.0,
        "{burst:?} {told:?}"
    );
}

#[test]
fn threads_that_ran_before_the_attach_have_their_names() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let target = scratch.start("./spin 60000 >/dev/null");
    let name = format!("/proc/{}/comm", target.0.id());
    wait_until("it spins", || scratch.read(&name) == "spin\n");
    scratch.sh(&format!("operf --duration=0.3 --pid {}", target.0.id()));
    let profile = current(&scratch);
    assert!(profile.total() > 0);
    assert_eq!(of_thread(&profile, "spin").total(), profile.total());
}
