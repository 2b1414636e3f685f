//! From a seed to a program and a way of recording it.
//!
//! A seed's ten-thousands are the number of its kind, so a new kind changes no other seed. The
//! remainder goes through the ways of recording in turn.

use std::fmt;

use fastrand::Rng;

use crate::MILLISECOND;
use crate::kinds::{KINDS, Kind};
use crate::script::Program;

const SEEDS_OF_A_KIND: u64 = 10_000;
/// The number of combinations of a mode, a target and a user.
pub const WAYS: u64 = (Mode::ALL.len() * Target::ALL.len() * User::ALL.len()) as u64;

macro_rules! choices {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($variant),* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
            pub const NAMES: &[&str] = &[$($name),*];

            pub fn name(self) -> &'static str {
                Self::NAMES[self as usize]
            }
        }
    };
}

choices!(Mode { Plain = "plain", Callgraph = "callgraph", WallClock = "wall-clock", Rotate = "rotate" });
choices!(Target { Command = "command", Pid = "pid", Cgroup = "cgroup" });
choices!(
    /// An ordinary user gets `CAP_PERFMON` for a cgroup, which cannot be recorded without it.
    User { Root = "root", Ordinary = "ordinary" }
);

#[derive(Clone, Debug, PartialEq)]
pub struct Recording {
    pub mode: Mode,
    pub target: Target,
    pub user: User,
    pub has_stacks: bool,
    /// Whether `--events` asks for a sample each millisecond.
    pub has_count: bool,
}

impl Recording {
    /// The CPU time between two samples, as the manual promises it.
    pub fn period(&self) -> f64 {
        match self.mode {
            Mode::Rotate if !self.has_count => 50.0 * MILLISECOND,
            _ => MILLISECOND,
        }
    }

    /// operf's flags, but for those of the target.
    pub fn flags(&self) -> Vec<&'static str> {
        let is_wall_clock = self.mode == Mode::WallClock;
        let flags = [
            (is_wall_clock, "--wall-clock"),
            (self.has_stacks && !is_wall_clock, "-g"),
            (self.mode == Mode::Rotate, "--rotate=1"),
            (self.has_count, "--events=TIMER:1000000"),
        ];
        let wanted = flags.into_iter().filter(|(wanted, _)| *wanted);
        wanted.map(|(_, flag)| flag).collect()
    }
}

pub struct Case {
    pub seed: u64,
    pub kind: &'static Kind,
    pub recording: Recording,
    pub(crate) program: Program,
}

impl Case {
    /// The same program, with a rival on its CPU.
    pub fn crowded(mut self) -> Self {
        self.program.cpu = crate::script::Cpu::Crowded;
        self
    }

    /// Returns `None` if no kind has the seed's number.
    pub fn from_seed(seed: u64) -> Option<Self> {
        let number = seed / SEEDS_OF_A_KIND;
        let kind = KINDS.iter().find(|kind| kind.number == number)?;
        let mut random = Rng::with_seed(seed);
        let way = (seed % SEEDS_OF_A_KIND % WAYS) as usize;
        let (mode, way) = (Mode::ALL[way % Mode::ALL.len()], way / Mode::ALL.len());
        let recording = Recording {
            mode,
            target: Target::ALL[way % Target::ALL.len()],
            user: User::ALL[way / Target::ALL.len()],
            has_stacks: match mode {
                Mode::Plain => false,
                Mode::Callgraph | Mode::WallClock => true,
                Mode::Rotate => random.bool(),
            },
            // The default rate of `--rotate` gives too few samples to show a small error.
            has_count: mode == Mode::Rotate && random.bool(),
        };
        let program = (kind.generate)(&mut random, &recording);
        Some(Self {
            seed,
            kind,
            recording,
            program,
        })
    }

    /// The first `count` cases of each kind, with the kinds taking turns.
    pub fn first_of_each_kind(count: u64) -> impl Iterator<Item = Self> {
        let seeds = |index| {
            KINDS
                .iter()
                .map(move |kind| kind.number * SEEDS_OF_A_KIND + index)
        };
        (0..count.min(SEEDS_OF_A_KIND))
            .flat_map(seeds)
            .filter_map(Self::from_seed)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Recording {
            mode, target, user, ..
        } = self.recording;
        let names = [self.kind.name, mode.name(), target.name(), user.name()];
        write!(out, "{}: {}", self.seed, names.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_seed_fixes_the_case() {
        for case in Case::first_of_each_kind(WAYS) {
            let again = Case::from_seed(case.seed).unwrap();
            assert_eq!(
                (case.recording, case.program),
                (again.recording, again.program)
            );
        }
        assert!(Case::from_seed(7).is_none());
    }

    #[test]
    fn the_first_seeds_record_each_kind_in_each_way() {
        let ways: HashSet<_> = Case::first_of_each_kind(WAYS)
            .map(|case| case.to_string().split_once(':').unwrap().1.to_owned())
            .collect();
        assert_eq!(ways.len(), KINDS.len() * 4 * 3 * 2);
    }
}
