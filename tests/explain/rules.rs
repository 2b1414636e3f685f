//! The rules on made-up profiles, where every figure is exact.

use crate::made_up::explain;

/// Two workers that are busy for a fifth of their time, but for `stall`, beside an idle pool.
fn server(stall: &str) -> String {
    let when = match stall.split_whitespace().nth(1) {
        Some(when) => format!("!{when}"),
        None => "all".to_owned(),
    };
    format!(
        "worker {when} 8 running work handle parse
         worker {when} 32 poll work next_request libc.so.6:epoll_wait
         pool all 640 lock idle libc.so.6:pthread_cond_wait
         pool all 20 peer idle libc.so.6:read file=pipe:[1]
         ticker all 20 sleep tick libc.so.6:nanosleep
         {stall}"
    )
}

#[test]
fn threads_that_wait_for_work_are_no_finding() {
    let healthy = explain(&server(""));
    assert_eq!(healthy.kinds(), ["code"]);
    healthy.expect(
        "code",
        &["2 \"worker\" threads ran for 800ms", "parse 100%"],
    );
    assert!(!healthy.summary.contains("idle"));

    let idle = explain("pool all 640 lock idle libc.so.6:pthread_cond_wait");
    assert!(idle.findings.is_empty() && idle.summary.ends_with("The program was idle."));
    let listening = explain("main all 20 peer main libc.so.6:accept");
    assert!(listening.findings.is_empty());
}

#[test]
fn a_lock_has_its_holder_and_its_time() {
    let explained = explain(&server(
        "worker 600..1000 40 lock work handle lookup libc.so.6:pthread_mutex_lock \
             waker=janitor~(pid~7)~in~rebuild_index
         janitor 600..1000 20 sleep clean rebuild_index libc.so.6:nanosleep
         janitor !600..1000 20 sleep clean libc.so.6:nanosleep",
    ));
    assert_eq!(explained.kinds(), ["lock"]);
    let lock = &explained.findings[0];
    assert_eq!(
        lock.text,
        "2 \"worker\" threads waited 800ms (20% of their time) for a lock in lookup, called from \
         handle < work. \"janitor\" (pid 7) held it, in rebuild_index. Meanwhile it slept in \
         rebuild_index, called from clean. The longest stall was 400ms, at 0.60 s."
    );
    assert_eq!(
        lock.next,
        "opreport --format=folded --by=waker thread:worker wait:lock time:0.600..1.000"
    );
}

#[test]
fn the_same_system_call_is_idle_in_the_loop_and_a_wait_within_work() {
    let within = |path: &str| {
        let stall = format!("worker 600..1000 40 poll work handle {path} libc.so.6:epoll_wait");
        explain(&server(&stall))
    };
    let peer = within("ask_backend");
    assert_eq!(peer.kinds(), ["peer"]);
    assert_eq!(peer.expect("peer", &["in ask_backend"]).seconds, 0.8);
    within("RowLockWait WaitForLatch").expect("lock", &["in RowLockWait"]);
}

#[test]
fn pools_with_one_name_are_not_taken_for_one_loop() {
    let explained = explain(
        "app all 8 running trampoline work handle
         app all 32 lock trampoline work libc.so.6:pthread_cond_wait
         app all 20 poll trampoline listen libc.so.6:poll",
    );
    assert_eq!(explained.kinds(), ["code"]);
}

#[test]
fn idle_threads_of_the_same_name_do_not_thin_out_a_share() {
    let explained = explain(
        "app all 20 running work handle
         app all 20 lock work handle libc.so.6:pthread_mutex_lock
         app all 600 lock pool libc.so.6:pthread_cond_wait
         app all 20 other main libc.so.6:sigsuspend",
    );
    explained.expect("lock", &["2 \"app\" threads waited 2.00s (50% of"]);
}

#[test]
fn a_wait_before_the_loop_does_not_make_the_loop_a_piece_of_work() {
    let explained = explain(
        "app 0..60 20 peer main log_in libc.so.6:read
         app 60..2000 4 running main serve handle
         app 60..2000 16 poll main serve libc.so.6:epoll_wait",
    );
    assert_eq!(explained.kinds(), ["code"]);
}

#[test]
fn a_sleep_counts_within_work_and_in_a_script_and_not_as_a_loops_pace() {
    let stall = "worker 600..1000 40 sleep work handle back_off libc.so.6:nanosleep";
    explain(&server(stall)).expect("sleep", &["in back_off"]);
    let script = "job 0..20 20 running main\njob 20..2000 20 sleep main retry libc.so.6:nanosleep";
    assert_eq!(explain(script).expect("sleep", &["in retry"]).seconds, 1.98);
    let paced = "worker all 8 running work handle\nworker all 32 sleep work libc.so.6:nanosleep";
    assert_eq!(explain(paced).kinds(), ["code"]);
    let feeder = "feeder all 10 sleep feed libc.so.6:nanosleep
                  feeder all 10 lock feed libc.so.6:sem_wait";
    assert_eq!(explain(&format!("{paced}\n{feeder}")).kinds(), ["code"]);
}

#[test]
fn waits_for_a_lock_whose_holder_waits_for_the_disk_are_the_disks() {
    let explained = explain(
        "worker all 2 running work handle
         worker all 18 disk work handle commit libc.so.6:fdatasync file=/data/log
         worker all 60 lock work handle commit libc.so.6:pthread_mutex_lock waker=worker~(pid~7)",
    );
    assert_eq!(explained.kinds(), ["disk"]);
    let disk = explained.expect("disk", &["in commit", "/data/log", "includes 6.00s"]);
    assert_eq!(disk.seconds, 7.8);
}

