//! The kernel's tracepoints as events, in every tool that takes events.

use test_support::{Scratch, is_root, need, need_perf_events, need_programs};

const EVENT: &str = "syscalls:sys_enter_getppid";
const PROGRAM: &str = "#include <unistd.h>
    __attribute__((noipa)) int often(void) { return getppid() + 1; }
    __attribute__((noipa)) int seldom(void) { return getppid() + 2; }
    int main(void) { for (int i = 0; i < 40; i++) i % 4 ? often() : seldom(); return 0; }";

/// A directory with `./asks`, which makes the event 30 times in `often` and 10 times in `seldom`.
fn with_program() -> Option<Scratch> {
    (need_perf_events() && need("root", is_root())).then(|| {
        let scratch = Scratch::default();
        scratch.write("asks.c", PROGRAM);
        scratch.sh("cc -O1 -o asks asks.c");
        scratch
    })
}

/// The counts of the stacks through `often`, and of those through `seldom`.
fn by_caller(scratch: &Scratch) -> [u64; 2] {
    let folded = scratch.sh(&format!("opreport --format=folded event:{EVENT}"));
    [";main;often;", ";main;seldom;"].map(|caller| {
        let stacks = folded.stdout.lines().filter(|line| line.contains(caller));
        let count = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
        stacks.map(count).sum()
    })
}

#[test]
fn ocount_counts_a_tracepoint_with_or_without_a_count() {
    let Some(scratch) = with_program() else {
        return;
    };
    for count in ["", ":1"] {
        let ran = scratch.sh(&format!("ocount -b --events={EVENT}{count},TIMER ./asks"));
        let row = format!("\n{EVENT},40,100.00\n");
        assert!(ran.stdout.contains(&row), "{ran:?}");
    }
}

#[test]
fn operf_samples_each_hit_with_its_stack() {
    let Some(scratch) = with_program() else {
        return;
    };
    scratch.sh(&format!("operf --unwind=dwarf --events={EVENT} ./asks"));
    assert_eq!(by_caller(&scratch), [30, 10]);
}

#[test]
fn opimport_keeps_a_tracepoints_name_and_stacks() {
    let Some(scratch) = with_program().filter(|_| need_programs(&["perf", "unshare"])) else {
        return;
    };
    // perf mounts tracefs where it finds none.
    scratch.sh(&format!(
        "PERF_BUILDID_DIR=$PWD/cache unshare --mount \
         perf record -o perf.data -q -B -N --no-bpf-event -e {EVENT} --call-graph dwarf ./asks
         opimport --session-dir=oprofile_data perf.data"
    ));
    assert_eq!(by_caller(&scratch), [30, 10]);
}

#[test]
fn ophelp_lists_tracepoints_only_when_asked() {
    if !need("root", is_root()) {
        return;
    }
    let lists = |flags| {
        let listing = Scratch::default().sh(&format!("ophelp {flags}")).stdout;
        listing.contains("\nsched:sched_switch: (counter: all)\n")
    };
    assert!(lists("--tracepoints") && lists("--search 'sched switch'"));
    assert!(!lists("") && !lists("--tracepoints --search wakeup"));
}

#[test]
fn refusals_name_the_cause_and_the_cure() {
    if !(need_perf_events() && need("root", is_root()) && need_programs(&["setpriv"])) {
        return;
    }
    let powerless = "setpriv --reuid=65534 --regid=65534 --clear-groups ./ocount";
    let scratch = Scratch::default();
    scratch.sh("chmod 755 .; cp \"$(command -v ocount)\" .");
    for (command, expected) in [
        (
            "operf -e sched:sched_swich",
            "Did you mean sched:sched_switch",
        ),
        ("operf -e 'sched:*'", "ophelp --search 'sched'"),
        ("ocount -e sched:sched_swich", "ophelp --tracepoints"),
        ("operf -e sched:sched_switch:0", "below the minimum 1"),
        (
            "operf -e sched:sched_switch:1:0:0:1",
            "no kernel or user field",
        ),
        (&format!("{powerless} -e sched:sched_switch"), "root"),
    ] {
        let ran = scratch.try_sh(&format!("{command} true"));
        assert!(
            ran.status != Some(0) && ran.stderr.contains(expected),
            "{ran:?}"
        );
    }
}
