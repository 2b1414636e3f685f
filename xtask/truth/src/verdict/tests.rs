use super::*;
use crate::case::Target;
use crate::script::{Action, Cpu, Crew, Runner};

/// Two functions work for 600 ms each, and one spends 300 ms in the kernel. Two others wait.
const CLOCKS: &str = "3000e6 1500e6
work_0 600e6 600e6 0 0 0 10 0
work_1 600e6 600e6 0 0 0 10 0
call_0 0 300e6 0 0 0 10 0
sleep_0 0 0 0 0 500e6 0 0
sleep_1 0 0 0 400e6 600e6 0 0
[elsewhere] 0 0 0 0 0 0 0
[birth] 0 0 0 0 0 0 0";

const WALL_CLOCK: &str = "state:running;main;work_0 600
state:running;main;work_1 600
state:running;main;call_0;readv 300
state:blocked;main;sleep_0;nanosleep 500
state:blocked;main;sleep_1;nanosleep 600
state:ready;main;sleep_1;nanosleep 400";

/// A program with one short task, which is a `runner` that takes one step.
fn program(runner: Runner, action: Action) -> Program {
    let steps = vec![action.step(0, MILLISECOND)];
    Program {
        crews: vec![Crew::once(runner, 1, 1, steps)],
        cpu: Cpu::Any,
    }
}

/// The names of the rows that are off.
fn off_with(program: &Program, clocks: &str, mode: Mode, user: User, folded: &str) -> String {
    let recording = Recording {
        mode,
        target: Target::Command,
        user,
        has_stacks: mode != Mode::Plain,
        has_count: false,
    };
    let (clocks, mut measured) = (clocks.parse().unwrap(), Measured::default());
    measured.add(folded, recording.period(), &clocks).unwrap();
    Verdict::new(&recording, program, &clocks, &measured)
        .off()
        .join(" ")
}

fn off(mode: Mode, user: User, folded: &str) -> String {
    off_with(
        &program(Runner::Main, Action::Work),
        CLOCKS,
        mode,
        user,
        folded,
    )
}

#[test]
fn a_share_may_be_off_by_three_points_and_the_sampling_error() {
    let off = |moved: i32| {
        let folded = format!("work_0 {}\nwork_1 {}\nchacha 300", 600 + moved, 600 - moved);
        off(Mode::Plain, User::Root, &folded)
    };
    assert_eq!(off(0), "");
    assert_eq!(off(105), "", "7 points");
    assert_eq!(off(120), "work_0 work_1", "8 points");
}

#[test]
fn the_right_shares_of_a_wrong_total_fail() {
    for folded in [
        "work_0 560\nwork_1 560\nchacha 280",
        "work_0 640\nwork_1 640\nchacha 320",
    ] {
        assert_eq!(off(Mode::Plain, User::Root, folded), "total");
    }
    for mode in Mode::ALL {
        assert!(off(*mode, User::Ordinary, "").starts_with("total"));
    }
}

#[test]
fn a_function_that_never_ran_may_not_have_time() {
    let folded = "work_0 570\nwork_1 570\ncall_0;readv 280\nsleep_0 80";
    assert_eq!(off(Mode::Callgraph, User::Root, folded), "sleep_0");
}

#[test]
fn a_stack_must_reach_its_function() {
    let folded = "work_0 600\nwork_1 600\nreadv;chacha 300";
    assert_eq!(
        off(Mode::Callgraph, User::Root, folded),
        "call_0 (elsewhere)"
    );
}

#[test]
fn states_are_judged_for_every_user() {
    let wrong = WALL_CLOCK.replace("ready", "blocked");
    for user in User::ALL {
        assert_eq!(off(Mode::WallClock, *user, WALL_CLOCK), "");
        assert_eq!(
            off(Mode::WallClock, *user, &wrong),
            "state:ready state:blocked"
        );
    }
}

#[test]
fn only_an_ordinary_user_may_lack_stacks() {
    let folded = WALL_CLOCK
        .replace("main;sleep_0;nanosleep", "[wait, no stack]")
        .replace("main;call_0;readv", "[running, no stack]");
    assert_eq!(off(Mode::WallClock, User::Ordinary, &folded), "");
    assert_eq!(
        off(Mode::WallClock, User::Root, &folded),
        format!("call_0 sleep_0 {UNKNOWN}")
    );
}

#[test]
fn an_ordinary_user_may_not_have_time_under_another_function() {
    for (true_name, shown) in [("sleep_0", "sleep_1"), ("call_0", "work_1")] {
        let folded = WALL_CLOCK.replace(true_name, shown);
        assert_eq!(off(Mode::WallClock, User::Ordinary, &folded), shown);
    }
}

#[test]
fn an_ordinary_user_may_leave_only_short_tasks_unsampled_and_must_say_so() {
    let off = |runner, folded| {
        off_with(
            &program(runner, Action::Work),
            CLOCKS,
            Mode::Plain,
            User::Ordinary,
            folded,
        )
    };
    let admitted = "work_0 600\n[not sampled] 900";
    assert_eq!(off(Runner::Threads, admitted), "");
    assert_eq!(off(Runner::Threads, "work_0 600"), "total");
    assert_eq!(off(Runner::Main, admitted), format!("work_1 {UNKNOWN}"));
}

#[test]
fn stolen_time_may_count_or_not() {
    let clocks = "1500e6 1000e6\nwork_0 1000e6 1000e6 500e6 0 0 1 0\n[elsewhere] 0 0 0 0 0 0 0\n[birth] 0 0 0 0 0 0 0";
    let off = |folded| {
        off_with(
            &program(Runner::Main, Action::Work),
            clocks,
            Mode::Plain,
            User::Root,
            folded,
        )
    };
    assert_eq!(off("work_0 1000") + &off("work_0 1500"), "");
    assert_eq!(off("work_0 1600"), "total work_0");
}

#[test]
fn a_function_may_have_the_edges_of_its_page_faults_and_not_their_whole_time() {
    let clocks = CLOCKS.replace(
        "call_0 0 300e6 0 0 0 10 0",
        "fault_0 0 300e6 0 0 0 10 150e3",
    );
    let program = program(Runner::Main, Action::Fault);
    let off = |own: u32| {
        let folded = format!(
            "work_0 600\nwork_1 600\nfault_0 {own}\nclear_page {}",
            300 - own
        );
        off_with(&program, &clocks, Mode::Plain, User::Root, &folded)
    };
    assert_eq!([off(0), off(60), off(300)], ["", "", "fault_0"]);
}

#[test]
fn fair_samples_pass_even_when_they_are_few() {
    let mut random = fastrand::Rng::with_seed(1);
    let stacks = [
        "work_0 1\n",
        "work_0 1\n",
        "work_1 1\n",
        "work_1 1\n",
        "call_0 1\n",
    ];
    let fails = |_: &u32| {
        let folded: String = (0..30).map(|_| stacks[random.usize(..5)]).collect();
        !off(Mode::Rotate, User::Root, &folded).is_empty()
    };
    assert!((0..2000).filter(fails).count() <= 1);
    assert_eq!(off(Mode::Rotate, User::Root, "work_0 30"), "work_0");
}
