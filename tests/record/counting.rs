//! ocount.

use test_support::{need, need_perf_events, need_programs};

use super::*;

/// The fields of each row of `--brief-format`.
pub fn rows(output: &str) -> Vec<Vec<&str>> {
    output
        .lines()
        .filter(|line| line.contains(','))
        .map(|line| line.split(',').collect())
        .collect()
}

pub fn number(field: &str) -> f64 {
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

/// The timer's user part and its kernel part. [`count_during`] adds the whole.
const PARTS: &str = "-e TIMER:0:0:1,TIMER:0:1:0";
/// A command that spends nearly all its time in the kernel, and runs until it is ended.
const IN_KERNEL: &str = "dd if=/dev/urandom of=/dev/null bs=1M status=none";

/// The user time and the kernel time in `counts`, after checking that they add up to the whole.
#[track_caller]
fn split(counts: &str) -> (f64, f64) {
    let sum = |label| -> f64 {
        let fields = rows(counts).concat();
        let pairs = fields.windows(2).filter(|pair| pair[0] == label);
        pairs.map(|pair| number(pair[1])).sum()
    };
    let (user, kernel) = (sum("TIMER:0x0:0:1"), sum("TIMER:0x0:1:0"));
    // A block that was not divided has two such rows.
    let undivided = sum("TIMER:0x0:1:1") / 2.0;
    assert!(undivided < 0.25 * sum("TIMER"), "{counts}");
    assert_near(user + kernel + undivided, sum("TIMER"), 0.05);
    (user, kernel)
}

#[track_caller]
fn assert_mostly(part: f64, rest: f64) {
    assert!(part > 4.0 * rest, "{part} is not most beside {rest}");
}

/// Waits until `process` has used half a second more of CPU time.
fn let_run(process: &Running) {
    let ran = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(number).sum::<f64>()
    };
    let before = ran();
    wait_until("the process has run", || ran() >= before + 50.0);
}

#[test]
fn a_commands_time_is_divided_into_user_and_kernel_time() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let ocount = format!("ocount -b -e TIMER {PARTS} -f counts");
    let ran = scratch.sh(&format!(
        "{ocount} sh -c './spin 500; {IN_KERNEL} count=100'"
    ));
    let (user, kernel) = split(&scratch.read("counts"));
    assert_near(user, number(&ran.stdout), 0.25);
    assert!(kernel > 0.0);
    assert_has(&ran.stderr, "as time(1) does");

    // While it runs, the command's child has not been waited for.
    scratch.sh(&format!("{ocount} -i 300 sh -c './spin 600; true'"));
    let (user, kernel) = split(&scratch.read("counts"));
    assert_mostly(user, kernel);
}

#[test]
fn an_ordinary_user_gets_both_parts_of_the_time_and_no_false_notice() {
    if !need_perf_events() || !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let script = format!("ocount -b -e TIMER,PAGE_FAULTS {PARTS} {IN_KERNEL} count=200");
    let ran = as_user(&Scratch::default(), &script);
    let (user, kernel) = split(&ran.stdout);
    assert_mostly(kernel, user);
    assert!(!ran.stderr.contains("user space only"), "{ran:?}");
}

#[test]
fn the_time_of_running_processes_and_threads_is_divided() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    let count = |flags: &str, target: &Running| {
        let flags = format!("{PARTS} {flags} {}", target.0.id());
        split(&count_during(&scratch, &flags, || let_run(target)))
    };
    let (user, kernel) = count("-p", &scratch.start(IN_KERNEL));
    assert_mostly(kernel, user);
    let (user, kernel) = count("-t -r", &scratch.start(IN_KERNEL));
    assert_mostly(kernel, user);
    let (user, kernel) = count("-t -p", &scratch.start("./spin 600000 2"));
    assert_mostly(user, kernel);
}

#[test]
fn time_that_cannot_be_divided_is_labelled_as_the_whole() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("mkfifo go done");
    let target = scratch.start("sh -c 'while read x <go; do ./spin 400 >done; done'");
    let count = |flags| {
        let flags = format!("{PARTS} {flags} {}", target.0.id());
        count_during(&scratch, &flags, || drop(scratch.sh("echo >go; cat done")))
    };
    // The accounts of a process have the time of its children, and those of a thread do not.
    let (user, kernel) = split(&count("-p"));
    assert_mostly(user, kernel);
    let counts = count("-t -p");
    let labels: Vec<_> = rows(&counts).iter().map(|row| row[1]).collect();
    assert_eq!(labels, ["TIMER", "TIMER:0x0:1:1", "TIMER:0x0:1:1"]);
    assert_has(&scratch.read("log"), "cannot be had");
}

