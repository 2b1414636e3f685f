//! The kinds of program, each with its generator.

use fastrand::Rng;

use crate::case::Recording;
use crate::script::Action::{Call, Fault, Lockstep, Meet, Pace, Sleep, Work};
use crate::script::{Action, Cpu, Crew, Program, Runner, Step, times_in};
use crate::{MICROSECOND as US, MILLISECOND as MS, SECOND};

pub struct Kind {
    /// The ten-thousands of the kind's seeds.
    pub number: u64,
    pub name: &'static str,
    pub(crate) workload: &'static Workload,
    pub(crate) generate: fn(&mut Rng, &Recording) -> Program,
}

/// What runs a script and keeps the clocks, in the way that `clocked.c` does.
pub(crate) struct Workload {
    /// A shell command that makes `file` from the sources in `$SOURCES`.
    pub build: &'static str,
    pub file: &'static str,
    /// The words before the file in the workload's command.
    pub interpreter: &'static [&'static str],
}

const NATIVE: Workload = Workload {
    build: r#"cc -O2 -pthread -Wl,-z,now -o clocked "$SOURCES/clocked.c""#,
    file: "clocked",
    interpreter: &[],
};

pub const KINDS: &[Kind] = &[
    native(1, "steady", steady),
    native(2, "waits", waits),
    native(3, "paced", paced),
    native(4, "lockstep", lockstep),
    native(5, "flood", flood),
    native(6, "late-threads", |random, recording| {
        late(Runner::Threads, random, recording)
    }),
    native(7, "late-processes", |random, recording| {
        late(Runner::Processes, random, recording)
    }),
    native(8, "many-threads", many_threads),
    native(9, "requests", requests),
    native(10, "queue", queue),
    native(11, "kernel", kernel),
];

const fn native(
    number: u64,
    name: &'static str,
    generate: fn(&mut Rng, &Recording) -> Program,
) -> Kind {
    Kind {
        number,
        name,
        workload: &NATIVE,
        generate,
    }
}

/// A number between the bounds, each of whose magnitudes is as likely as another.
fn between(random: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.f64())
}

fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn any_cpu(random: &mut Rng) -> Cpu {
    one_of(random, &[Cpu::Any, Cpu::Any, Cpu::Crowded])
}

/// The CPU time that a busy program gets. A rival takes as much again.
fn budget(recording: &Recording, cpu: Cpu) -> f64 {
    let is_sparse = recording.period() > MS;
    SECOND
        * if is_sparse && cpu != Cpu::Crowded {
            2.4
        } else {
            1.3
        }
}

/// A step for each action, each in a function of its own. The lengths are of one magnitude, so
/// that every function has a share worth judging.
fn steps(random: &mut Rng, actions: &[Action], least: f64, most: f64) -> Vec<Step> {
    let shortest = between(random, least, most / 4.0);
    let steps = actions.iter().enumerate().map(|(index, action)| {
        let function = actions[..index]
            .iter()
            .filter(|earlier| *earlier == action)
            .count();
        action.step(function, between(random, shortest, 4.0 * shortest))
    });
    steps.collect()
}

/// Lasting threads that only work.
fn steady(random: &mut Rng, recording: &Recording) -> Program {
    let (cpu, threads) = (any_cpu(random), one_of(random, &[1, 1, 2, 3]));
    let length = budget(recording, cpu) / threads as f64;
    let functions = random.usize(2..=4);
    let longest = (length / functions as f64).min(SECOND);
    let steps = steps(random, &[Work; 4][..functions], 20.0 * US, longest);
    let crews = vec![Crew::lasting(threads, length, steps)];
    Program { crews, cpu }
}

