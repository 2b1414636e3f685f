//! `operf --explain` on a program with each cause, and on its healthy twin.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::time::Duration;

use test_support::{Scratch, is_root, need, need_perf_events, need_programs, wait_until};

use crate::{Explained, KINDS_OF_A_HEALTHY_RUN};

/// A busy machine truly gives these to any program.
const KINDS_OF_THE_HOST: [&str; 2] = ["cpu_shortage", "steal"];

fn with_workload() -> Option<Scratch> {
    let scratch = Scratch::default();
    scratch.sh("cc -O2 -g -pthread -o slow \"$WORKLOADS/slow.c\"");
    (need_perf_events() && need("root, for kernel stacks and wakers", is_root())).then_some(scratch)
}

fn record(scratch: &Scratch, words: &str) -> Explained {
    let told = scratch.sh(&format!("operf --explain {words}")).stderr;
    let explained = Explained::of(scratch, "");
    for finding in &explained.findings {
        assert!(told.contains(&finding.next), "{told}");
    }
    explained
}

fn check(cause: &str, kind: &str, words: &[&str]) {
    let Some(scratch) = with_workload() else {
        return;
    };
    record(&scratch, &format!("./slow {cause}")).expect(kind, words);
    let healthy = record(&scratch, &format!("./slow {cause} healthy"));
    let is_true = |kind| KINDS_OF_A_HEALTHY_RUN.contains(kind) || KINDS_OF_THE_HOST.contains(kind);
    assert!(healthy.kinds().iter().all(is_true), "{healthy:#?}");
}

#[test]
fn lock() {
    let words = ["in lookup (slow.c:", "\"janitor\"", "in rebuild_index"];
    check("lock", "lock", &words);
}

#[test]
fn peer() {
    check("peer", "peer", &["\"worker\"", "in ask_backend"]);
}

#[test]
fn sleep() {
    check("sleep", "sleep", &["\"worker\"", "in back_off"]);
}

#[test]
fn script() {
    check("script", "sleep", &["in nap"]);
}

#[test]
fn stopped() {
    check("stopped", "stopped", &["\"worker\""]);
}

#[test]
fn burst() {
    check("burst", "burst", &["list_everything"]);
}

#[test]
fn page_faults() {
    check("page_faults", "page_faults", &["in touch_fresh_pages"]);
}

#[test]
fn system_calls() {
    check("system_calls", "system_calls", &["in read_bytewise"]);
}

#[test]
fn allocator() {
    check("allocator", "allocator", &["in churn"]);
}

#[test]
fn an_idle_program_is_called_idle() {
    let Some(scratch) = with_workload() else {
        return;
    };
    let explained = record(&scratch, "./slow none");
    let kinds = explained.kinds();
    assert!(kinds.iter().all(|kind| KINDS_OF_THE_HOST.contains(kind)));
    assert!(!kinds.is_empty() || explained.summary.contains("was idle"));
}

#[test]
fn a_profile_of_cpu_time_gets_its_hot_lines_and_says_what_it_lacks() {
    let Some(scratch) = with_workload() else {
        return;
    };
    scratch.sh("mkdir 'my data'; operf -t -d 'my data' ./slow code");
    let explained = Explained::of(&scratch, "--session-dir='my data' time:0.02..");
    explained.expect("code", &["burn (burn.h:"]);
    assert!(explained.not_shown.contains("--wall-clock"));
}

#[test]
fn on_a_terminal_operf_says_what_to_run_next() {
    let Some(scratch) = with_workload() else {
        return;
    };
    let last_line = |command: &str| {
        let text = scratch.sh(&format!("script -qec 'operf {command}' /dev/null"));
        text.stdout.trim_end().lines().last().unwrap().to_owned()
    };
    assert!(last_line("sleep 0.4").starts_with("The program was running for only"));
    assert_eq!(
        last_line("-e PAGE_FAULTS:1000 true"),
        "Next: opreport --explain"
    );
    assert!(
        scratch
            .sh("operf true")
            .stderr
            .ends_with("Profiling done.\n")
    );
}

/// A cgroup with a quota of a tenth of a CPU, and a group below it.
struct Limited(String);

impl Limited {
    fn make(scratch: &Scratch) -> Option<Self> {
        let script = r#"
            if top=$(findmnt -nfo TARGET -t cgroup -O cpu); then
                ours=$(sed -nE 's/^[0-9]+:([^:]*,)?cpu(,[^:]*)?://p' /proc/self/cgroup)
            else
                top=$(findmnt -nfo TARGET -t cgroup2) ours=$(sed -n 's/^0:://p' /proc/self/cgroup)
                grep -qw cpu "$top$ours/cgroup.subtree_control"
            fi
            group=$top$ours/oprofile-quota-$$
            mkdir -p "$group/inner"; echo "$group"; cd "$group"
            if [ -f cpu.max ]; then echo 10000 100000 >cpu.max; else echo 10000 >cpu.cfs_quota_us; fi"#;
        let made = scratch.try_sh(script);
        let group = (!made.stdout.is_empty()).then(|| Self(made.stdout.trim().into()));
        group.filter(|_| made.status == Some(0))
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        for group in [format!("{}/inner", self.0), self.0.clone()] {
            wait_until("the cgroup is empty", || {
                std::fs::remove_dir(&group).is_ok()
            });
        }
    }
}

#[test]
fn a_parents_quota_is_found_in_any_recording() {
    let Some(scratch) = with_workload() else {
        return;
    };
    let limited = Limited::make(&scratch);
    if !need("a cgroup with a CPU quota", limited.is_some()) {
        return;
    }
    let group = &limited.as_ref().unwrap().0;
    let command = format!("sh -c 'echo $$ >{group}/inner/cgroup.procs; while :; do :; done'");
    for (flags, words) in [
        ("--wall-clock", ""),
        ("-g", ""),
        ("--rotate=1s", "time:-9.."),
    ] {
        scratch.sh(&format!(
            "rm -rf oprofile_data; operf {flags} --duration=1.5 {command}"
        ));
        let words_of_text = ["/oprofile-quota-", "10% of a CPU"];
        Explained::of(&scratch, words).expect("throttled", &words_of_text);
    }
}

#[test]
fn a_script_has_its_sleep_also_in_a_pipeline() {
    let Some(scratch) = with_workload() else {
        return;
    };
    record(&scratch, "sh -c './slow script | cat'").expect("sleep", &["in nap"]);
}

#[test]
fn a_client_that_polls_has_its_slow_server() {
    let Some(scratch) = with_workload().filter(|_| need_programs(&["curl"])) else {
        return;
    };
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let server = std::thread::spawn(move || {
        let mut client = listener.accept().unwrap().0;
        let request = BufReader::new(&client).lines().map(Result::unwrap);
        request.take_while(|line| !line.is_empty()).for_each(drop);
        std::thread::sleep(Duration::from_millis(1500));
        client.write_all(b"HTTP/1.0 200 OK\r\n\r\n").unwrap();
    });
    let explained = record(&scratch, &format!("curl -s --noproxy '*' http://{address}"));
    server.join().unwrap();
    explained.expect("peer", &[&address]);
}
