//! Programs with known shares get them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use test_support::need;

use super::*;

const TIMER: &str = "--events=TIMER:200000";

#[track_caller]
fn assert_covers(samples: u64, nanoseconds: &str) {
    assert_near(
        samples as f64 * 200_000.0,
        nanoseconds.trim().parse().unwrap(),
        0.1,
    );
}

#[test]
fn a_launched_program_gets_its_shares_and_its_cpu_time() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    for threads in [1, 4] {
        let cpu_time = scratch
            .sh(&format!("operf {TIMER} ./spin 500 {threads}"))
            .stdout;
        let report = symbols(&scratch, "");
        report.assert_shares(&SPIN_SHARES, 3.0);
        assert_covers(report.total(), &cpu_time);
    }
}

#[test]
fn an_attached_program_gets_them_too_and_ends_the_run() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    for threads in [1, 4] {
        // It stops itself before it has done any work.
        scratch.write(
            "stop.c",
            "#include <signal.h>\n__attribute__((constructor)) void stop(void) { raise(SIGSTOP); }",
        );
        scratch.sh("cc -O2 -pthread -o spin stop.c \"$WORKLOADS/spin.c\"");
        let spin = scratch.start(&format!("./spin 500 {threads} >time"));
        let stat = format!("/proc/{}/stat", spin.0.id());
        wait_until("spin has stopped", || {
            scratch.read(&stat).contains("(spin) T")
        });
        let mut operf = start_operf(
            &scratch,
            &format!("operf {TIMER} --pid {} >out", spin.0.id()),
        );
        signal(&scratch, "CONT", &spin);
        assert_eq!(status_of(&mut operf), Some(0));
        let stop = format!(
            "operf: Press Ctl-c or 'kill -SIGINT {}' to stop profiling\n",
            operf.0.id()
        );
        assert_eq!(scratch.read("out"), stop);
        let report = symbols(&scratch, "");
        report.assert_shares(&SPIN_SHARES, 3.0);
        assert_covers(report.total(), &scratch.read("time"));
    }
}

#[test]
fn threads_that_start_during_the_attach_count_once() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("late_threads", "");
    let mut command = scratch.command("./late_threads");
    let mut target = Running(
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut input = target.0.stdin.take().unwrap();
    let mut output = BufReader::new(target.0.stdout.take().unwrap()).lines();
    assert_eq!(output.next().unwrap().unwrap(), "ready");

    scratch.write("log", "");
    let mut operf = scratch.start(&format!(
        "operf {TIMER} -t -p {} >/dev/null 2>log",
        target.0.id()
    ));
    writeln!(input, "{}", operf.0.id()).unwrap();
    wait_until("operf has started", || {
        scratch.read("log").contains("started")
    });
    writeln!(input, "go").unwrap();
    let cpu_time = output.next().unwrap().unwrap();
    assert_eq!(status_of(&mut operf), Some(0));
    // The switches between 200 threads are part of their CPU time, so all functions count.
    assert_covers(symbols(&scratch, "--merge=all").total(), &cpu_time);
    let threads = scratch.sh("opreport --by=tid -n -i work");
    assert_eq!(threads.stdout.lines().count(), 200, "{threads:?}");
}

#[test]
fn libraries_loaded_in_turn_at_one_address_get_their_own_shares() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("plugins", "");
    scratch.sh("for p in first second; do cc -O2 -shared -fPIC -DPLUGIN=$p -o $p.so \"$WORKLOADS/plugins.c\"; done");
    scratch.sh(&format!("operf --exit-status {TIMER} ./plugins"));
    symbols(&scratch, "").assert_shares(&[("first", 75.0), ("second", 25.0)], 3.0);
}

#[test]
fn seven_thousand_short_processes_lose_next_to_nothing() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("operf -e TIMER:100000 bash -c 'for ((i = 0; i < 7000; i++)); do /bin/true; done'");
    let books = current(&scratch).books;
    assert!(books.received > 2000, "{books:?}");
    assert!(
        (books.lost_by_kernel + books.unplaced_total()) * 1000 < books.received,
        "{books:?}"
    );
}

#[test]
fn after_wrappers_the_application_is_the_last_program() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("operf -e TIMER:100000 env nice sh -c 'exec ./spin 300'");
    let (all, spin) = (symbols(&scratch, ""), symbols(&scratch, "image:./spin"));
    spin.assert_shares(&SPIN_SHARES, 3.0);
    assert!(spin.total() * 10 > all.total() * 9, "{all:#?}");
}

#[test]
fn each_thread_and_each_cpu_keeps_its_own_samples() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh(&format!("operf {TIMER} --separate-thread ./spin 300 3"));
    let threads: std::collections::BTreeSet<_> =
        current(&scratch).samples().map(|s| s.context.tid).collect();
    assert_eq!(threads.len(), 3);
    for tid in threads {
        assert_covers(
            symbols(&scratch, &format!("tid:{}", tid.unwrap())).total(),
            "300000000",
        );
    }

    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    let cpu = (0..rustix::thread::CpuSet::MAX_CPU)
        .rfind(|&cpu| allowed.is_set(cpu))
        .unwrap();
    let mut only = rustix::thread::CpuSet::new();
    only.set(cpu);
    rustix::thread::sched_setaffinity(None, &only).unwrap();
    scratch.sh(&format!("operf {TIMER} --separate-cpu ./spin 100"));
    rustix::thread::sched_setaffinity(None, &allowed).unwrap();
    assert_eq!(
        symbols(&scratch, &format!("cpu:{cpu}")).total(),
        current(&scratch).total()
    );
}

