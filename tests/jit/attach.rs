//! The JVMTI agent in a JVM that is already running, and for the length of a recording.

use test_support::{Scratch, need_programs};

use crate::with_agents;

/// Shell functions around a JVM that compiles a method when it is told to.
const JVM: &str = r#"
    agent=$PWD/lib/libjvmti_oprofile.so
    start() {
        coproc JVM { exec java -Xbatch "$@" Stepped 2>trace; }
        pid=$JVM_PID dump=/tmp/.oprofile/jitdump/$JVM_PID.dump
        trap 'kill $pid; rm -f $dump' EXIT
    }
    run() { echo "$1" >&"${JVM[1]}"; read -r _ <&"${JVM[0]}"; }
    attach() { java Attach $pid "$agent" "$1" 7>&-; }
    loads() { grep -c "load \"$1" trace || true; }
    await() { for _ in $(seq 600); do grep -q "$1" "${2-trace}" && return; sleep 0.1; done; false; }
"#;

fn compiled() -> Option<Scratch> {
    need_programs(&["java", "javac", "flock"]).then(|| {
        let scratch = with_agents();
        scratch.sh("javac -d . \"$WORKLOADS\"/{Attach,Shares,Stepped}.java");
        scratch
    })
}

#[test]
fn an_attached_agent_describes_old_code_once_and_stops_with_its_recorder() {
    let Some(scratch) = compiled() else { return };
    let ran = scratch.sh(&format!(
        r#"{JVM}
        start; run half
        echo unlocked $(touch lease; attach while=lease)
        exec 7<lease; flock 7
        echo first $(attach debug,while=lease) $(loads Interpreter) $(grep -c -m1 half $dump)
        echo again $(rm $dump; attach while=lease) $(loads Interpreter) $(grep -c -m1 half $dump)
        exec 7<&-
        run third; await 'has ended'; run fifth
        echo idle $(ls $dump 2>/dev/null) $(loads 'LShares;fifth') $(grep -c cannot trace)
        echo later $(attach '') $(loads Interpreter) $(grep -c -m1 'LShares;fifth' $dump)"#
    ));
    assert_eq!(
        ran.stdout,
        "unlocked 3\nfirst 0 1 1\nagain 0 1 1\nidle 0 0\nlater 0 2 1\n"
    );
}

#[test]
fn a_dump_that_is_wanted_for_good_outlasts_a_recorder() {
    let Some(scratch) = compiled() else { return };
    let ran = scratch.sh(&format!(
        r#"{JVM}
        start -agentpath:$agent; touch lease; exec 7<lease; flock 7
        attach while=lease; exec 7<&-
        run half; await half $dump"#
    ));
    assert_eq!(ran.stdout, "0\n");
}

#[test]
fn a_jvm_that_starts_after_its_recorder_has_ended_runs_untouched() {
    let Some(scratch) = compiled() else { return };
    let ran = scratch.sh(&format!(
        r#"{JVM}
        start -agentpath:$agent=while=gone; run half
        test ! -e $dump; cat trace"#
    ));
    assert_eq!(ran.stdout, "");
}
