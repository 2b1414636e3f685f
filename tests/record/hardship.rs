//! Tight limits, overflowing rings, vanishing files and long runs.

use std::time::{Duration, Instant};

use test_support::need;

use super::*;

/// Records `event` and reports. operf is stopped during `unseen`, and runs again for `seen`.
fn record_with_a_gap(scratch: &Scratch, event: &str, unseen: &str, seen: &str) -> Ran {
    // Each sample takes tens of kilobytes of the ring. The command lives on until the ring has
    // room again, for an older kernel reports a loss only with the next record.
    scratch.write(
        "job",
        format!("kill -STOP $PPID; {unseen}; kill -CONT $PPID; sleep 1; {seen}"),
    );
    scratch.sh(&format!(
        "operf --unwind=dwarf -e {event} sh job; opreport -l"
    ))
}

#[test]
fn samples_lost_while_the_recorder_is_stopped_are_counted_and_shown() {
    if !need_perf_events() {
        return;
    }
    // The timer's periods are drawn for each run, so only another event owes a known number of
    // samples. This program has 50,000 faults, and each program a hundred more as it starts.
    let scratch = with("fault_burst", "");
    let ran = record_with_a_gap(&scratch, "PAGE_FAULTS:50", "./fault_burst", "ls");
    let books = current(&scratch).books;
    assert!(books.lost_by_kernel > 500, "{books:?}");
    assert_near((books.received + books.lost_by_kernel) as f64, 1000.0, 0.03);
    assert_has(
        &ran.stderr,
        &format!(
            " * * * ATTENTION: The kernel lost {} samples. * * *",
            books.lost_by_kernel
        ),
    );
    assert_eq!(
        ran.stderr
            .matches("WARNING: Lost samples detected!")
            .count(),
        2,
        "{}",
        ran.stderr
    );
}

#[test]
fn time_whose_samples_were_lost_stays_in_the_total_and_goes_to_no_idle_task() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let ran = record_with_a_gap(&scratch, "TIMER:1000000", "./spin 1000", "./spin 100 2");
    let report = SymbolReport::parse(&ran.stdout);
    assert!(report.samples("[not sampled]") > 400, "{ran:?}");
    assert_near(report.total() as f64, 1200.0, 0.2);
    // Only unfinished periods are divided among the tasks, and each has under four on a CPU.
    let unfinished = 4 * host::online_cpus().unwrap().len() as u64;
    let of_sleep = timeline::of_thread(&current(&scratch), "sleep").total();
    assert!(of_sleep < unfinished + 20, "{ran:?}");
}

#[test]
fn a_process_whose_start_was_lost_is_read_again() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    // The ring of one CPU is full when `late` starts there, and it runs on long after that.
    scratch.write(
        "job",
        "kill -STOP $PPID; ./spin 600; ./late 2000 & sleep 0.3; kill -CONT $PPID; wait",
    );
    scratch.sh(
        "cp spin late; cpu=$(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
         operf --unwind=dwarf -e TIMER:1000000 taskset -c $cpu sh job",
    );
    assert!(current(&scratch).books.lost_by_kernel > 300);
    let late = symbols(&scratch, "image:./late");
    assert!(late.total() > 500 && late.samples("half") > 200, "{late:?}");
}

#[test]
fn without_lockable_memory_the_rings_shrink() {
    if !need_perf_events() || !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let scratch = with("spin", "-fno-omit-frame-pointer");
    let ran = as_user(
        &scratch,
        "ulimit -l 0; operf -g ./spin 500 >/dev/null; opreport -l",
    );
    // The allowance is shared by all of the user's profilers, and others may have used it up.
    if ran.status == Some(0) {
        SymbolReport::parse(&ran.stdout).assert_shares(&SPIN_SHARES, 5.0);
    } else {
        assert_has(&ran.stderr, "ulimit -l");
    }
}

#[test]
fn a_kernel_without_the_newer_attributes_gives_the_same_profile() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "-fomit-frame-pointer");
    scratch.sh("cc -shared -fPIC -o old.so \"$WORKLOADS/old_kernel.c\" -ldl");
    let ran =
        scratch.sh("LD_PRELOAD=./old.so operf -g env -u LD_PRELOAD nice sh -c 'exec ./spin 1200'");
    assert_has(&ran.stderr, "old kernel: refused");
    symbols(&scratch, "image:./spin").assert_shares(&SPIN_SHARES, 3.0);
    assert_has(
        &scratch.sh("opreport --format=folded").stdout,
        ";main;outer;half ",
    );
}