#[test]
fn the_time_of_cpus_is_divided() {
    if !need_perf_events() || !need("root", is_root()) {
        return;
    }
    let scratch = with("spin", "");
    let counts = count_during(&scratch, &format!("{PARTS} --system-wide"), || {
        scratch.sh("./spin 500");
    });
    assert!(split(&counts).0 > 350e6, "{counts}");
}

#[test]
fn the_right_task_is_counted_under_an_outer_namespaces_proc() {
    let scratch = with("spin", "");
    let unshare = "unshare --pid --fork --kill-child";
    let can_unshare = scratch.try_sh(&format!("{unshare} true")).status == Some(0);
    if !need_perf_events() || !need("a pid namespace", can_unshare) {
        return;
    }
    for flag in ["-p", "-r"] {
        let ocount = format!("ocount -b -f counts -e TIMER {PARTS} -i 1000:2 {flag} $!");
        scratch.sh(&format!("{unshare} sh -c './spin 600000 & {ocount}'"));
        let (user, kernel) = split(&scratch.read("counts"));
        assert_mostly(user, kernel);
    }
}

#[test]
fn processes_that_outlive_the_command_are_named() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let ran = scratch.sh("ocount sh -c 'sleep 600 >&- 2>&- & echo $! >pid'; kill $(cat pid)");
    let advice = format!("ocount --process-list {}", scratch.read("pid"));
    assert_has(&ran.stderr, &advice);
}

#[test]
fn repeated_lists_add_up() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let ids = |flags: String| -> Vec<u32> {
        let counts = count_during(&scratch, &flags, || ());
        rows(&counts)
            .iter()
            .map(|row| row[0].parse().unwrap())
            .collect()
    };
    let sleepers = [(); 2].map(|()| scratch.start("sleep 600"));
    let mut pids = sleepers.each_ref().map(|sleeper| sleeper.0.id());
    pids.sort_unstable();
    let [a, b] = pids;
    assert_eq!(ids(format!("-t -p {a} --process-list {b},{a}")), pids);
    assert_eq!(ids(format!("-t -r {a} -r {b} -e TIMER,")), pids);
    if let [a, b, ..] = host::online_cpus().unwrap()[..]
        && need("root", is_root())
    {
        assert_eq!(ids(format!("-c -C {a} -C {b}")), [a, b]);
    }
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
    let (scratch, online) = (Scratch::default(), host::online_cpus().unwrap());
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
        (
            "-s --cgroup /",
            "Run mode system-wide is incompatible with cgroup",
        ),
        (
            "-p 1 true",
            "Run mode process-list is incompatible with command",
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

#[test]
fn the_totals_of_a_cgroup_go_on_when_it_is_made_again() {
    let scratch = with("spin", "");
    let service = super::cgroups::Service::filtered(&scratch);
    let Some(service) = service.filter(|_| need_perf_events()) else {
        return;
    };
    // The second restart also takes the group above. Each service begins when ocount holds its
    // group open, so a busy machine cannot make ocount miss any of its time.
    scratch.write(
        "job",
        r#"held() { for fd in /proc/$PPID/fd/*; do [ "$fd" -ef "$G/inner" ] && return; done; false; }
           serve() {
               for _ in $(seq 3000); do held && break; sleep 0.02; done; sleep 0.2
               sh -c "sh join inner \$\$; exec ./spin $1" >>inside; sleep 0.3
           }
           : >inside; serve 300
           rmdir "$G/inner"; sleep 0.2; mkdir "$G/inner"; serve 200
           rmdir "$G/inner" "$G"; mkdir "$G" "$G/inner"; serve 400"#,
    );
    let count = |flags: &str| {
        let group = service.directory.display();
        let ocount = format!("ocount -b -e TIMER {flags} --cgroup \"$G/inner\" sh job");
        let ran = scratch.sh(&format!("export G='{group}'; {ocount}"));
        assert!(!ran.stderr.contains("warning"), "{ran:?}");
        let inside: f64 = scratch.read("inside").lines().map(number).sum();
        (ran.stdout, inside)
    };
    let (counts, inside) = count("-e TIMER:0:0:1");
    let [whole, user] = &rows(&counts)[..] else {
        panic!("{counts}");
    };
    assert_near(number(whole[1]), inside, 0.15);
    assert_near(number(user[1]), inside, 0.2);
    let is_divided = service.directory.join("cpu.stat").exists();
    assert_eq!(user[0] == "TIMER:0x0:0:1", is_divided, "{counts}");

    let (counts, inside) = count("--separate-cpu -i 100");
    let timers = rows(&counts).into_iter().filter(|row| row[1] == "TIMER");
    assert_near(timers.map(|row| number(row[2])).sum(), inside, 0.15);
}
