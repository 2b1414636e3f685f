//! `operf --java`, on JVMs whose memory it may not read.

use test_support::{Scratch, bin_dir, need_perf_events, need_programs};

use crate::{assert_shares_of_versions, need_namespaces, symbols, with_agents};

/// `start [WRAPPER...]` runs a JVM until its methods are compiled. `record` profiles it.
pub const SHELL: &str = r#"
    flags="-Xbatch -XX:-TieredCompilation -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Shares::*"
    start() {
        "$@" java $flags -XX:+PrintCompilation $more Shares 60000 >out 2>err & started=$!
        trap 'kill -KILL $started; rm -f /tmp/.java_pid$started /tmp/.oprofile/jitdump/$started.dump' EXIT
        for _ in $(seq 600); do grep -q 'Shares::round' out && return; sleep 0.1; done; false
    }
    unable="env LD_PRELOAD=$PWD/forbid.so"
    record() { $unable prefix/bin/operf -e TIMER:250000 --java "$@"; }
"#;

/// A scratch directory with operf and the agent installed in `prefix`.
pub fn installed() -> Option<Scratch> {
    (need_perf_events() && need_programs(&["java", "javac", "pgrep"])).then(|| {
        let scratch = with_agents();
        scratch.sh(&format!(
            "mkdir -p prefix/bin prefix/lib64; mv lib prefix/lib64/oprofile
             cp {}/operf prefix/bin; javac -d . $WORKLOADS/Shares.java
             cc -shared -fPIC -o forbid.so $WORKLOADS/forbid_memory.c",
            bin_dir().display()
        ));
        scratch
    })
}

#[track_caller]
pub fn assert_named(scratch: &Scratch) {
    let report = symbols(scratch, "");
    assert_shares_of_versions(&report, "Shares.{}(");
    let anonymous = report.0.iter().filter(|(_, row)| row.contains("anon ("));
    let anonymous: u64 = anonymous.map(|(count, _)| count).sum();
    assert!(anonymous * 100 <= report.total(), "{report:#?}");
}

#[test]
fn a_running_jvm_is_named_in_each_recording() {
    let Some(scratch) = installed() else { return };
    let ran = scratch.sh(&format!(
        "{SHELL} start; for _ in 1 2; do record --pid $started --duration 1.5; done
         test ! -e /tmp/.attach_pid$started; test -z \"$(grep 'thread dump' out err)\""
    ));
    assert_eq!(ran.stderr.matches("Loaded the agent").count(), 2, "{ran:?}");
    assert_named(&scratch);
}

#[test]
fn a_launched_jvm_is_named_also_behind_a_script() {
    let Some(scratch) = installed() else { return };
    let java = "java $flags Shares 1500";
    for (command, told) in [
        (java.to_owned(), "Giving java -XX:"),
        (format!("sh -c \"{java}; true\""), "Loaded the agent"),
    ] {
        let ran = scratch.sh(&format!("{SHELL} record {command}"));
        assert!(ran.stderr.contains(told), "{ran:?}");
        assert!(!ran.stderr.contains("--java found no"), "{ran:?}");
        assert_eq!(ran.stdout, "");
        assert_named(&scratch);
    }
}

#[test]
fn a_jvm_of_another_user_in_a_container_is_named() {
    let Some(scratch) = installed().filter(|_| need_namespaces()) else {
        return;
    };
    // It has a /tmp of its own, and cannot see the agent.
    scratch.write(
        "contain",
        "mount -t tmpfs none prefix; mount -t tmpfs none /tmp; cp Shares.class /tmp; cd /tmp
         setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"",
    );
    let ran = scratch.sh(&format!(
        "{SHELL} start unshare --mount --pid --fork --kill-child --mount-proc sh contain
         jvm=$(pgrep -P $(pgrep -P $started))
         record --pid $jvm --duration 0.1 >/dev/null
         record --pid $started --children --duration 1.5 >/dev/null
         ls -A /proc/$jvm/root/tmp"
    ));
    assert_eq!(ran.stderr.matches("Loaded the agent").count(), 2, "{ran:?}");
    assert!(!ran.stdout.contains(".oprofile-") && !ran.stdout.contains(".attach"));
    assert_named(&scratch);
}

#[test]
fn only_a_jvm_that_takes_requests_is_signalled() {
    let Some(scratch) = installed() else { return };
    for counters in ["+", "-"] {
        let ran = scratch.sh(&format!(
            "{SHELL} more='-XX:+DisableAttachMechanism -XX:{counters}UsePerfData'; start
             record --pid $started --duration 0.3 >/dev/null; grep 'thread dump' out || true"
        ));
        assert!(ran.stderr.contains("does not allow attaching"), "{ran:?}");
        assert_eq!(ran.stdout, "");
    }
    // It has the library and catches the signal, but is no JVM.
    let ran = scratch.sh(&format!(
        r#"{SHELL} cc -shared -x c /dev/null -o libjvm.so
        unable= LD_PRELOAD=$PWD/libjvm.so record bash -c 'trap "echo QUIT" QUIT; unset LD_PRELOAD; sleep 1; true'"#
    ));
    assert!(ran.stderr.contains("left alone") || ran.stderr.contains("ended first"));
    assert_eq!(ran.stdout, "");
}

#[test]
fn a_jvm_that_is_not_profiled_is_left_alone() {
    let Some(scratch) = installed() else { return };
    // It is a child of the shell from before the attach.
    let ran = scratch.sh(&format!("{SHELL} start; record --pid $$ --duration 0.7"));
    assert!(ran.stderr.contains("--java found no"), "{ran:?}");
}

#[test]
fn openj9_is_launched_with_the_agent_and_a_missing_one_is_an_error_that_says_how_to_build_it() {
    let Some(scratch) = installed() else { return };
    scratch.sh(
        "mkdir -p j9/bin j9/lib/j9vm; echo 'echo \"$@\" >ran' >j9/bin/java; chmod +x j9/bin/java",
    );
    scratch.sh(&format!(
        "{SHELL} sed -i '1i #!/bin/sh' j9/bin/java; record j9/bin/java Shares"
    ));
    assert!(scratch.read("ran").starts_with("-agentpath:"));

    let ran = scratch.try_sh(&format!(
        "{SHELL} rm -r ran prefix/lib64; record j9/bin/java"
    ));
    let directory = scratch.path("prefix/lib64/oprofile");
    let cure = format!("build-agents {}", directory.display());
    assert!(
        ran.status == Some(1) && ran.stderr.contains(&cure),
        "{ran:?}"
    );
    assert!(!scratch.path("ran").exists());
}
