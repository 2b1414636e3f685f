//! A program as data, and the script that tells a workload to run it.

use std::fmt::Write;

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    /// The main thread runs these one after another.
    pub crews: Vec<Crew>,
    pub cpu: Cpu,
}

/// How the program gets its CPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cpu {
    /// The program runs wherever the scheduler likes.
    Any,
    /// The program shares one CPU with a busy process that is not recorded.
    Crowded,
    /// The program has real-time priority if that is allowed, so its CPU is otherwise idle.
    Reserved,
}

/// Tasks that all go through the same steps.
#[derive(Clone, Debug, PartialEq)]
pub struct Crew {
    pub runner: Runner,
    pub tasks: usize,
    /// How many of the tasks live at once.
    pub width: usize,
    /// How often each task repeats the steps.
    pub rounds: usize,
    /// Whether the later crews start while this one runs.
    pub beside: bool,
    /// Whether the tasks queue for the CPU when they wake, instead of preempting.
    pub batch: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Runner {
    Main,
    Threads,
    Processes,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    /// Which of the action's functions takes the step.
    pub function: usize,
    pub length: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Work,
    /// Work until a clock has advanced by the length.
    Pace,
    /// Like `Pace`, stretched by the ratio of one of the recorder's real periods to `period`.
    Lockstep {
        period: f64,
        choice: usize,
    },
    Sleep,
    /// Wait for the crew's other threads.
    Meet,
    /// Make one long system call.
    Call,
    /// Take page faults.
    Fault,
}

impl Action {
    pub fn step(self, function: usize, length: f64) -> Step {
        Step {
            action: self,
            function,
            length,
        }
    }
}

impl Crew {
    /// `tasks` tasks that take the steps once, `width` of them at a time.
    pub fn once(runner: Runner, tasks: usize, width: usize, steps: Vec<Step>) -> Self {
        Self {
            runner,
            tasks: tasks.next_multiple_of(width),
            width,
            rounds: 1,
            beside: false,
            batch: false,
            steps,
        }
    }

    /// `width` tasks that each repeat the steps for about `length`. The main thread is a lone task.
    pub fn lasting(width: usize, length: f64, steps: Vec<Step>) -> Self {
        let runner = if width == 1 {
            Runner::Main
        } else {
            Runner::Threads
        };
        Self {
            rounds: times_in(length, &steps),
            ..Self::once(runner, width, width, steps)
        }
    }

    /// The CPU time that one task is meant to take.
    pub fn cpu_of_a_task(&self) -> f64 {
        let is_busy = |step: &&Step| !matches!(step.action, Action::Sleep | Action::Meet);
        let round: f64 = self
            .steps
            .iter()
            .filter(is_busy)
            .map(|step| step.length)
            .sum();
        round * self.rounds as f64
    }
}

/// How often the steps fit into `length`, but at least once.
pub fn times_in(length: f64, steps: &[Step]) -> usize {
    let round: f64 = steps.iter().map(|step| step.length).sum();
    ((length / round) as usize).max(1)
}

impl Program {
    pub fn tasks(&self) -> usize {
        self.crews.iter().map(|crew| crew.tasks).sum()
    }

    /// Whether a task ends before an inherited timer with this period can sample it fairly.
    pub fn has_short_tasks(&self, period: f64) -> bool {
        let is_short = |crew: &Crew| crew.cpu_of_a_task() < 30.0 * period;
        self.crews
            .iter()
            .any(|crew| crew.runner != Runner::Main && is_short(crew))
    }

    /// The script, or `None` if it needs one of the recorder's `periods` and there is none.
    pub fn script(&self, periods: &[f64]) -> Option<String> {
        let mut script = String::new();
        for crew in &self.crews {
            let Crew {
                tasks,
                width,
                rounds,
                ..
            } = crew;
            let runner = format!("{:?}", crew.runner).to_lowercase();
            let (beside, batch) = (u8::from(crew.beside), u8::from(crew.batch));
            let steps = crew.steps.len();
            writeln!(
                script,
                "{runner} {tasks} {width} {rounds} {beside} {batch} {steps}"
            )
            .ok()?;
            for step in &crew.steps {
                let (name, stretch) = match step.action {
                    Action::Lockstep { period, choice } => (
                        "pace".to_owned(),
                        real_period(periods, period, choice)? / period,
                    ),
                    action => (format!("{action:?}").to_lowercase(), 1.0),
                };
                let length = step.length * stretch;
                writeln!(script, "  {name}_{} {length:.3}", step.function).ok()?;
            }
        }
        Some(script)
    }
}

/// One of the `periods` that are near the nominal one. A recorder may also open far denser timers.
fn real_period(periods: &[f64], nominal: f64, choice: usize) -> Option<f64> {
    let is_near = |period: &f64| (0.5..2.0).contains(&(period / nominal));
    let mut near: Vec<f64> = periods.iter().copied().filter(is_near).collect();
    near.sort_by(f64::total_cmp);
    near.dedup();
    Some(near[choice.checked_rem(near.len())?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_in_lockstep_takes_a_period_of_this_run() {
        let script = |choice, periods: &[f64]| {
            let step = Action::Lockstep {
                period: 1e6,
                choice,
            }
            .step(1, 5e5);
            let crews = vec![Crew::lasting(1, 1e6, vec![step])];
            Program {
                crews,
                cpu: Cpu::Any,
            }
            .script(periods)
        };
        let periods = [101_000.0, 1_100_000.0, 900_000.0, 900_000.0];
        assert_eq!(
            script(0, &periods).unwrap(),
            "main 1 1 2 0 0 1\n  pace_1 450000.000\n"
        );
        assert!(script(1, &periods).unwrap().ends_with(" 550000.000\n"));
        assert_eq!(script(0, &periods[..1]), None);
    }
}
