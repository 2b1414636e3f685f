//! The numbers, durations, files and stacks of system calls.

use super::*;

#[test]
fn each_call_of_a_flood_is_counted_and_timed() {
    let Some(scratch) = with_calls() else { return };
    // So few that the buffers hold them all, however late the recorder gets a CPU.
    scratch.sh("operf --trace=sys:getppid ./calls flood 12000");
    let is_timed =
        |profile: &Profile, cell: Cell| profile.labels(cell.stamp.labels).latency().is_some();
    assert_eq!(
        sums(&scratch, Unit::Calls, is_timed),
        [(true, 96_000)].into()
    );
    let stacks = calls_in(&scratch, &["often", "seldom"]);
    let share = stacks["often"] as f64 / (stacks["often"] + stacks["seldom"]) as f64;
    assert!((share - 0.75).abs() < 0.1, "{stacks:?}");
}

#[test]
fn durations_lie_between_what_was_asked_for_and_the_programs_own_clock() {
    let Some(scratch) = with_calls() else { return };
    let ran = scratch.sh("operf --wall-clock --trace='sys:nano*' ./calls naps 100");
    let mut own = Vec::from_iter(ran.stdout.lines().map(|line| line.parse::<u64>().unwrap()));
    own.sort_unstable();
    let failed = calls_by(&scratch, &[LabelKey::Call, LabelKey::Error]);
    assert_eq!(failed, rows([("nanosleep", 100), ("nanosleep EFAULT", 1)]));
    assert_eq!(calls_in(&scratch, &["nap"])["nap"], 100);

    let latency = |profile: &Profile, cell: Cell| {
        let labels = profile.labels(cell.stamp.labels);
        labels
            .latency()
            .filter(|_| labels.get(LabelKey::Error).is_none())
    };
    let buckets = sums(&scratch, Unit::Calls, latency).into_iter();
    let buckets = buckets.flat_map(|(bucket, calls)| bucket.map(|b| vec![b; calls as usize]));
    let asked = [vec![200_000; 95], vec![6_000_000; 5]].concat();
    for ((bucket, &least), &most) in buckets.flatten().zip(&asked).zip(&own) {
        assert!(
            (Latency::of(least)..=Latency::of(most)).contains(&bucket),
            "{bucket} for {most}"
        );
    }
    let total = sums(&scratch, Unit::CallTime, |p, cell| {
        latency(p, cell).is_some()
    })[&true];
    assert!(
        (asked.iter().sum()..=own.iter().sum()).contains(&total),
        "{total}"
    );
}

#[test]
fn a_descriptor_that_is_used_again_never_gets_the_other_files_name() {
    let Some(scratch) = with_calls() else { return };
    scratch.sh("operf --trace=sys:fsync,sys:lseek ./calls reuse 150");
    let expected = rows([("fsync", 150), ("lseek", 150)]);
    assert_eq!(calls_by(&scratch, &[LabelKey::Call]), expected);
    let files = calls_by(&scratch, &[LabelKey::Call, LabelKey::File]);
    let right = [
        "fsync synced",
        "lseek sought",
        "fsync [unknown]",
        "lseek [unknown]",
    ];
    assert!(files.keys().all(|row| right.contains(&&**row)), "{files:?}");
}

#[test]
fn a_descriptor_that_io_uring_has_closed_loses_its_name() {
    let Some(scratch) = with_calls() else { return };
    scratch.sh("cc -O2 -o ring \"$WORKLOADS/../tracing/ring_close.c\"");
    // Containers and hardened hosts forbid io_uring, and then nothing can be closed through it.
    if scratch.try_sh("./ring").status != Some(3) {
        scratch.sh("operf --exit-status --trace=sys:fsync,sys:lseek ./ring");
        let files = calls_by(&scratch, &[LabelKey::Call, LabelKey::File]);
        assert_eq!(files.get("lseek [unknown]"), Some(&20), "{files:?}");
    }
}

#[test]
fn a_file_that_is_open_for_microseconds_is_named() {
    let Some(scratch) = with_calls() else { return };
    let preempts = scratch.try_sh("chrt -f 1 true").status == Some(0);
    if need("a real-time priority", preempts) {
        scratch
            .sh("operf --trace=sys:read bash -c 'for i in {1..200}; do read -rn1 _ <calls; done'");
        let files = calls_by(&scratch, &[LabelKey::File]);
        assert!(files.get("calls") > Some(&100), "{files:?}");
    }
}

#[test]
fn a_running_process_is_traced_across_sessions_and_its_data_is_not_stored() {
    let Some(scratch) = with_calls() else { return };
    let mut serve = scratch.command(scratch.path("calls"));
    let mut server = Running(
        serve
            .args(["serve", "50"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let pid = server.0.id();
    scratch.write("log", "");
    let mut operf = scratch.start(&format!(
        "operf --rotate=1 --trace=sys:write -p {pid} >log 2>&1"
    ));
    wait_until("operf has started", || {
        scratch.read("log").contains("Profiler started")
    });
    let mut requests = server.0.stdin.take().unwrap();
    let files = || calls_by(&scratch, &[LabelKey::File]);
    for round in 1..=2 {
        requests.write_all(b"a secret\n").unwrap();
        wait_until("the calls are stored", || {
            files() == rows([("served", 50 * round)])
        });
        let stored_in = sessions(&scratch).len();
        wait_until("the next session begins", || {
            sessions(&scratch).len() > stored_in
        });
    }
    drop(requests);
    assert!(operf.0.wait().unwrap().success(), "{}", scratch.read("log"));
    assert_eq!(files(), rows([("served", 100)]));
    assert_eq!(
        scratch.try_sh("grep -r secret oprofile_data").status,
        Some(1)
    );
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_program_of_32_bits_gets_the_names_of_its_own_numbers() {
    let Some(scratch) = with_calls() else { return };
    scratch.sh(
        "cc -m32 -static -nostdlib -o narrow \"$WORKLOADS/../tracing/narrow.c\"
        operf --trace='sys:*' ./narrow",
    );
    assert_eq!(
        calls_by(&scratch, &[LabelKey::Call]),
        rows([("exit", 1), ("write", 1)])
    );
}

#[test]
fn a_name_that_no_system_call_has_is_refused() {
    let ran = Scratch::default().try_sh("operf --trace=sys:read,sys:fdatasnyc true");
    let expected = "--trace=sys:fdatasnyc matches no system call of this machine.\n\
                    Did you mean sys:fdatasync?";
    assert!(
        ran.status == Some(1) && ran.stderr.contains(expected),
        "{ran:?}"
    );
}