#[test]
fn the_descriptor_limit_is_raised_or_named() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let target = scratch.start("./spin 600000 40");
    let threads = format!("/proc/{}/task", target.0.id());
    wait_until("all threads run", || {
        std::fs::read_dir(&threads).unwrap().count() == 40
    });
    signal(&scratch, "STOP", &target);
    let operf = format!("operf --duration 0.1 --pid {}", target.0.id());
    scratch.sh(&format!("ulimit -Sn 40; {operf}"));
    let ran = scratch.try_sh(&with_descriptors(40, &operf));
    assert_eq!(ran.status, Some(2));
    assert_has(&ran.stderr, "40 threads on ");
    // The limit that is named leaves no room for two rates, and does for one.
    let named = ran.stderr.split("need ulimit -n ").nth(1).unwrap();
    let named = named.split('.').next().unwrap().parse().unwrap();
    assert!(named < 41 * host::online_cpus().unwrap().len() + 200);
    scratch.sh(&with_descriptors(named, &operf));
    let profile = current(&scratch);
    let (_, event) = profile.events().next().unwrap();
    assert!(event.name != "TIMER" || event.count == 1_000_000);
    // Root gets past the hard limit, except in a container.
    if scratch.try_sh("ulimit -n 40; ulimit -n 1000").status == Some(0) {
        scratch.sh(&format!("ulimit -n 40; {operf}"));
    }
}

#[test]
fn an_ordinary_user_with_file_capabilities_gets_the_kernel_and_the_vdso() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("clock_reads", "");
    let grant = "for tool in operf ocount; do cp $(type -p $tool) capable-$tool
                 setcap cap_perfmon=ep capable-$tool; done";
    if !need("file capabilities", scratch.try_sh(grant).status == Some(0)) {
        return;
    }
    let ran = scratch.sh(
        "cc -O2 -o without_auxv \"$WORKLOADS/without_auxv.c\"; chmod 777 .
         ./without_auxv ./capable-ocount -e TIMER:0:0:1 true
         ./without_auxv ./capable-operf -e TIMER:1000000 ./clock_reads",
    );
    assert!(!ran.stderr.contains("user space only"), "{ran:?}");
    let profile = current(&scratch);
    let vdso = profile
        .images()
        .find(|(_, image)| image.kind == profile::ImageKind::Vdso);
    assert!(matches!(
        vdso.unwrap().1.identity,
        profile::Identity::BuildId(_)
    ));
}

#[test]
fn a_binary_that_is_truncated_or_becomes_a_fifo_does_no_harm() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let job = "for i in 1 2 3 4 5; do cp spin a$i; cp spin b$i; ./a$i 20; : >a$i; ./b$i 20; rm b$i; mkfifo b$i; done";
    scratch.sh(&format!("operf -g sh -c '{job}; ./spin 200'"));
    assert!(symbols(&scratch, "image:./spin").samples("half") > 0);
    assert_eq!(symbols(&scratch, "").total(), current(&scratch).total());
}

/// Processes, threads and binaries come and go for `SOAK_SECONDS`, or for 24 seconds.
#[test]
fn memory_and_descriptors_stay_flat_under_churn() {
    if !need_perf_events() {
        return;
    }
    let seconds = std::env::var("SOAK_SECONDS").map_or(24, |text| text.parse().unwrap());
    let scratch = with("short_threads", "");
    let job = "while :; do cp short_threads copy; ./copy 20; rm copy; ls / | sort; done >/dev/null";
    let mut operf = start_operf(&scratch, &format!("operf -e TIMER:500000 sh -c '{job}'"));
    let process = format!("/proc/{}", operf.0.id());
    // A new file has a handle until the counting thread takes that. So the most descriptors at any
    // moment tell only how long a busy machine has held that thread up.
    let figures_of_a_third = || {
        let (began, mut peak, mut open) = (Instant::now(), 0, Vec::new());
        while began.elapsed() < Duration::from_secs(seconds) / 3 {
            let status = scratch.read(format!("{process}/status"));
            let kilobytes = status
                .split_once("RssAnon:")
                .unwrap()
                .1
                .split_whitespace()
                .next()
                .unwrap();
            peak = peak.max(kilobytes.parse::<u64>().unwrap());
            let descriptors = std::fs::read_dir(format!("{process}/fd")).unwrap();
            let files = Vec::from_iter(descriptors.flat_map(|entry| entry?.path().read_link()));
            let copies = files
                .iter()
                .filter(|f| f.to_string_lossy().contains("/copy"));
            open.push((files.len(), copies.count()));
            std::thread::sleep(Duration::from_millis(200));
        }
        open.sort_unstable();
        let (descriptors, copies) = open[open.len() / 2];
        (peak, descriptors, copies)
    };
    let [_warming_up, middle, last] = [(); 3].map(|()| figures_of_a_third());
    signal(&scratch, "INT", &operf);
    assert_eq!(status_of(&mut operf), Some(0));
    println!("(peak kB, median descriptors, copies among them): {middle:?}, then {last:?}");
    assert!(
        last.0 <= middle.0 + middle.0 / 5 + 1024 && last.1 <= middle.1 + 4 && last.2 <= 8,
        "{middle:?}, then {last:?}"
    );
}
