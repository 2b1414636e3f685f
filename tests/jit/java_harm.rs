//! `operf --java` neither disturbs a program that has a JVM, nor leaves files behind.

use test_support::{Ran, Scratch, need_programs};

use crate::java_flag::{SHELL, assert_named, installed};

/// `await COMMAND...` waits for a condition. `idle COMMAND...` starts a JVM that waits for its
/// input, which is descriptor 7. `hold NAME` starts a recorder, and waits until it has attached.
const HELPERS: &str = r#"
    jdk=$(dirname "$(dirname "$(readlink -f "$(command -v javac)")")")
    await() { for _ in $(seq 600); do "$@" && return; sleep 0.1; done; echo "never: $*" >&2; false; }
    idle() {
        rm -f input; mkfifo input; "$@" <input >out 2>err & started=$!
        exec 7>input
        dump=/tmp/.oprofile/jitdump/$started.dump trigger=/tmp/.attach_pid$started
        trap 'kill -KILL $(jobs -p) || true; rm -f /tmp/.java_pid$started $dump $trigger' EXIT
    }
    ready() { echo ready >&7; await grep -q ready out; }
    hold() {
        mkdir -p $1; rm -f $1/err
        $unable prefix/bin/operf -d $1 --java --pid $started >/dev/null 2>$1/err 7>&- & recorder=$!
        await grep -q 'Profiler started' $1/err; grep -q 'Loaded the agent' $1/err
    }
    briefly() { record --pid $started --duration 0.3 "$@" >/dev/null 7>&-; }
"#;

fn with_idle_jvm() -> Option<Scratch> {
    installed().inspect(|scratch| _ = scratch.sh("javac -d . $WORKLOADS/Stepped.java"))
}

#[track_caller]
fn run(scratch: &Scratch, script: &str) -> Ran {
    scratch.sh(&format!("{SHELL}{HELPERS}{script}"))
}

#[test]
fn a_program_that_embeds_a_jvm_is_never_signalled() {
    let Some(scratch) = installed() else { return };
    // It has the launcher's name, and its library too, as any JVM with a Java agent has.
    run(
        &scratch,
        "cc -o java $WORKLOADS/jvm_host.c -ldl \
            -Wl,--no-as-needed -L$jdk/lib -ljli -Wl,-rpath,$jdk/lib",
    );
    for (option, told) in [
        ("", "launcher did not start it"),
        ("-XX:-UsePerfData", "launcher did not start it"),
        ("-XX:+StartAttachListener", "Loaded the agent"),
        ("-Xrs", "Loaded the agent"),
    ] {
        let ran = run(
            &scratch,
            &format!(
                "idle ./java $jdk/lib/server/libjvm.so {option}; await grep -q ready out
                 briefly; exec 7>&-; wait $started; cat out"
            ),
        );
        assert!(ran.stderr.contains(told), "{option}: {ran:?}");
        assert_eq!(ran.stdout, "ready\n", "{option}");
    }
    let launched = run(
        &scratch,
        "record ./java $jdk/lib/server/libjvm.so </dev/null",
    );
    assert_eq!(launched.stdout, "ready\n", "{launched:?}");
}

#[test]
fn a_launcher_is_known_under_any_name_and_after_its_upgrade() {
    let Some(scratch) = with_idle_jvm() else {
        return;
    };
    let ran = run(
        &scratch,
        "mkdir -p copy/bin; cp $jdk/bin/java copy/bin/service; ln -s $jdk/lib copy/lib
         idle copy/bin/service Stepped; ready; rm copy/bin/service; briefly; cat out
         kill $started; wait $started || true; rm -f /tmp/.java_pid$started
         idle $jdk/bin/jdb; await grep -q '>' out; briefly; grep 'thread dump' out || true",
    );
    assert_eq!(ran.stderr.matches("Loaded the agent").count(), 2, "{ran:?}");
    assert_eq!(ran.stdout, "ready\n");
}

