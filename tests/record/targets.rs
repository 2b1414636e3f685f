//! The right processes are profiled, as they would run without us, and those left out are told of.

use test_support::{need, need_programs};

use super::*;

#[test]
fn the_command_gets_its_name_as_it_was_typed() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("mkdir env; ln -s /bin/sh env/sh");
    for tool in ["operf", "ocount -f /dev/null"] {
        for name in ["env/sh", "./env/../env/sh", "sh"] {
            let ran = scratch.sh(&format!("{tool} {name} -c 'echo $0'"));
            assert_eq!(ran.stdout.trim(), name);
        }
    }
}

#[test]
fn a_command_that_leaves_a_daemon_behind_is_told_of() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    for tool in ["operf", "ocount"] {
        let told = scratch.sh(&format!(
            "{tool} sh -c 'sleep 600 >/dev/null 2>&1 & echo $! >daemon'; kill $(cat daemon)"
        ));
        assert_has(&told.stderr, "still run");
        assert_has(&told.stderr, &format!(" {}", scratch.read("daemon")));
        let told = scratch.sh(&format!("{tool} sh -c 'true | true'"));
        assert!(!told.stderr.contains("still run"), "{told:?}");
    }
}

#[test]
fn busy_children_from_before_the_attach_are_told_of() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let parent = scratch.start("sh -c './spin 600000 & echo $! >child; wait'");
    wait_until("the child runs", || {
        scratch.try_sh("test -s child").status == Some(0)
    });
    let ran = scratch.try_sh(&format!(
        "trap 'kill $(cat child)' EXIT; operf --duration 1 --pid {}; opreport",
        parent.0.id()
    ));
    let child = scratch.read("child");
    assert_has(&ran.stderr, &format!("meanwhile: {}.", child.trim()));
    assert_has(&ran.stderr, "Add --children");
    assert!(!ran.stderr.contains("too short or idle"), "{ran:?}");
}

#[test]
fn several_processes_are_profiled_until_the_last_has_ended() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    for separator in [",", " --pid "] {
        scratch.sh("rm -f go; cp spin other");
        let start = |command| {
            scratch.start(&format!(
                "sh -c 'until [ -e go ]; do sleep 0.01; done; exec {command}' >/dev/null"
            ))
        };
        let targets = [start("./spin 100"), start("./other 400")];
        let [a, b] = targets.each_ref().map(|target| target.0.id());
        let command = format!("operf -e TIMER:1000000 --pid {a}{separator}{b},{a} >/dev/null");
        let mut operf = start_operf(&scratch, &command);
        scratch.write("go", "");
        assert_eq!(status_of(&mut operf), Some(0));
        assert_near(symbols(&scratch, "image:./spin").total() as f64, 100.0, 0.2);
        assert_near(
            symbols(&scratch, "image:./other").total() as f64,
            400.0,
            0.2,
        );
    }
}

#[test]
fn a_pid_namespace_that_has_the_outer_proc_does_not_mix_up_its_processes() {
    let scratch = with("spin", "");
    let has_namespaces = scratch.try_sh("unshare -pf --mount-proc true").status == Some(0);
    if !need_perf_events() || !need("pid namespaces", has_namespaces) {
        return;
    }
    // In both namespaces, the first process that is started gets the id 2.
    scratch.write("outer", "./bystander 600 & unshare -pf bash -e inner");
    scratch.write(
        "inner",
        "./spin 1500 2 >/dev/null & sleep 0.1
         ocount -b -e TIMER -i 300:1 -t -p $! >counts
         operf -e TIMER:1000000 -d attached --pid $!
         operf -e TIMER:1000000 --duration 2 sh -c './spin 200; sleep 600'",
    );
    let ran = scratch
        .try_sh("cp $(type -p sleep) bystander; mkdir attached; unshare -pf --mount-proc sh outer");
    if ran.status == Some(2) {
        // Before Linux 5.3 the ids cannot be translated.
        return assert_has(&ran.stderr, "--mount-proc");
    }
    assert_eq!(ran.status, Some(0), "{ran:?}");
    assert_eq!(scratch.read("counts").matches(",TIMER,").count(), 2);
    symbols(&scratch, "--session-dir=attached image:./spin").assert_shares(&SPIN_SHARES, 10.0);
    symbols(&scratch, "image:./spin").assert_shares(&SPIN_SHARES, 10.0);
}

