//! The sequences that runbooks and monitoring scripts go through.

use test_support::{SymbolReport, wait_until};

use crate::{Control, DENSE, MILLISECONDS, SHARES};

#[test]
fn each_action_prints_its_lines_and_changes_the_state() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    let default = control.output("ophelp -d");
    let started = format!(
        "Using default event: {default}Using 2.6+ OProfile kernel interface.\n\
         Using log file DIR/session/samples/oprofiled.log\nDaemon started.\n"
    );
    let steps = [
        ("--start-daemon --verbose=all", &*started, "paused"),
        ("--stop", "", "paused"),
        ("--start", "Profiler running.\n", "running"),
        ("-s --no-vmlinux", "Profiler running.\n", "running"),
        ("--dump", "", "running"),
        ("--reset", "Signalling daemon... done\n", "running"),
        ("--save=kept", "Signalling daemon... done\n", "running"),
        ("--stop", "Stopping profiling.\n", "paused"),
        ("--dump", "", "paused"),
        ("--start", "Profiler running.\n", "running"),
    ];
    for (flags, lines, state) in steps {
        assert_eq!(
            control.output(&format!("opcontrol {flags}")),
            lines,
            "{flags}"
        );
        let first_line = format!(
            "Daemon {state}: pid {}\n",
            control.scratch.read("session/lock")
        );
        assert!(
            control
                .output("opcontrol --status")
                .starts_with(&first_line),
            "{flags}"
        );
    }
    assert_eq!(
        control.output("cat /proc/$(cat session/lock)/comm"),
        "oprofiled\n"
    );
    assert_eq!(
        control.output("opcontrol --shutdown"),
        "Stopping profiling.\nKilling daemon.\n"
    );
    assert_eq!(
        control.output("ls session session/samples"),
        "session:\nabi\ncomplete_dump\nsamples\n\nsession/samples:\ncurrent\nkept\noprofiled.log\n"
    );
    assert!(
        control
            .scratch
            .read("session/samples/oprofiled.log")
            .contains(": Reset\n")
    );
}

#[test]
fn autotests_sequence_gives_the_known_shares() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(
        "opcontrol --setup --no-vmlinux --event=default; opcontrol --shutdown
         opcontrol --reset; opcontrol --start; ./spin 1200; opcontrol --stop; opcontrol --dump",
    );
    control.symbols("$PWD/spin").assert_shares(&SHARES, 3.0);
    control.sh(
        "mkdir modules; oparchive --session-dir=session -p modules -o archive $PWD/spin
         opcontrol --shutdown; opcontrol --reset",
    );
    let archived = control.sh("opreport --symbols archive:archive $PWD/spin");
    SymbolReport::parse(&archived.stdout).assert_shares(&SHARES, 3.0);
    assert!(!archived.stderr.contains("cut short"), "{archived:?}");
}

#[test]
fn samples_add_up_across_pauses_and_daemons_but_none_are_taken_between() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "opcontrol --start-daemon {DENSE}; ./spin 200
         opcontrol --start; ./spin 200; opcontrol --stop; ./spin 200"
    ));
    control.assert_spun("current", 200);
    control.sh("opcontrol --start; ./spin 100; opcontrol --deinit
         opcontrol --start; ./spin 200; opcontrol --shutdown");
    control.assert_spun("current", 500);

    control.sh("opcontrol --save=all; test ! -e session/samples/current");
    control.assert_spun("all", 500);
}

#[test]
fn a_monitoring_loop_sees_only_what_came_since_its_last_reset() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!("opcontrol --start {DENSE}"));
    for milliseconds in [400, 200] {
        control.sh(&format!("./spin {milliseconds}; opcontrol --dump"));
        // OProfile's own tools, and scripts, read the tree.
        control.sh("rm -rf session/samples/tree; mkdir session/samples/tree
             cp -a session/samples/current/{root} session/samples/tree");
        control.assert_spun("tree", milliseconds);
        control.assert_spun("current", milliseconds);
        control.sh("opcontrol --reset");
    }
}

