//! A run that cannot start says why, fails, and leaves the last profile alone.

use test_support::need;

use super::*;

#[test]
fn a_refused_run_keeps_the_last_profile() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("forbid_perf", "");
    scratch.sh("operf -e TIMER:100000:0:0:1 ls -lR /usr/include >/dev/null
        touch plain; echo text >text; echo '#!/absent' >script; chmod +x text script");
    let sessions = || {
        scratch
            .sh("find oprofile_data -path '*/samples/*/*' -type f -exec cksum {} + | sort")
            .stdout
    };
    let before = sessions();
    // An ordinary user is refused sooner, for asking for the kernel.
    let other_modes = is_root().then_some(("operf -a -e TIMER:100000:0:1:0 true", 1, "TIMER"));
    let refused = [
        (
            "operf absent",
            1,
            "Problem finding app name absent. Aborting.",
        ),
        (
            "operf ./absent",
            1,
            "Non-existent app name \"./absent\": No such file",
        ),
        ("operf ./plain a", 1, "/plain a: Permission denied"),
        ("operf ./text", 1, "start with #!"),
        ("operf ./script", 1, "interpreter"),
        (
            "operf -e NOPE:100000 true",
            1,
            "Error retrieving info for event NOPE:100000",
        ),
        ("operf -e TIMER:5 true", 1, "below the minimum 10000"),
        ("operf -e '' true", 1, "event"),
        (
            "operf -d absent true",
            1,
            "stat operation on passed session-dir failed: No such file",
        ),
        (
            "operf -d plain true",
            1,
            "Passed session-dir plain is not a directory",
        ),
        (
            "operf -k text true",
            1,
            "The specified vmlinux file (text) does not seem to be valid.",
        ),
        ("operf --pid 1,x", 1, "such as 1234 or 1234,1240"),
        ("operf --unwnd=fp true", 1, "'--unwind'"),
        ("operf --duration=-1 true", 1, "number of seconds"),
        (
            "operf --pid 2147483647",
            2,
            "Unable to find process information for process 2147483647.",
        ),
        ("./forbid_perf operf true", 2, "seccomp"),
        ("./forbid_perf op-check-perfevents", 1, "seccomp"),
    ];
    for (command, status, cause) in refused.into_iter().chain(other_modes) {
        let ran = scratch.try_sh(command);
        assert_eq!(ran.status, Some(status), "{command}: {ran:?}");
        assert_has(&ran.stderr, cause);
        assert_eq!(sessions(), before, "{command}");
    }
    assert_has(
        &scratch.sh("./forbid_perf operf --version").stdout,
        "oprofile 1.5.0",
    );
    assert_eq!(scratch.sh("op-check-perfevents").stdout, "");
}

#[test]
fn the_search_skips_what_cannot_be_run() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let ran = scratch
        .sh("mkdir -p a/echo b; touch b/echo; PATH=/absent:$PWD/a:$PWD/b:$PATH operf echo found");
    assert_eq!(ran.stdout, "found\n");
}

#[test]
fn a_second_recorder_in_one_directory_is_refused() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let mut first = start_operf(&scratch, "operf sleep 600");
    let second = scratch.try_sh("operf touch ran");
    signal(&scratch, "INT", &first);
    assert_eq!(
        (second.status, scratch.path("ran").exists()),
        (Some(1), false),
        "{second:?}"
    );
    assert_eq!(status_of(&mut first), Some(0));
}

#[test]
fn an_ordinary_user_is_told_what_whole_cpus_take() {
    if !need_perf_events() || !need("perf_event_paranoid 1 or 2", (1..=2).contains(&paranoia())) {
        return;
    }
    let scratch = Scratch::default();
    for (command, what) in [
        ("operf -s", "system-wide profiling"),
        ("ocount -s", "system-wide event counting"),
    ] {
        let ran = as_user(&scratch, command);
        assert_eq!(ran.status, Some(1));
        assert_has(
            &ran.stderr,
            &format!(
                "To do {what}, either you must be root or\n/proc/sys/kernel/perf_event_paranoid must be set to 0 or -1.\n"
            ),
        );
    }
}
