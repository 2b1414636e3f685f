//! Starting, stopping, and what the command and the session are left with.

use test_support::need_programs;

use super::*;

fn is_running(scratch: &Scratch, pid_file: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", scratch.read(pid_file).trim()));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn a_signal_finishes_the_profile_and_leaves_nothing_running() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.write(
        "job",
        "trap 'echo >cleaned; exit' INT TERM HUP\n(setsid sleep 600 & echo $! >orphan)\n\
         ./spin 100; sleep 600 & echo $! >child; wait",
    );
    for (name, ignored) in [
        ("INT", "INT"),
        ("INT", "USR1"),
        ("TERM", "USR1"),
        ("HUP", "USR1"),
    ] {
        scratch.sh("rm -f cleaned; : >child");
        let operf =
            format!("env --default-signal --ignore-signal={ignored} operf bash job >/dev/null");
        let mut operf = start_operf(&scratch, &operf);
        wait_until("the job waits", || !scratch.read("child").is_empty());
        signal(&scratch, name, &operf);
        assert_eq!(status_of(&mut operf), Some(0), "{name}");
        assert_eq!(
            scratch.read("log").rsplit_once("started\n").unwrap().1,
            "\nProfiling done.\n"
        );
        assert!(
            scratch.path("cleaned").exists(),
            "{name} gave no chance to clean up"
        );
        assert!(
            !is_running(&scratch, "child") && !is_running(&scratch, "orphan"),
            "{name}"
        );
        assert!(current(&scratch).runs[0].finished);
        symbols(&scratch, "image:./spin").assert_shares(&SPIN_SHARES, 10.0);
    }
}

#[test]
fn a_command_that_ignores_signals_is_killed_and_a_bystander_is_not() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("sleep 600 >/dev/null 2>&1 & echo $! >bystander
        exec operf --duration=1.5 bash -c 'trap \"\" TERM; echo $$ >stubborn; exec sleep 600'");
    let survivors = (
        is_running(&scratch, "stubborn"),
        is_running(&scratch, "bystander"),
    );
    scratch.sh("kill $(cat bystander)");
    assert_eq!(survivors, (false, true));
}

#[test]
fn a_report_right_after_the_interrupt_is_whole() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let ran = scratch.sh(
        "operf -e TIMER:200000 sh -c './spin 400 >time; touch done; sleep 600' & pid=$!
        until [ -e done ]; do sleep 0.01; done
        kill -INT $pid; opreport -l; wait $pid",
    );
    assert_eq!(
        SymbolReport::parse(&ran.stdout).total(),
        symbols(&scratch, "").total()
    );
    let time = scratch.read("time").trim().parse().unwrap();
    assert_near(
        symbols(&scratch, "image:./spin").total() as f64 * 200_000.0,
        time,
        0.1,
    );
}

#[test]
fn the_command_gets_the_state_that_it_would_have_had_without_us() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let shows = "grep -hE '^(Sig(Blk|Ign)|Umask|Max)' /proc/self/status /proc/self/limits";
    for setup in [
        "",
        "trap '' INT PIPE HUP; ulimit -Sn 333; umask 027; exec 7</dev/null <&-;",
    ] {
        for command in [shows, "ls /proc/self/fd", "env -u _"] {
            let run = |tool| {
                scratch
                    .sh(&format!(
                        "{setup} env --ignore-signal=CHLD --block-signal=USR1 {tool} {command}"
                    ))
                    .stdout
            };
            assert_eq!(run("operf"), run(""), "{setup} {command}");
            assert_eq!(run("ocount -f /dev/null"), run(""), "{setup} {command}");
        }
    }
}

#[test]
fn the_commands_status_is_told_and_passed_on_only_on_request() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    assert_has(
        &scratch.sh("operf sh -c 'exit 3'").stderr,
        "profiled app exited with the following status: 3\n",
    );
    assert_has(
        &scratch.sh("operf sh -c 'kill $$'").stderr,
        "profiled app killed by signal 15\n",
    );
    assert_eq!(
        scratch.try_sh("operf --exit-status sh -c 'exit 3'").status,
        Some(3)
    );
    assert_eq!(
        scratch.try_sh("operf --exit-status sh -c 'kill $$'").status,
        Some(143)
    );
}