#[test]
fn a_jvm_that_would_not_take_the_signal_as_a_request_is_left_alone() {
    let Some(scratch) = with_idle_jvm() else {
        return;
    };
    scratch.write("options", "-XX:+DisableAttachMechanism");
    for (flags, before) in [
        ("-Xrs", "await rm /tmp/.java_pid$started"),
        ("-XX:-UsePerfData @options", ""),
    ] {
        let ran = run(
            &scratch,
            &format!(
                "idle java {flags} Stepped; ready; {before}
                 briefly; exec 7>&-; wait $started; cat out"
            ),
        );
        assert!(ran.stderr.contains("left alone"), "{flags}: {ran:?}");
        assert_eq!(ran.stdout, "ready\n", "{flags}");
    }
}

#[test]
fn a_jvm_is_signalled_only_once_it_has_finished_starting() {
    let Some(scratch) = with_idle_jvm().filter(|_| need_programs(&["jar"])) else {
        return;
    };
    scratch.write("manifest", "Premain-Class: SlowStart\n");
    let ran = run(
        &scratch,
        "javac -d . $WORKLOADS/SlowStart.java; jar cfm slow.jar manifest SlowStart.class
         idle java -javaagent:slow.jar Stepped; await test -e starting
         briefly; test ! -e /tmp/.java_pid$started
         $unable prefix/bin/operf --java --pid $started >/dev/null 2>log 7>&- &
         await grep -q 'Profiler started' log; touch go; await grep -q 'Loaded the agent' log
         ready; exec 7>&-; wait; cat out",
    );
    assert!(ran.stderr.contains("had finished starting"), "{ran:?}");
    assert_eq!(ran.stdout, "ready\n");
}

#[test]
fn recorders_that_attach_at_once_send_one_signal() {
    let Some(scratch) = with_idle_jvm() else {
        return;
    };
    // The file is what a recorder leaves when it is killed, here for an earlier process.
    let ran = run(
        &scratch,
        "for round in 1 2 3 4; do
             idle java Stepped; ready; recorders=
             [ $round != 1 ] || echo earlier process >$trigger
             for name in a b c d e f g h; do mkdir -p $name; briefly -d $name & recorders+=\" $!\"; done
             wait $recorders; test ! -e $trigger; exec 7>&-; wait $started; cat out; test ! -e $dump
         done",
    );
    assert_eq!(ran.stdout, "ready\n".repeat(4));
    assert_eq!(
        ran.stderr.matches("Loaded the agent").count(),
        32,
        "{ran:?}"
    );
}

#[test]
fn the_dump_lasts_until_the_last_recorder_ends_in_whatever_way() {
    let Some(scratch) = with_idle_jvm() else {
        return;
    };
    let ran = run(
        &scratch,
        "idle java Stepped; ready
         hold first; first=$recorder; hold second
         kill -INT $first; wait $first; test -s $dump
         kill -KILL $recorder; await test ! -e $dump
         for _ in 1 2; do
             hold later; grep -a -o 'flush_icache_stub' $dump | wc -l
             kill -INT $recorder; wait $recorder; await test ! -e $dump
         done
         hold last; kill -KILL $started; wait $recorder; test ! -e $dump; cat err",
    );
    assert_eq!(ran.stdout, "1\n1\n", "{ran:?}");
}

#[test]
fn a_recorder_keeps_its_names_when_another_ends_first() {
    let Some(scratch) = installed() else { return };
    run(
        &scratch,
        "start; hold first
         $unable prefix/bin/operf -e TIMER:250000 --java --pid $started --duration 2 >/dev/null 2>log & second=$!
         await grep -q 'Loaded the agent' log; kill -INT $recorder; wait $recorder $second",
    );
    assert_named(&scratch);
}

#[test]
fn a_launched_jvm_that_is_ended_with_the_recording_leaves_no_dump() {
    let Some(scratch) = installed() else { return };
    let ran = run(
        &scratch,
        "record --duration 2 java $flags Shares 60000 2>log >/dev/null
         pid=$(grep -oP 'JVM with pid \\K[0-9]+' log); ls /tmp/.oprofile/jitdump/$pid.dump || true",
    );
    assert_eq!(ran.stdout, "");
}