#[test]
fn saving_while_sampling_splits_the_samples() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "opcontrol --start {DENSE}; ./spin 400; opcontrol --save=before; ./spin 200"
    ));
    control.assert_fails(
        "opcontrol --save=before",
        "/session/samples/before already exists\n",
    );
    control.assert_fails("opcontrol --save=../out", "a session's name cannot");
    control.assert_spun("before", 400);
    control.assert_spun("current", 200);
}

#[test]
fn changes_wait_for_the_next_daemon_and_add_up() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!("opcontrol --start {MILLISECONDS}; ./spin 50"));
    let notice = control.output("opcontrol --separate=lib");
    assert!(notice.starts_with("The profiling daemon is currently active, so changes"));
    control.output("opcontrol --event=TIMER:2000000");
    let status = control.output("opcontrol --status");
    let (active, pending) = status.split_once("Settings for the next start").unwrap();
    assert!(
        active.contains("TIMER:1000000:0:1:1\nSeparate options: none"),
        "{status}"
    );
    assert!(
        pending.contains("TIMER:2000000:0:1:1\n  Separate options: library"),
        "{status}"
    );

    let ran = control.sh("opcontrol --shutdown; opcontrol --start; opcontrol --status; ls state");
    assert!(
        ran.stdout
            .contains("TIMER:2000000:0:1:1\nSeparate options: library"),
        "{ran:?}"
    );
    assert!(ran.stdout.ends_with("depth: 0\ndaemonrc\n"), "{ran:?}");
    assert!(
        ran.stderr.contains("also holds samples of TIMER:1000000"),
        "{ran:?}"
    );
}

#[test]
fn the_daemon_holds_nothing_of_its_starter_and_ends_well_on_sigterm() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    // The pipe on descriptor 3 would keep `cat` waiting.
    control.sh(&format!("opcontrol --start {DENSE} 3>&1 | cat"));
    assert_eq!(
        control.output("readlink /proc/$(cat session/lock)/cwd"),
        "/\n"
    );
    control.sh(
        "kill -HUP $(cat session/lock); ./spin 200; opcontrol --dump; kill $(cat session/lock)",
    );
    wait_until("the lock is gone", || {
        !control.scratch.path("session/lock").exists()
    });
    control.assert_spun("current", 200);
    assert!(
        control
            .output("opcontrol --status")
            .starts_with("Daemon not running\n")
    );
}

#[test]
fn samples_that_cannot_be_written_fail_the_dump() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    // The program's path alone is over the limit, however little else runs.
    let deep = format!("{}/", "d".repeat(250)).repeat(9);
    control.sh(&format!(
        "mkdir -p {deep}; cp spin {deep}
         (ulimit -f 2; opcontrol --start {MILLISECONDS} > /dev/null); {deep}spin 50"
    ));
    // The daemon may have met the limit first, and left the cause in its log.
    let ran = control.try_sh("opcontrol --dump");
    let told = ran.stderr + &control.sh("opcontrol --shutdown || true").stderr;
    assert_eq!(ran.status, Some(1));
    wait_until("the cause is told", || {
        (control.scratch.read("session/samples/oprofiled.log") + &told).contains("File too large")
    });
}

#[test]
fn a_daemon_that_cannot_start_says_why_and_leaves_the_samples() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!("opcontrol --start {DENSE}; ./spin 200"));
    control.assert_fails(
        "operf --session-dir=session true",
        &control.scratch.read("session/lock"),
    );
    control.sh("opcontrol --shutdown; echo text > vmlinux");
    let ran = control.try_sh("opcontrol --start --vmlinux=vmlinux");
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr.contains("/vmlinux does not seem to be valid"),
        "{ran:?}"
    );
    assert!(
        ran.stderr.ends_with("Couldn't start oprofiled.\n"),
        "{ran:?}"
    );
    assert!(!control.scratch.path("session/lock").exists());
    control.assert_spun("current", 200);
}

#[test]
fn the_timer_does_not_lock_onto_a_loop_of_its_own_pace() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "cc -O2 -o paced \"$WORKLOADS/paced.c\"
         opcontrol --start {MILLISECONDS}; ./paced 1000 1000 >share; opcontrol --stop"
    ));
    let first: f64 = control.scratch.read("share").trim().parse().unwrap();
    let halves = [("first", first), ("second", 100.0 - first)];
    control
        .symbols("image:$PWD/paced")
        .assert_shares(&halves, 10.0);
}
