//! Processes of other users and in other namespaces, profiled by root from outside.

use test_support::need_perf_events;

use crate::{SHARES, need_namespaces, symbols, with_program};

const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

#[test]
fn a_container_is_named_after_it_has_gone() {
    if !need_perf_events() {
        return;
    }
    if !need_namespaces() {
        return;
    }
    let scratch = with_program("jit");
    for how in ["agent", "map", "jitdump"] {
        let inside = format!(
            "mount -t tmpfs tmpfs /tmp; cp -a jit lib /tmp; cd /tmp; exec {NOBODY} ./jit 400 {how}"
        );
        let ran = scratch.sh(&format!(
            "operf -e TIMER:250000 --exit-status unshare --mount --pid --fork --mount-proc sh -ec '{inside}'"
        ));
        assert_eq!(ran.stdout, "1\n");
        symbols(&scratch, "").assert_shares(&SHARES, 4.0);
    }
}

#[test]
fn a_link_at_a_containers_tmp_is_followed_inside_it() {
    if !need_perf_events() {
        return;
    }
    if !need_namespaces() {
        return;
    }
    let scratch = with_program("jit");
    scratch.sh("mkdir -p root/var/tmp; ln -s /var/tmp root/tmp
         cc -O1 -static -pthread -fno-stack-protector -I$WORKLOADS/../../crates/opagent/include \\
             $WORKLOADS/jit.c -o root/jit
         operf -e TIMER:250000 --exit-status unshare --root=root /jit 400 map");
    symbols(&scratch, "").assert_shares(&SHARES, 4.0);
}

#[test]
fn a_process_with_a_clock_of_its_own_is_named_by_time() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    let shifted = "unshare --time --monotonic=-20 --fork";
    let works = scratch.try_sh(&format!("{shifted} true")).status == Some(0);
    if !test_support::need("time namespaces", works) {
        return;
    }
    scratch.sh(&format!(
        "operf -e TIMER:250000 --exit-status {shifted} ./jit 400 agent reuse"
    ));
    symbols(&scratch, "").assert_shares(&SHARES, 4.0);
}

#[test]
fn a_map_that_another_user_planted_names_nothing() {
    if !need_perf_events() {
        return;
    }
    if !need_namespaces() {
        return;
    }
    let scratch = with_program("jit");
    let plant = format!(
        "DUMPS=. ./jit 300 oprofile wait > pid &
         until [ -s pid ]; do sleep 0.01; done
         grep rwxp /proc/$!/maps | sed 's/-.*/ 100000 planted/' | {NOBODY} tee /tmp/perf-$!.map
         touch go; wait"
    );
    scratch.write("plant", plant);
    let ran = scratch.sh("operf bash plant; rm /tmp/perf-$(cat pid).map");
    assert!(ran.stdout.contains(" 100000 planted\n"), "{ran:?}");
    assert!(ran.stderr.contains("it belongs to user 65534"), "{ran:?}");
    let report = scratch.sh("opreport --symbols").stdout;
    assert!(
        report.contains("anon (tgid:") && !report.contains("planted"),
        "{report}"
    );
}
