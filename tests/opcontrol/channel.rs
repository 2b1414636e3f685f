//! Who can make the daemon do what, and what a dead daemon's files can make opcontrol do.

use std::os::unix::net::{UnixListener, UnixStream};

use test_support::{is_root, need, need_programs, wait_until};

use crate::{AS_NOBODY, Control, DENSE, MILLISECONDS};

#[test]
fn a_stale_lock_gets_no_process_signalled() {
    let control = Control::fresh();
    control
        .scratch
        .write("state/daemonrc", "SESSION_DIR=session\n");
    control.sh("cp $(type -p sleep) oprofiled");
    let mut bystander = control.scratch.start("./oprofiled 600");
    for action in ["--shutdown", "--stop", "--reset", "--deinit", "--status"] {
        control
            .scratch
            .write("session/lock", bystander.0.id().to_string());
        let ran = control.sh(&format!("opcontrol {action}"));
        assert!(
            ran.stderr
                .starts_with("Detected stale lock file. Removing.\n"),
            "{ran:?}"
        );
        assert!(!control.scratch.path("session/lock").exists());
    }
    assert_eq!(bystander.0.try_wait().unwrap(), None);
}

#[test]
fn a_killed_daemon_keeps_what_it_dumped_and_can_be_replaced() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "opcontrol --start {DENSE}; ./spin 200; opcontrol --dump; kill -9 $(cat session/lock)"
    ));
    let socket = control.scratch.path("session/opd_control");
    wait_until("it is dead", || UnixStream::connect(&socket).is_err());
    let ran = control.sh("opcontrol --start; ./spin 100; opcontrol --shutdown");
    assert_eq!(ran.stderr, "Detected stale lock file. Removing.\n");
    control.assert_spun("current", 300);
}

#[test]
fn another_user_can_dump_but_read_and_change_nothing() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    if !need_programs(&["setpriv"]) {
        return;
    }
    control.lend_tools();
    control.sh(&format!("umask 022; opcontrol --start {DENSE}; ./spin 200"));
    control.sh(&format!(
        "{AS_NOBODY} opcontrol --dump; ls session/complete_dump"
    ));
    let report = format!("{AS_NOBODY} opreport --session-dir=session");
    control.assert_fails(&report, "private to their owner");

    // With settings of their own, which name root's session.
    control.sh("mkdir theirs; cp state/daemonrc theirs; chown -R 65534 theirs");
    for action in ["--stop", "--reset", "--save=x", "--shutdown"] {
        let script = format!("{AS_NOBODY} OPCONTROL_STATE_DIR=theirs opcontrol {action}");
        control.assert_fails(&script, "cannot reach the daemon: Permission denied");
    }
    assert!(
        control
            .output("opcontrol --status")
            .starts_with("Daemon running")
    );
    control.assert_spun("current", 200);
}

#[test]
fn sudos_caller_can_read_whoever_started_the_daemon() {
    for starter in ["SUDO_UID=65534", "SUDO_UID=4242", ""] {
        let Some(control) = Control::for_daemon().filter(|_| need_programs(&["setpriv"])) else {
            return;
        };
        control.lend_tools();
        let sudo = "SUDO_UID=65534 opcontrol";
        let report = format!("{AS_NOBODY} opreport --session-dir=session --symbols $PWD/spin");
        let reports = control.sh(&format!(
            "umask 022; {starter} opcontrol --start {MILLISECONDS}; ./spin 50
             {sudo} --dump; {report}
             {sudo} --reset; ./spin 50; opcontrol --dump; {report}
             {sudo} --save=kept; {report} session:kept
             ./spin 50; {sudo} --shutdown; {report}"
        ));
        assert_eq!(reports.stdout.matches(" half\n").count(), 4, "{reports:?}");
        let stranger = report.replace("65534", "4343");
        control.assert_fails(&stranger, "private to their owner");
    }
}

#[test]
fn roots_settings_are_not_for_ordinary_users() {
    let control = Control::fresh();
    if is_root() && !need_programs(&["setpriv"]) {
        return;
    }
    control.lend_tools();
    let user = if is_root() { AS_NOBODY } else { "" };
    let script = format!("unset OPCONTROL_STATE_DIR; {user} opcontrol --status");
    control.assert_fails(
        &script,
        "Normal users are limited to either '--dump' or '--list-events'.",
    );
}

#[test]
fn a_long_path_and_starts_at_the_same_time_give_one_daemon() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    let started = control.output(&format!(
        "opcontrol --session-dir='{}/a b' {MILLISECONDS}
         for _ in 1 2 3; do opcontrol --start & done; wait",
        "d".repeat(150)
    ));
    assert_eq!(started.matches("Daemon started.").count(), 1, "{started}");
    assert_eq!(started.matches("Profiler running.").count(), 3, "{started}");
}

#[test]
fn root_deletes_nothing_through_another_users_link() {
    if !need("root", is_root()) {
        return;
    }
    let control = Control::fresh();
    control.sh("mkdir victim; touch victim/lock; ln -s victim session; chown -h 4242 session");
    for name in ["session", "session/"] {
        let script = format!("opcontrol --status --session-dir={name}");
        control.assert_fails(&script, "another user's symbolic link");
    }
    assert!(control.scratch.path("victim/lock").exists());
}

#[test]
fn a_link_in_place_of_the_socket_is_not_followed() {
    let control = Control::fresh();
    let other = UnixListener::bind(control.scratch.path("other")).unwrap();
    other.set_nonblocking(true).unwrap();
    let status = control.output(
        "mkdir session; ln -s ../other session/opd_control
         timeout 60 opcontrol --status --session-dir=session",
    );
    assert!(status.starts_with("Daemon not running\n"), "{status}");
    assert!(other.accept().is_err());
}

#[test]
fn a_reader_of_the_settings_cannot_hold_up_opcontrol() {
    let control = Control::fresh();
    control.sh("opcontrol --session-dir=session --no-vmlinux");
    let open_to_others = control.output("chmod 755 state; find state -perm /077");
    let lock = |path| {
        let file = std::fs::File::open(control.scratch.path(path)).unwrap();
        file.lock().map(|()| file).unwrap()
    };
    let _held: Vec<_> = open_to_others.lines().map(lock).collect();
    control.sh("timeout 60 opcontrol --status");
}