/// Lasting threads that work and wait in turns, and may then wait once for long.
fn waits(random: &mut Rng, _: &Recording) -> Program {
    let threads = one_of(random, &[1, 1, 2]);
    let mut steps = steps(
        random,
        &[Sleep, Work, Sleep, Work, Sleep],
        20.0 * US,
        300.0 * MS,
    );
    steps.truncate(random.usize(3..=5));
    let mut crews = vec![Crew::lasting(threads, 2.0 * SECOND / threads as f64, steps)];
    if random.bool() {
        let pause = Sleep.step(3, between(random, 100.0 * MS, SECOND));
        crews.push(Crew::once(Runner::Main, 1, 1, vec![pause]));
    }
    Program {
        crews,
        cpu: any_cpu(random),
    }
}

/// A loop of two functions with rounds of a fixed length.
fn paced_loop(random: &mut Rng, recording: &Recording, action: Action, round: f64) -> Program {
    // A preemption stops a task's timer but not the clock, which breaks the lockstep.
    let cpu = Cpu::Reserved;
    let first = round * between(random, 0.35, 0.65);
    let steps = vec![action.step(0, first), action.step(1, round - first)];
    let crews = vec![Crew::lasting(1, budget(recording, cpu), steps)];
    Program { crews, cpu }
}

fn paced(random: &mut Rng, recording: &Recording) -> Program {
    let rates = [
        60.0,
        100.0,
        250.0,
        988.0,
        1e3,
        2e3,
        1e6 / 253.0,
        1e4,
        1e6 / 92.0,
    ];
    let round = SECOND / one_of(random, &rates);
    paced_loop(random, recording, Pace, round)
}

fn lockstep(random: &mut Rng, recording: &Recording) -> Program {
    let (period, choice) = (recording.period(), random.u8(..).into());
    let round = period / one_of(random, &[1.0, 1.0, 2.0, 4.0, 11.0]);
    paced_loop(random, recording, Lockstep { period, choice }, round)
}

/// Thousands of switches a second, in rounds that a fixed stride would fall in step with.
fn flood(random: &mut Rng, _: &Recording) -> Program {
    let crew = if random.usize(..3) == 0 {
        let work = steps(random, &[Work, Work], 20.0 * US, 100.0 * US);
        let meet_after = |step: Step| [Meet.step(step.function, 10.0 * US), step];
        Crew::lasting(
            2,
            0.6 * SECOND,
            work.into_iter().flat_map(meet_after).collect(),
        )
    } else {
        let any = random.usize(2..=100);
        let count = one_of(random, &[31, 31, 32, any]);
        let length = between(random, 20.0 * US, 150.0 * US);
        let sleep = |index| Sleep.step(usize::from(index >= count / 2), length);
        let steps = (0..count)
            .map(sleep)
            .chain([Work.step(0, length * count as f64 / 5.0)]);
        // The kernel's default timer slack adds 50 µs to each sleep.
        let asked = 2.0 * SECOND * length / (length + 50.0 * US);
        Crew::lasting(1, asked, steps.collect())
    };
    let cpu = match crew.runner {
        Runner::Main => one_of(random, &[Cpu::Reserved, Cpu::Reserved, Cpu::Any]),
        _ => Cpu::Any,
    };
    Program {
        crews: vec![crew],
        cpu,
    }
}

/// Short tasks that begin after the main thread has worked alone, perhaps beside a lasting thread.
fn late(runner: Runner, random: &mut Rng, recording: &Recording) -> Program {
    let cpu = any_cpu(random);
    let (budget, period) = (budget(recording, cpu), recording.period());
    let alone = budget * between(random, 0.3, 0.45);
    let mut crews = vec![Crew::lasting(1, alone, vec![Work.step(0, 10.0 * MS)])];
    let mut left = budget - alone;
    if random.usize(..3) == 0 {
        left /= 2.0;
        let lasting = Crew::once(Runner::Threads, 1, 1, vec![Work.step(1, left)]);
        crews.push(Crew {
            beside: true,
            ..lasting
        });
    }
    let life = between(random, 0.3 * period, 3.0 * period);
    let first = life * between(random, 0.2, 0.8);
    let steps = vec![Work.step(2, first), Work.step(3, life - first)];
    let width = one_of(random, &[1, 1, 2, 4]);
    crews.push(Crew::once(runner, times_in(left, &steps), width, steps));
    Program { crews, cpu }
}

