//! The turns on a simulated kernel, with random programs whose truth is known.

use super::*;
use crate::period::{draw, draw_all};

const MS: u64 = 1_000_000;

/// One CPU, on which one task runs at a time. All times are in nanoseconds.
struct Kernel {
    now: u64,
    turn: u64,
    allows_whole_cpus: bool,
    has_whole_cpus: bool,
    /// For each period, how much of it the running task has left, and how much the CPU.
    left: Vec<(u64, [u64; 2])>,
    activity: Activity,
    turns: u32,
}

impl Events for Kernel {
    fn take_turn(&mut self, period: u64, _: Reach) -> Duration {
        (self.turn, self.turns) = (period, self.turns + 1);
        Duration::from_micros(40)
    }

    fn open_whole_cpus(&mut self) -> bool {
        self.has_whole_cpus = self.allows_whole_cpus;
        self.has_whole_cpus
    }

    fn close_whole_cpus(&mut self) {
        self.has_whole_cpus = false;
    }
}

struct Run {
    turns: Turns,
    kernel: Kernel,
    /// When the rings are next read.
    next_pass: u64,
}

impl Run {
    fn new(seed: u64, allows_whole_cpus: bool) -> Self {
        let mut dice = Rng::with_seed(seed);
        let periods = Periods {
            event: EventId(0),
            role: Role::default(),
            usual: draw_all(MS, &mut dice),
            dense: Some(draw(MS / 10, &mut dice)),
            count: MS,
            interval: Duration::from_millis(1),
            fits_whole_cpus: true,
        };
        let all = periods.usual.iter().chain(&periods.dense);
        let kernel = Kernel {
            now: 0,
            turn: periods.usual[0],
            allows_whole_cpus,
            has_whole_cpus: false,
            left: all.map(|&period| (period, [period; 2])).collect(),
            activity: Activity {
                threads: 1,
                ..Activity::default()
            },
            turns: 0,
        };
        Self {
            turns: Turns::new(periods, true, dice),
            kernel,
            next_pass: 0,
        }
    }

    fn fork(&mut self) {
        self.kernel.activity.forks += 1;
        (self.kernel.left.iter_mut()).for_each(|(period, left)| left[0] = *period);
    }

    /// Runs the task for `length`, and returns the time that its samples stand for.
    fn work(&mut self, length: u64) -> u64 {
        let (end, mut sampled) = (self.kernel.now + length, 0);
        while self.kernel.now < end {
            let (kernel, turn_ends) = (&mut self.kernel, self.turns.ends.as_nanos() as u64);
            let (period, left) = kernel
                .left
                .iter_mut()
                .find(|(p, _)| *p == kernel.turn)
                .unwrap();
            let left = &mut left[usize::from(kernel.has_whole_cpus)];
            let step = (*left).min(end.min(turn_ends).min(self.next_pass) - kernel.now);
            (kernel.now, *left) = (kernel.now + step, *left - step);
            if *left == 0 {
                (*left, sampled) = (*period, sampled + *period);
                kernel.activity.sampled += Duration::from_nanos(*period);
            }
            let now = Duration::from_nanos(kernel.now);
            if kernel.now >= turn_ends {
                (self.turns).go_on(now, |period, reach| kernel.take_turn(period, reach));
            }
            if kernel.now >= self.next_pass {
                if self.turns.judge(now, kernel.activity) {
                    self.turns.change_remedy(now, kernel);
                }
                let interval = crate::drain::interval(now, self.turns.watches_for_tasks(now));
                self.next_pass = (now + interval).as_nanos() as u64;
            }
        }
        sampled
    }
}

/// The first half's share in percent, of a loop that runs for two seconds in rounds of `round`.
fn share_of_first_half(run: &mut Run, round: u64) -> f64 {
    let (mut first, mut second) = (0, 0);
    for _ in 0..2000 * MS / round {
        first += run.work(round / 2);
        second += run.work(round - round / 2);
    }
    assert!((first + second).abs_diff(run.kernel.now) < 5 * MS);
    100.0 * first as f64 / (first + second) as f64
}

#[test]
fn a_loop_in_step_with_one_of_the_periods_keeps_its_shares() {
    let mut errors = Vec::new();
    for seed in 0..200 {
        let mut run = Run::new(seed, true);
        let round = run.turns.periods.usual[seed as usize % 3] / [1, 4, 11][seed as usize / 3 % 3];
        errors.push(share_of_first_half(&mut run, round) - 50.0);
        assert!(run.kernel.turns < 400 && !run.kernel.has_whole_cpus);
    }
    let mean = |of: fn(&f64) -> f64| errors.iter().map(of).sum::<f64>() / errors.len() as f64;
    assert!(mean(|error| *error).abs() < 1.0, "biased: {errors:?}");
    // A third of the error that a share of 2,000 samples may have: see docs/internals/truth.md.
    assert!(mean(|error| error * error).sqrt() < 2.3, "{errors:?}");
}

#[test]
fn a_loop_at_a_common_pace_keeps_its_shares() {
    for seed in 0..100 {
        let round = [100_000, MS, 4 * MS, 10 * MS][seed as usize % 4];
        let share = share_of_first_half(&mut Run::new(seed, true), round);
        // Four times the error of 2,000 independent samples.
        assert!((share - 50.0).abs() < 4.5, "seed {seed}: {share}");
    }
}

#[test]
fn short_tasks_are_noticed_however_long_the_run_has_been() {
    let mut run = Run::new(1, true);
    run.work(3_600_000 * MS);
    for _ in 0..1000 {
        run.fork();
        run.work(MS / 2);
    }
    assert!(run.kernel.has_whole_cpus);
}

#[test]
fn short_tasks_that_begin_late_are_sampled_and_the_remedy_ends_with_them() {
    for seed in 0..100 {
        let (mut dice, is_root) = (Rng::with_seed(!seed), seed % 2 == 0);
        let mut run = Run::new(seed, is_root);
        run.work(dice.u64(0..3000 * MS));
        let (began, mut sampled) = (run.kernel.now, 0);
        while run.kernel.now < began + 1000 * MS {
            run.fork();
            sampled += run.work(dice.u64(MS / 5..2 * MS));
        }
        // A denser period still misses about half of itself in each task.
        let missed = (run.kernel.now - began).saturating_sub(sampled);
        let allowed = run.kernel.now * 3 / 100 + if is_root { 0 } else { 55 * MS };
        assert!(
            missed < allowed,
            "seed {seed}: {missed} of {}",
            run.kernel.now
        );
        run.work(1000 * MS);
        assert!(
            !run.kernel.has_whole_cpus && run.kernel.turn > MS / 2,
            "seed {seed}"
        );
    }
}