#[test]
fn several_events_get_a_column_each() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let time = scratch
        .sh(&format!(
            "operf {TIMER} -e page-faults:1,TIMER:200000:0:1:1 ./spin 300"
        ))
        .stdout;
    assert_covers(symbols(&scratch, "event:TIMER").total(), &time);
    let profile = current(&scratch);
    let (faults, _) = profile
        .events()
        .find(|(_, event)| event.count == 1)
        .unwrap();
    let samples = profile
        .samples()
        .filter(|sample| sample.context.event == faults);
    assert_eq!(
        samples.map(|s| s.count).sum::<u64>(),
        profile.books.coverage[&faults].counted
    );
}

#[test]
fn the_default_count_suits_the_run_and_is_the_true_one() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    // Where there are counters, this hides them, so that the default is the timer there too.
    scratch.sh("cc -shared -fPIC -o no_counters.so \"$WORKLOADS/no_counters.c\" -ldl");
    let count_for = |command: &str| {
        let ran = scratch.sh(&format!("LD_PRELOAD=$PWD/no_counters.so operf {command}"));
        let profile = current(&scratch);
        let events: Vec<_> = profile.events().map(|(_, event)| event).collect();
        assert_eq!((events.len(), events[0].name.as_str()), (1, "TIMER"));
        let time = ran.stdout.trim().parse().unwrap();
        assert_near((profile.total() * events[0].count) as f64, time, 0.15);
        events[0].count
    };
    let counts = ["./spin 80", "./spin 1200", "sh -c './spin 600; true'"].map(count_for);
    assert_eq!(counts, [100_000, 1_000_000, 1_000_000]);

    let default = scratch.sh("operf ./spin 80 >/dev/null; ophelp -d").stdout;
    let name = current(&scratch).events().next().unwrap().1.name.clone();
    assert_eq!(default.split(':').next(), Some(name.as_str()));
}

#[test]
fn the_work_of_the_shell_that_became_operf_is_not_missed_in_its_profile() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let operf = "exec operf -e TIMER:1000000:0:0:1";
    for script in [
        format!("./spin 500; {operf} ./spin 100"),
        format!(
            "./spin 500 & {operf} sh -c \"./spin 100; while [ -e /proc/$! ]; do sleep 0.3; done\""
        ),
    ] {
        let told = scratch.sh(&script).stderr;
        assert!(!told.contains("cover only"), "{script}: {told}");
    }
}

#[test]
fn a_directory_listing_gets_samples_for_anyone() {
    if !need_perf_events() {
        return;
    }
    let script = "operf ls -lR /usr/include >/dev/null; opreport --symbols";
    let scratch = Scratch::default();
    assert!(SymbolReport::parse(&scratch.sh(script).stdout).total() > 0);
    if need("perf events for ordinary users", paranoia() <= 2) {
        let ran = as_user(&Scratch::default(), script);
        assert!(SymbolReport::parse(&ran.stdout).total() > 0, "{ran:?}");
        assert_eq!(
            ran.stderr.matches("perf_event_paranoid").count(),
            usize::from(paranoia() == 2)
        );
    }
}

#[test]
fn kernel_samples_are_named_and_the_user_field_is_obeyed() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("operf -e TIMER:100000:0:1:0 dd if=/dev/urandom of=/dev/null bs=64k count=1000");
    let report = symbols(&scratch, "");
    assert_eq!(
        symbols(&scratch, "lib-image:/proc/kallsyms").total(),
        report.total()
    );
    let hottest = report.0[0].1.split(' ').next_back().unwrap();
    assert_has(&scratch.read("/proc/kallsyms"), &format!(" {hottest}\n"));
}

#[test]
fn the_whole_system_includes_programs_old_and_new() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("cp spin old");
    let _old = scratch.start("./old 100000");
    let mut operf = start_operf(&scratch, &format!("operf --system-wide {TIMER} >/dev/null"));
    let time = scratch.sh("./spin 500").stdout;
    signal(&scratch, "INT", &operf);
    let report = symbols(&scratch, "image:./spin");
    assert_eq!(status_of(&mut operf), Some(0));
    assert_eq!(
        symbols(&scratch, "image:./spin").total(),
        report.total(),
        "the first report was early"
    );
    println!("{}", scratch.read("log"));
    report.assert_shares(&SPIN_SHARES, 3.0);
    assert_near(
        report.total() as f64 * 200_000.0,
        time.trim().parse().unwrap(),
        0.2,
    );
    assert!(symbols(&scratch, "image:./old").samples("half") > 0);
}
