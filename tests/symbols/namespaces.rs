//! Processes in containers, profiled from outside and reported when they have gone.

use test_support::{Scratch, need, need_perf_events};

use crate::{CC, IMPOSTOR, OPERF, assert_spin, report};

const UNSHARE: &str = "unshare --map-root-user --mount --pid --fork";

fn can_unshare(scratch: &Scratch) -> bool {
    let ran = scratch.try_sh(&format!("{UNSHARE} mount -t tmpfs none ."));
    need("mount and pid namespaces", ran.status == Some(0))
}

#[test]
fn another_file_is_at_the_path_outside() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    if !can_unshare(&scratch) {
        return;
    }
    for id in ["", "-Wl,--build-id=none"] {
        scratch.sh(&format!(
            "mkdir -p bin; {CC} {id} -o inner; {CC} {id} {IMPOSTOR} -o bin/spin
             touch -d 2001-02-03 bin/spin
             {OPERF} {UNSHARE} sh -ec 'mount -t tmpfs none bin; mv inner bin/spin; bin/spin 300'"
        ));
        let report = report(&scratch, "-g");
        assert_spin(&report);
        assert!(
            report.0[0].1.starts_with("(no location information)"),
            "{report:#?}"
        );
    }
}

#[test]
fn the_debug_file_is_inside_too() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    if can_unshare(&scratch) {
        scratch.sh(&format!(
            "mkdir bin; {CC} -o spin; objcopy --only-keep-debug spin spin.debug
             objcopy -S --add-gnu-debuglink=spin.debug spin
             {OPERF} {UNSHARE} sh -ec 'mount -t tmpfs none bin; mv spin* bin; bin/spin 300'"
        ));
        assert_spin(&report(&scratch, ""));
    }
}