#[test]
fn a_short_stall_is_found_unless_its_thread_does_no_work() {
    let busy = "a all 200 running work crunch\nb !1000..1120 20 running work crunch\n";
    let stalled = |thread| format!("{busy}{thread} 1000..1120 20 disk work libc.so.6:fsync");
    assert_eq!(explain(&stalled("flusher")).kinds(), ["code"]);
    let explained = explain(&stalled("a"));
    assert_eq!(explained.kinds(), ["code", "disk"]);
    explained.expect("disk", &["120ms, at 1.00 s"]);
}

#[test]
fn a_stop_costs_only_the_threads_that_work() {
    let explained = explain(&server(
        "worker 1000..1300 40 stopped work next_request libc.so.6:epoll_wait
         other 1000..1300 640 stopped idle libc.so.6:pthread_cond_wait",
    ));
    assert_eq!(explained.kinds(), ["stopped"]);
    let stop = explained.expect("stopped", &["300ms, at 1.00 s"]);
    assert_eq!(stop.seconds, 0.6);
}

#[test]
fn rare_work_is_a_burst_and_the_phase_of_a_job_is_not() {
    let explained = explain(
        "main !1000..1100 4 running loop command get
         main !1000..1100 16 poll loop libc.so.6:epoll_wait
         main 1000..1100 12 running loop command list_keys next_entry
         main 1000..1100 8 running loop command list_keys reply",
    );
    assert_eq!(explained.kinds(), ["burst"]);
    explained.expect("burst", &["100ms, at 1.00 s", "in list_keys"]);
    let piled_up = "main !1000..1200 1 running loop get
                    main !1000..1200 19 poll loop libc.so.6:epoll_wait
                    main 1000..1200 8 running loop get
                    main 1000..1200 12 ready loop get";
    assert_eq!(explain(piled_up).kinds(), ["code"]);
    let job = "job 0..900 20 running main parse
               job 900..1100 20 running main sort
               job 1100..2000 20 running main print";
    assert_eq!(explain(job).kinds(), ["code"]);
}

#[test]
fn a_service_is_found_when_it_takes_much_of_the_time() {
    for (kind, frames) in [
        ("allocator", "libc.so.6:malloc"),
        ("allocator", "libstdc++.so.6:_Znwm"),
        ("page_faults", "kernel:asm_exc_page_fault"),
        ("system_calls", "libc.so.6:stat kernel:do_syscall_64"),
        ("garbage_collection", "runtime.gcAssistAlloc"),
        ("garbage_collection", "libjvm.so:_ZN10SerialHeap7collectEv"),
    ] {
        let with = |time: u32| {
            let rest = 20 - time;
            explain(&format!(
                "job all {time} running main load {frames}\njob all {rest} running main crunch"
            ))
        };
        assert_eq!(with(14).kinds(), [kind]);
        assert_eq!(with(9).kinds(), [kind]);
        assert_eq!(with(14).expect(kind, &["in load"]).seconds, 1.4);
        assert_eq!(with(2).kinds(), ["code"]);
    }
    let network = "main all 20 running reply libc.so.6:write kernel:do_syscall_64 kernel:sock_send";
    assert_eq!(explain(network).kinds(), ["code"]);
}

#[test]
fn a_lock_without_a_waker_says_how_to_record_one() {
    let stall = "worker 600..1000 40 lock work handle libc.so.6:pthread_mutex_lock";
    let other = "other 600..1000 20 running clean rebuild";
    let explained = explain(&server(&format!("{stall}\n{other}")));
    let lock = explained.expect("lock", &["a \"other\" thread was busy in rebuild"]);
    assert!(!lock.text.contains("held it"));
    assert!(explained.not_shown.contains("Who held the locks"));
}

#[test]
fn syncing_is_the_disks_time_also_while_the_kernel_runs() {
    let explained = explain(
        "job all 2 running main
         job all 10 running main save libc.so.6:fsync kernel:do_syscall_64 kernel:__x64_sys_fsync
         job all 8 disk main save libc.so.6:fsync",
    );
    assert_eq!(explained.kinds(), ["disk"]);
    assert_eq!(explained.expect("disk", &["in save"]).seconds, 1.8);
}

#[test]
fn a_rare_wait_beside_the_usual_one_holds_up_work() {
    let explained = explain(
        "worker !600..1200 2 running work spin
         worker !600..1200 78 peer work libc.so.6:read file=pipe:[1]
         worker 600..1200 80 lock work lookup libc.so.6:sem_wait",
    );
    assert_eq!(explained.kinds(), ["lock"]);
    assert_eq!(explained.expect("lock", &["in lookup"]).seconds, 2.4);
}

#[test]
fn a_pool_that_is_about_half_busy_is_still_one_loop() {
    let explained = explain(
        "worker all 2 running work handle parse
         worker all 17 peer work handle ask libc.so.6:read
         worker all 21 peer work next_request libc.so.6:read",
    );
    assert_eq!(explained.expect("peer", &["in ask"]).seconds, 1.7);
}

#[test]
fn a_sleep_counts_if_the_other_processes_wait_for_its_output_and_not_for_work() {
    let beside = |other| {
        explain(&format!(
            "nap all 20 sleep main libc.so.6:nanosleep\n{other}"
        ))
    };
    let reader = "cat all 20 peer copy libc.so.6:read pid=8";
    let parent = "job all 20 poll run libc.so.6:poll pid=8 waker=nap~(pid~7)";
    assert_eq!(
        [reader, parent].map(|other| beside(other).findings.len()),
        [1, 1]
    );
    assert!(
        beside("server all 20 poll serve libc.so.6:poll pid=8")
            .findings
            .is_empty()
    );
}
