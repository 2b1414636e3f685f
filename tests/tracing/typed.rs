//! What people type to operf works, or its error says what to type.

use super::*;

#[test]
fn perfs_words_get_operfs_own_and_a_duration_takes_units() {
    let scratch = Scratch::default();
    for (typed, cure) in [
        ("-F 99 true", "give --events=TIMER:10101010\n"),
        ("record -g ./app", "Type: operf -g ./app\n"),
        ("--duration=1w true", "a time such as 5s, 1m or 2h"),
    ] {
        let ran = scratch.try_sh(&format!("operf {typed}"));
        assert!(
            ran.status == Some(1) && ran.stderr.contains(cure),
            "{ran:?}"
        );
    }
    if need_perf_events() {
        scratch.sh("operf --duration=1m true; operf --delay=0s --duration=0.002m sleep 1000");
    }
}

#[test]
fn page_faults_are_unwound_if_the_buffers_hold_their_peak() {
    let Some(scratch) = with_calls() else { return };
    scratch.sh("cc -O2 -o faults \"$WORKLOADS/fault_burst.c\"");
    let follows_pointers = |options| {
        scratch
            .sh(&format!("operf -g {options}"))
            .stderr
            .contains("frame pointers")
    };
    assert!(
        follows_pointers("-e PAGE_FAULTS:1 true")
            && !follows_pointers("-e PAGE_FAULTS:100 ./faults")
    );
    let is_whole = |profile: &Profile, cell: Cell| {
        let name = |frame: profile::Frame| {
            Some(&*profile.image(frame.image).functions.at(frame.offset)?.name == "main")
        };
        profile
            .stacks
            .frames(cell.sample.stack)
            .any(|frame| name(frame) == Some(true))
    };
    let faults = sums(&scratch, Unit::Events, is_whole);
    assert!(faults[&true] >= 45_000, "{faults:?}");
}

#[test]
fn a_tracepoint_has_whole_stacks_without_frame_pointers() {
    let Some(scratch) = with_calls() else { return };
    if need("at most 16 CPUs", host::online_cpus().unwrap().len() <= 16) {
        scratch.sh("operf -g -e syscalls:sys_enter_getppid ./calls flood 100");
        let folded = scratch.sh("opreport --format=folded").stdout;
        let counts = folded.lines().filter(|line| line.contains(";flood;often;"));
        let counts = counts.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
        assert_eq!(counts.sum::<u64>(), 600, "{folded}");
    }
}
