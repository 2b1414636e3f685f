//! ocount.

use test_support::{need, need_perf_events, need_programs};

use super::*;

/// The fields of each row of `--brief-format`.
fn rows(output: &str) -> Vec<Vec<&str>> {
    output
        .lines()
        .filter(|line| line.contains(','))
        .map(|line| line.split(',').collect())
        .collect()
}

fn number(field: &str) -> f64 {
    field.trim().parse().unwrap()
}

/// Runs ocount until its announcement, then `meanwhile`, and returns its results.
fn count_during(scratch: &Scratch, flags: &str, meanwhile: impl FnOnce()) -> String {
    scratch.write("out", "");
    let mut ocount = scratch.start(&format!("ocount -b -e TIMER -f counts {flags} >out 2>log"));
    let line = format!(
        "ocount: Press Ctl-c or 'kill -SIGINT {}' to stop counting\n",
        ocount.0.id()
    );
    wait_until("ocount counts", || scratch.read("out") == line);
    meanwhile();
    signal(scratch, "TERM", &ocount);
    assert_eq!(status_of(&mut ocount), Some(0));
    scratch.read("counts")
}

#[test]
fn page_faults_agree_with_perf() {
    if !need_perf_events() || !need_programs(&["perf"]) {
        return;
    }
    let scratch = Scratch::default();
    let work = "sh -c 'ls -lR /usr/include | sort >/dev/null'";
    let ours = scratch
        .sh(&format!("ocount -b -e PAGE_FAULTS {work}"))
        .stdout;
    let theirs = scratch
        .sh(&format!("perf stat -x, -e page-faults {work}"))
        .stderr;
    assert_near(number(rows(&ours)[0][1]), number(rows(&theirs)[0][0]), 0.05);
}

#[test]
fn instructions_are_counted_or_refused_with_the_events_that_work() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let ran = scratch.try_sh("ocount -b -e INST_RETIRED -- sleep 1");
    if scratch.sh("ophelp -d").stdout.starts_with("TIMER") && ran.status != Some(0) {
        assert_eq!(ran.stdout, "");
        ["INST_RETIRED", "hardware counters", "TIMER", "PAGE_FAULTS"]
            .iter()
            .for_each(|p| assert_has(&ran.stderr, p));
    } else {
        assert!(number(rows(&ran.stdout)[0][1]) > 10_000.0, "{ran:?}");
    }
}

#[test]
fn the_default_event_is_the_one_that_ophelp_names() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let name = scratch.sh("ophelp -d | cut -d: -f1").stdout;
    assert_eq!(
        rows(&scratch.sh("ocount -b true").stdout)[0][0],
        name.trim()
    );
}

#[test]
fn a_command_is_counted_with_its_threads_and_children() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let ran = scratch.sh("ocount -b -e TIMER -f counts sh -c './spin 200 3; exit 4'");
    assert_near(
        number(rows(&scratch.read("counts"))[0][1]),
        number(&ran.stdout),
        0.15,
    );
    assert_has(
        &ran.stderr,
        "app process exited with the following status: 4\n",
    );
    assert_eq!(
        scratch.try_sh("ocount --exit-status sh -c 'exit 4'").status,
        Some(4)
    );
    assert_has(
        &scratch.sh("ocount ./spin 1").stdout,
        &format!("for {}:\n", scratch.path("spin").display()),
    );
}

#[test]
fn intervals_add_up_and_their_limit_ends_the_command() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let time = scratch
        .sh("ocount -b -e TIMER -i 140 -f counts ./spin 450")
        .stdout;
    let counts = scratch.read("counts");
    let (stamps, counts): (Vec<_>, Vec<_>) = rows(&counts)
        .into_iter()
        .partition(|row| row[0] == "timestamp");
    assert!(
        stamps.len() >= 4 && stamps.len() == counts.len(),
        "{stamps:?}"
    );
    assert_near(
        counts.iter().map(|row| number(row[1])).sum(),
        number(&time),
        0.15,
    );

    let limited = scratch
        .sh("ocount -e TIMER --time-interval 100:3 sleep 600")
        .stdout;
    assert_eq!(
        limited
            .matches("\nCurrent time (seconds since epoch): ")
            .count(),
        3
    );
    assert!(
        !limited.contains("not counted") && !limited.contains("actively"),
        "{limited}"
    );
}