fn many_threads(random: &mut Rng, _: &Recording) -> Program {
    let threads = one_of(random, &[200, 500, 1000, 2000, 2000]);
    let mut steps = steps(random, &[Sleep, Sleep], 150.0 * MS, SECOND);
    steps.insert(1, Work.step(0, 0.7 * SECOND / threads as f64));
    let crews = vec![Crew::once(Runner::Threads, threads, threads, steps)];
    Program {
        crews,
        cpu: Cpu::Any,
    }
}

/// A server that starts a thread for each request.
fn requests(random: &mut Rng, _: &Recording) -> Program {
    let mut steps = steps(random, &[Sleep, Sleep], 400.0 * US, 4.0 * MS);
    steps.insert(1, Work.step(0, between(random, 20.0 * US, 200.0 * US)));
    let width = one_of(random, &[4, 8, 16]);
    let tasks = (width * times_in(1.2 * SECOND, &steps)).min(4000);
    let crews = vec![Crew::once(Runner::Threads, tasks, width, steps)];
    Program {
        crews,
        cpu: Cpu::Any,
    }
}

/// Short threads that wait for a busy CPU after each wake-up.
fn queue(random: &mut Rng, _: &Recording) -> Program {
    let steps = steps(random, &[Sleep, Work, Sleep, Sleep], 50.0 * US, 600.0 * US);
    let width = one_of(random, &[1, 2, 4]);
    let crew = Crew::once(Runner::Threads, 100 * width, width, steps);
    Program {
        crews: vec![Crew {
            batch: true,
            ..crew
        }],
        cpu: Cpu::Crowded,
    }
}

/// Long system calls and page faults, each followed by work in user space.
fn kernel(random: &mut Rng, recording: &Recording) -> Program {
    let cpu = one_of(random, &[Cpu::Any, Cpu::Crowded]);
    let length = budget(recording, cpu);
    let shortest = one_of(random, &[200.0 * US, 50.0 * MS]);
    let steps = steps(random, &[Call, Work, Fault, Work], shortest, length / 4.0);
    Program {
        crews: vec![Crew::lasting(1, length, steps)],
        cpu,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Case;

    fn crews() -> impl Iterator<Item = Crew> {
        Case::first_of_each_kind(240).flat_map(|case| case.program.crews)
    }

    #[test]
    fn no_program_asks_for_more_than_its_cpu_time() {
        for case in Case::first_of_each_kind(240) {
            let crews = case.program.crews.iter();
            let cpu: f64 = crews
                .map(|crew| crew.cpu_of_a_task() * crew.tasks as f64)
                .sum();
            assert!(cpu < 3.0 * SECOND, "{case}: {cpu}");
        }
    }

    #[test]
    fn work_and_waits_range_from_microseconds_to_about_a_second() {
        for action in [Work, Sleep] {
            let steps = crews()
                .flat_map(|crew| crew.steps)
                .filter(|step| step.action == action);
            let mut lengths: Vec<f64> = steps.map(|step| step.length).collect();
            lengths.sort_by(f64::total_cmp);
            assert!((20.0 * US..25.0 * US).contains(&lengths[0]));
            assert!((0.7 * SECOND..=SECOND).contains(lengths.last().unwrap()));
        }
        assert_eq!(crews().map(|crew| crew.width).max(), Some(2000));
    }

    #[test]
    fn each_seed_gives_another_program() {
        let scripts: Vec<_> = Case::first_of_each_kind(24)
            .map(|case| case.program.script(&[case.recording.period()]).unwrap())
            .collect();
        assert_eq!(scripts.iter().collect::<HashSet<_>>().len(), scripts.len());
    }
}
