//! The timer does not lock onto work that is paced by a clock.

use test_support::need;

use super::*;

/// `printed` is the workload's own figure for the share of its first half.
#[track_caller]
fn assert_halves(scratch: &Scratch, printed: &str) {
    let first: f64 = printed.trim().parse().unwrap();
    let halves = [("first", first), ("second", 100.0 - first)];
    symbols(scratch, "image:./paced").assert_shares(&halves, 10.0);
}

#[test]
fn both_halves_of_a_paced_loop_get_their_share() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("paced", "");
    for (flags, microseconds) in [
        ("", 1000),
        ("-g", 100),
        ("-e TIMER:1000000", 1000),
        ("-e TIMER:2000000", 4000),
    ] {
        let ran = scratch.sh(&format!("operf {flags} ./paced {microseconds} 1500"));
        assert_halves(&scratch, &ran.stdout);
    }
}

#[test]
fn so_they_do_in_a_profile_of_the_whole_system() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("paced", "");
    let mut operf = start_operf(&scratch, "operf -s -e TIMER:1000000 >/dev/null");
    let ran = scratch.sh("./paced 1000 1000");
    signal(&scratch, "INT", &operf);
    assert_eq!(status_of(&mut operf), Some(0));
    assert_halves(&scratch, &ran.stdout);
}