#[test]
fn running_threads_get_a_row_each_and_a_missing_id_costs_only_itself() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let target = scratch.start("./spin 600000 3");
    let pid = target.0.id();
    wait_until("all threads run", || {
        std::fs::read_dir(format!("/proc/{pid}/task"))
            .unwrap()
            .count()
            == 3
    });
    let work = || drop(scratch.sh("./spin 200"));

    let counts = count_during(&scratch, &format!("-t -p 2147483647,{pid},{pid}"), work);
    assert_eq!(
        rows(&counts)
            .iter()
            .filter(|row| number(row[2]) > 0.0)
            .count(),
        3,
        "{counts}"
    );
    assert_has(&scratch.read("log"), "2147483647");
    let counts = count_during(&scratch, &format!("-t -r {pid}"), work);
    assert_eq!(
        rows(&counts).iter().map(|row| row[0]).collect::<Vec<_>>(),
        [pid.to_string()]
    );
}

#[test]
fn cpus_get_a_row_each() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let (scratch, online) = (Scratch::default(), perf::online_cpus().unwrap());
    let cpus = |flags: &str| -> Vec<u32> {
        rows(&count_during(&scratch, flags, || ()))
            .iter()
            .map(|row| row[0].parse().unwrap())
            .collect()
    };
    assert_eq!(cpus("--system-wide -c"), online);
    assert_eq!(cpus(&format!("-c -C {}", online[0])), online[..1]);
}

#[test]
fn what_cannot_be_counted_fails_with_its_cause() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    for (flags, cause) in [
        (
            "",
            "You must either pass in the name of a command or app to run or specify a run mode",
        ),
        (
            "-s -p 1",
            "Run mode system-wide is incompatible with process-list",
        ),
        ("-C 99999", "Specified CPU 99999 is not valid"),
        (
            "-c true",
            "The --separate-cpu option is only valid with --system-wide or --cpu-list.",
        ),
        (
            "-t true",
            "The --separate-thread option is only valid with --process_list or --thread_list.",
        ),
        ("-i soon true", "ocount: Invalid numeric value for"),
        (
            "-p 2147483647",
            "No valid tasks to monitor -- quitting.\nError running ocount\n",
        ),
        ("-f absent/counts touch ran", "absent/counts: No such file"),
        ("-f /dev/full true", "No space left"),
        ("/dev/null", "Failed to exec /dev/null: Permission denied"),
    ] {
        let ran = scratch.try_sh(&format!("ocount {flags}"));
        assert!(matches!(ran.status, Some(1 | 2)), "{flags}: {ran:?}");
        assert_has(&ran.stderr, cause);
    }
    assert!(!scratch.path("ran").exists());
}

#[test]
fn a_program_that_the_kernel_will_not_measure_draws_a_warning() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh(
        "install -m 2755 -g 4242 spin group; install -m 4755 spin user
         install -m 711 spin secret",
    );
    for tool in ["ocount", "operf"] {
        let told = |program| scratch.sh(&format!("{tool} ./{program} 1")).stderr;
        assert_has(
            &told("group"),
            "/group is set-group-ID, and the kernel stops",
        );
        assert!(!(told("user") + &told("secret")).contains("the kernel stops"));
    }
    if need("perf events for ordinary users", paranoia() <= 2) {
        let told = as_user(&scratch, "ocount ./user 1; ocount ./secret 1").stderr;
        assert_has(&told, "/user is set-user-ID");
        assert_has(&told, "/secret is not readable");
    }
}