#[test]
fn without_proc_that_is_the_first_advice() {
    let scratch = Scratch::default();
    if !need(
        "mount namespaces",
        scratch.try_sh("unshare -m true").status == Some(0),
    ) {
        return;
    }
    let ran = scratch.try_sh("unshare -m sh -c 'mount -t tmpfs none /proc; operf true'");
    assert!(
        ran.status == Some(1) && ran.stderr.starts_with("cannot use /proc"),
        "{ran:?}"
    );
}

#[test]
fn a_session_that_cannot_be_written_leaves_the_command_to_finish() {
    if !need_perf_events() || !need_programs(&["prlimit"]) {
        return;
    }
    let scratch = with("spin", "");
    // The job goes on until it has seen the notice, which so must come while it runs.
    scratch.write(
        "job",
        "prlimit --pid $PPID --fsize=1000
         until grep -q 'Sampling has stopped' log; do ./spin 100 >/dev/null; done
         ./spin 100 >finished",
    );
    let ran = scratch.try_sh("operf -e TIMER:100000 sh job 2>log");
    assert_eq!(ran.status, Some(4), "{}", scratch.read("log"));
    assert!(!scratch.read("finished").is_empty());
}

#[test]
fn counts_that_cannot_be_written_leave_the_command_to_finish() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "job",
        "until grep -q 'runs on' log; do sleep 0.01; done; touch finished",
    );
    let ran = scratch.try_sh("ocount -i 100 -f /dev/full sh job 2>log");
    assert_eq!(
        (ran.status, scratch.path("finished").exists()),
        (Some(1), true)
    );
}

#[test]
fn earlier_and_later_descendants_are_each_sampled_once() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("cp spin later; cp spin stranger; mkfifo go");
    scratch.write(
        "server",
        "( (touch ready; read _ <go; exec ./spin 300) & wait ); ./later 200",
    );
    let server = scratch.start("sh server >/dev/null");
    let _stranger = scratch.start("./stranger 2000 >/dev/null");
    wait_until("the grandchild runs", || scratch.path("ready").exists());
    let flags = format!("-e TIMER:1000000 --children --pid {}", server.0.id());
    let mut operf = start_operf(&scratch, &format!("operf {flags} >/dev/null"));
    scratch.write("go", "\n");
    assert_eq!(status_of(&mut operf), Some(0));
    assert_near(symbols(&scratch, "image:./spin").total() as f64, 300.0, 0.2);
    assert_near(
        symbols(&scratch, "image:./later").total() as f64,
        200.0,
        0.2,
    );
    assert_eq!(scratch.try_sh("opreport image:./stranger").status, Some(1));
    assert!(!scratch.read("log").contains("before the attach"));
}

#[test]
fn a_listed_process_may_end_during_the_delay() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let busy = scratch.start("./spin 600000");
    // The brief one lives until operf waits for it.
    scratch.sh(&format!(
        "sleep 600 & brief=$!
         operf -V all --delay 2 --duration 0.5 --pid $brief,{} >plan &
         until [ -s plan ]; do sleep 0.01; done; kill $brief; wait $!",
        busy.0.id()
    ));
    assert!(symbols(&scratch, "image:./spin").samples("half") > 0);
}

#[test]
fn the_whole_system_is_measured_for_as_long_as_a_command_runs() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("cp spin stranger");
    let _stranger = scratch.start("./stranger 600000");
    let ran = scratch.try_sh("operf -e TIMER:1000000 --exit-status -s sh -c './spin 300; exit 7'");
    assert_eq!(ran.status, Some(7), "{ran:?}");
    assert_near(symbols(&scratch, "image:./spin").total() as f64, 300.0, 0.3);
    assert!(symbols(&scratch, "image:./stranger").total() > 0);
    // A command that cannot start leaves that profile in place.
    assert_eq!(scratch.try_sh("operf -s /dev/null").status, Some(1));
    assert!(symbols(&scratch, "image:./spin").total() > 0);

    let counted = scratch.sh("ocount -b -e TIMER -s sleep 0.3").stdout;
    let all_cpus = 0.3e9 * host::online_cpus().unwrap().len() as f64;
    assert!(counting::number(counting::rows(&counted)[0][1]) >= 0.95 * all_cpus);
}

#[test]
fn new_flags_leave_abbreviations_their_meaning() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    for flag in ["--c", "--ca"] {
        let plan = scratch.sh(&format!("operf -V all {flag} true")).stdout;
        assert_has(&plan, "unwind: Some(");
    }
    for flag in ["--c 99999", "--c=99999", "--cp 99999"] {
        let told = scratch.try_sh(&format!("ocount {flag}")).stderr;
        assert_has(&told, "Specified CPU 99999 is not valid");
    }
}
