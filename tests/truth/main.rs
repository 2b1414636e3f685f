//! A few of the judge's seeds. `cargo xtask truth` runs hundreds: see docs/internals/truth.md.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use test_support::{Scratch, bin_dir, need, need_perf_events, need_programs};
use truth::{Case, Judge, KINDS, Mode, Target, User};

/// Runs `test` if the machine allows the seed's case.
fn with_case(seed: u64, test: impl FnOnce(&Judge, Case)) {
    // Programs with real-time priority would together leave no CPU for their recorders.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    if !need_perf_events() || !need_programs(&["cc", "setpriv", "taskset"]) {
        return;
    }
    let case = Case::from_seed(seed).unwrap();
    let judge = Judge::new(&bin_dir(), false).unwrap();
    if judge.lacks(&case).is_none_or(|what| need(what, false)) {
        test(&judge, case);
    }
}

fn assert_right(judge: &Judge, case: Case) {
    let verdict = judge.judge(&case).unwrap();
    assert!(verdict.is_right(), "seed {case}\n{verdict:#}");
}

macro_rules! seeds {
    ($($(#[$mark:meta])* $name:ident: $seed:literal,)*) => {
        const SEEDS: &[u64] = &[$($seed),*];
        $(
            #[test]
            $(#[$mark])*
            fn $name() {
                with_case($seed, assert_right);
            }
        )*
    };
}

seeds! {
    steady_work_in_a_cgroup: 10_010,
    work_between_waits: 20_012,
    a_loop_that_a_clock_paces: 30_003,
    long_system_calls_and_page_faults: 110_001,
    the_waits_of_an_ordinary_user: 20_038,
    a_loop_at_the_period_of_the_timer: 40_024,
    a_flood_of_switches: 50_002,
    short_threads_that_begin_late: 60_005,
    short_processes_that_begin_late: 70_003,
    thousands_of_threads: 80_006,
    a_thread_for_each_request: 90_002,
    short_threads_that_queue_for_a_cpu: 100_002,
    the_system_calls_of_an_ordinary_user: 110_014,
}

#[test]
fn hundreds_of_busy_threads_do_not_keep_the_recorder_from_their_stacks() {
    let real_time = Command::new("chrt").args(["--fifo", "1", "true"]).status();
    let is_allowed = real_time.is_ok_and(|status| status.success());
    if need("real-time priority", is_allowed) {
        with_case(80_007, assert_right);
    }
}

#[test]
fn the_seeds_cover_every_kind_mode_target_and_user() {
    let cases: Vec<_> = SEEDS
        .iter()
        .flat_map(|seed| Case::from_seed(*seed))
        .collect();
    let covers = |wanted: &dyn Fn(&Case) -> bool| cases.iter().any(wanted);
    assert!(
        KINDS
            .iter()
            .all(|kind| covers(&|case| case.kind.number == kind.number))
    );
    assert!(
        Mode::ALL
            .iter()
            .all(|mode| covers(&|case| case.recording.mode == *mode))
    );
    assert!(
        Target::ALL
            .iter()
            .all(|target| covers(&|case| case.recording.target == *target))
    );
    assert!(
        User::ALL
            .iter()
            .all(|user| covers(&|case| case.recording.user == *user))
    );
}

#[test]
fn the_clocks_of_short_processes_add_up_to_what_their_parent_is_told() {
    with_case(70_012, |judge, case| {
        let scratch = Scratch::default();
        std::fs::set_permissions(scratch.dir(), PermissionsExt::from_mode(0o777)).unwrap();
        let file = scratch.path("times");
        let script = r#"LC_ALL=C TIMEFORMAT='%U %S'; { time "$@"; } 2>"$0""#;
        let wrapper = ["bash", "-c", script, file.to_str().unwrap()];
        let clocks = judge.run_unrecorded(&case, &wrapper).unwrap();
        let times = scratch.read("times");
        let told: f64 = times
            .split_whitespace()
            .map(|time| 1e9 * time.parse::<f64>().unwrap())
            .sum();
        assert!(
            (0.97..1.01).contains(&(clocks.used_cpu / told)),
            "{told} {clocks:#?}"
        );
        // The accounts lack only the ends of the processes.
        let accounted = clocks.sum(|account| account.cpu);
        assert!(
            (0.7..1.01).contains(&(accounted / told)),
            "{told} {clocks:#?}"
        );
    });
}

#[test]
fn on_a_crowded_cpu_the_time_that_a_program_does_not_run_is_ready() {
    with_case(110_014, |judge, case| {
        let clocks = judge.run_unrecorded(&case.crowded(), &[]).unwrap();
        let ready = clocks.sum(|account| account.ready);
        let not_running = clocks.elapsed - clocks.used_cpu;
        assert!(not_running > 0.3 * clocks.used_cpu, "{clocks:#?}");
        // The rest is what the host stole.
        assert!((0.5..1.01).contains(&(ready / not_running)), "{clocks:#?}");
    });
}