#[test]
fn runs_rotate_unless_they_append() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("mkdir 'a b'; cp spin other; operf -l -d 'a b' ./other 50; operf --session-dir='a b' ./spin 1200");
    let report = |words| symbols(&scratch, &format!("--session-dir='a b' {words}"));
    assert_eq!(
        report("session:previous").total(),
        report("session:previous ./other").total()
    );
    let before = report("").total();
    scratch.sh("operf --append --no-classic -d 'a b' ./spin 600");
    assert_near(report("").total() as f64, before as f64 * 1.5, 0.15);
    assert!(report("session:previous ./other").total() > 0);
}

#[test]
fn the_sample_tree_is_left_out_on_request() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("operf ./spin 50; operf --no-classic ./spin 50");
    let has_tree = |session| {
        scratch
            .path(format!("oprofile_data/samples/{session}/{{root}}"))
            .exists()
    };
    assert_eq!((has_tree("previous"), has_tree("current")), (true, false));
}

#[test]
fn options_follow_gnu_rules_and_end_at_the_command() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let ran = scratch
        .sh("operf -tceTIMER:900000 --event PAGE_FAULTS:7 --e=TIMER:800000 --call echo -s --pid");
    assert_eq!(ran.stdout, "-s --pid\n");
    let counts: Vec<_> = current(&scratch)
        .events()
        .map(|(_, event)| event.count)
        .collect();
    assert_eq!(counts, [7, 800_000, 900_000]);
    let version = scratch.sh("operf --vers").stdout;
    assert!(
        version.starts_with("operf: oprofile 1.5.0 compiled on "),
        "{version}"
    );
    assert!(version.ends_with(&format!(" (oprofile-rs {})\n", env!("CARGO_PKG_VERSION"))));
    for flag in [
        "--help",
        "-u",
        "--ver true",
        "--se true",
        "",
        "-p 1 true",
        "-s --cgroup /",
        "--children true",
        "-V nonsense true",
    ] {
        let ran = scratch.try_sh(&format!("operf {flag}"));
        assert_eq!((ran.status, ran.stdout.as_str()), (Some(1), ""), "{flag}");
        assert_has(
            &ran.stderr,
            "usage: operf [ options ] [ --system-wide | --pid <pid> | [ command [ args ] ] ]\nSee operf man page for details.\n",
        );
    }
}

#[test]
fn a_delay_leaves_out_the_start_and_a_duration_the_end() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("cp spin early; cp spin late");
    // The second program starts only once the delay is over.
    let job = "sh -c './early 1; until grep -q started log; do sleep 0.05; done; ./late 600'";
    scratch.sh(&format!("operf --delay=3.5 {job} 2>log"));
    symbols(&scratch, "image:./late").assert_shares(&SPIN_SHARES, 5.0);
    assert_eq!(scratch.try_sh("opreport image:./early").status, Some(1));

    assert_has(
        &scratch.sh("operf --delay=600 true").stderr,
        "ended during --delay",
    );

    let mut target = scratch.start("./spin 600000");
    let pid = format!("--pid {}", target.0.id());
    let mut subjects = vec!["./spin 600000", &pid];
    subjects.extend(is_root().then_some("--system-wide"));
    for subject in subjects {
        scratch.sh(&format!("operf --delay 0.2 --duration 0.7 {subject}"));
        assert!(
            symbols(&scratch, "image:./spin").samples("half") > 0,
            "{subject}"
        );
    }
    assert!(
        target.0.try_wait().unwrap().is_none(),
        "an attached process is never signalled"
    );
}

#[test]
fn a_recorder_works_as_the_first_process_of_a_container() {
    if !need_perf_events() {
        return;
    }
    if test_support::need("root", is_root()) && need_programs(&["unshare"]) {
        let scratch = with("spin", "");
        scratch.sh("unshare --pid --fork --mount-proc operf ./spin 1200");
        symbols(&scratch, "").assert_shares(&SPIN_SHARES, 3.0);
    }
}

#[test]
fn a_terminal_gets_a_status_line() {
    if !need_perf_events() || !need_programs(&["script"]) {
        return;
    }
    let scratch = with("spin", "");
    let target = scratch.start("./spin 600000");
    let operf = format!("operf --duration 1 --pid {}", target.0.id());
    assert_has(
        &scratch
            .sh(&format!("TERM=xterm script -qec '{operf}' /dev/null"))
            .stdout,
        " samples, 0 lost",
    );
    assert!(!scratch.sh(&operf).stderr.contains(" samples, "));
}
