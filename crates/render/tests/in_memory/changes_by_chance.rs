//! How often `--changes` is right, on seeded simulations of noisy runs.

use analysis::changes::{ChangeOptions, Changes, Verdict};

use crate::changes::{compare, side_started_at, try_compare};

const TRIALS: usize = 400;
/// The percentages of a run in each function.
const SHARES: [f64; 12] = [30., 20., 15., 10., 7., 5., 4., 3., 2., 2., 1., 1.];

/// A machine that runs a program of twelve functions. Its noises are standard deviations, as shares.
struct Machine {
    random: fastrand::Rng,
    samples: f64,
    /// The noise that the runs of one turn have in common.
    drift: f64,
    /// The noise of a whole run, and that of each function on its own.
    run_noise: f64,
    function_noise: f64,
}

/// The factors by which a program's first function and its other functions take longer.
type Program = [f64; 2];
const SAME: Program = [1.0; 2];

impl Machine {
    fn new(drift: f64, run_noise: f64, function_noise: f64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(1),
            samples: 1e6,
            drift,
            run_noise,
            function_noise,
        }
    }

    /// A sum of twelve uniform numbers is near enough to a normal one.
    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0
    }

    fn run(&mut self, program: Program, slowness: f64) -> String {
        let slowness = slowness * (1.0 + self.run_noise * self.normal());
        let functions = SHARES.iter().enumerate().map(|(index, share)| {
            let slowness = slowness * (1.0 + self.function_noise * self.normal());
            let mean = self.samples * share / 100.0 * slowness * program[index.min(1)];
            let count = mean + mean.sqrt() * self.normal();
            format!("app f{index} {:.0}", count.max(0.0))
        });
        Vec::from_iter(functions).join(";")
    }

    /// Compares so many runs of the unchanged program with so many later ones of `program`.
    fn in_blocks(&mut self, runs: [usize; 2], program: Program) -> Changes {
        let before = Vec::from_iter((0..runs[0]).map(|_| self.run(SAME, 1.0)));
        let after = Vec::from_iter((0..runs[1]).map(|_| self.run(program, 1.0)));
        compare(&before, &after)
    }

    fn in_turns(&mut self, turns: usize, program: Program) -> Changes {
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..turns {
            let slowness = 1.0 + self.drift * self.normal();
            runs[0].push(self.run(SAME, slowness));
            runs[1].push(self.run(program, slowness));
        }
        let sides = [0, 1].map(|side| side_started_at((side as u64..).step_by(2), &runs[side]));
        try_compare(sides, ChangeOptions::default()).unwrap()
    }
}

/// The percentage of the trials in which `happens`.
fn percent(what: &str, mut happens: impl FnMut() -> bool) -> f64 {
    let percent = 100.0 * (0..TRIALS).filter(|_| happens()).count() as f64 / TRIALS as f64;
    eprintln!("{what}: {percent}%");
    percent
}

/// A true rate of 5% shows as up to this in 99 of 100 sets of trials.
const ABOUT_FIVE: f64 = 7.5;

fn fails(changes: &Changes) -> bool {
    changes.above(5.0).count() > 0
}

fn has_verdict(changes: &Changes) -> bool {
    (changes.estimates()).any(|(_, estimate)| estimate.verdict() != Verdict::Unclear)
}

#[test]
fn ten_turns_on_a_drifting_machine_catch_8_percent_at_a_gate_of_5() {
    let mut machine = Machine::new(0.1, 0.015, 0.0);
    assert!(percent("8% caught", || fails(&machine.in_turns(10, [1.08; 2]))) >= 90.0);
}

#[test]
fn equal_programs_that_take_turns_pass() {
    let (mut machine, mut failures) = (Machine::new(0.1, 0.015, 0.015), 0);
    let judged = percent("false verdicts in turns", || {
        let changes = machine.in_turns(10, SAME);
        failures += usize::from(fails(&changes));
        has_verdict(&changes)
    });
    assert!(
        judged <= ABOUT_FIVE && failures * 100 <= TRIALS,
        "{failures}"
    );
}

#[test]
fn false_verdicts_are_rare_with_any_numbers_of_runs() {
    for runs in [[1, 1], [1, 2], [2, 1], [1, 5], [2, 2], [2, 6], [5, 5]] {
        let mut machine = Machine::new(0.0, 0.02, 0.05);
        let what = format!("false verdicts with {runs:?} runs");
        assert!(percent(&what, || has_verdict(&machine.in_blocks(runs, SAME))) <= ABOUT_FIVE);
    }
}

#[test]
fn a_function_that_grew_is_named_and_one_that_took_over_cost_passes() {
    let mut machine = Machine::new(0.0, 0.02, 0.02);
    machine.samples = 3000.0;
    let named = percent("named", || {
        let changes = machine.in_blocks([5, 5], [4.0 / 3.0, 1.0]);
        (changes.estimates()).any(|(name, e)| name == "f0" && e.verdict() == Verdict::Slower)
    });
    assert!(named >= 95.0);
    machine.function_noise = 0.2;
    assert!(percent("moved", || fails(&machine.in_blocks([5, 5], [2.4, 0.4]))) <= 1.0);
}

#[test]
fn the_suggested_runs_settle_four_of_five_changes() {
    for compare in [Machine::in_turns, |machine: &mut Machine, runs, program| {
        machine.in_blocks([runs; 2], program)
    }] {
        let mut machine = Machine::new(0.1, 0.03, 0.0);
        let settled = percent("settled", || {
            loop {
                // Changes of up to 10% reach from hopeless to plain at this noise.
                let program = [1.0 + 0.1 * machine.random.f64(); 2];
                let total = compare(&mut machine, 5, program).whole.total;
                let runs = total.runs_to_tell_from(0.0);
                if let (Verdict::Unclear, Some(runs)) = (total.verdict(), runs) {
                    let total = compare(&mut machine, runs, program).whole.total;
                    return total.verdict() != Verdict::Unclear;
                }
            }
        });
        assert!((76.0..=90.0).contains(&settled));
    }
}
