//! The timer does not lock onto work that is paced by a clock.

use test_support::need;

use super::*;

const HALVES: [(&str, f64); 2] = [("first", 50.0), ("second", 50.0)];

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
        ("-e TIMER:4000000", 4000),
    ] {
        scratch.sh(&format!("operf {flags} ./paced {microseconds} 1500"));
        symbols(&scratch, "image:./paced").assert_shares(&HALVES, 10.0);
    }
}

#[test]
fn so_they_do_in_a_profile_of_the_whole_system() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("paced", "");
    let mut operf = start_operf(&scratch, "operf -s -e TIMER:1000000 >/dev/null");
    scratch.sh("./paced 1000 1000");
    signal(&scratch, "INT", &operf);
    assert_eq!(status_of(&mut operf), Some(0));
    symbols(&scratch, "image:./paced").assert_shares(&HALVES, 10.0);
}
