//! The usual events, and the figures that people read from them.

use std::collections::BTreeSet;

use events::{Choice, Host, Purpose};
use profile::Notice;

use crate::RunMode;
use crate::block::{Block, Figure};

const TIMER: &str = "TIMER";
/// The timer's parts are counted only for the figures.
const USER_TIME: &str = "TIMER:0:0:1";
const SYSTEM_TIME: &str = "TIMER:0:1:0";
const SOFTWARE: [&str; 4] = [TIMER, "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "PAGE_FAULTS"];
/// The two events of each ratio, which share a group and so a turn on the counters.
const PAIRS: [[&str; 2]; 3] = [
    ["cycles", "instructions"],
    ["branches", "branch-misses"],
    ["cache-references", "cache-misses"],
];

type Names = (&'static str, &'static str, &'static str);
const ELAPSED: Names = ("elapsed_seconds", "Elapsed time", " s");
const USER: Names = ("user_seconds", "User time", " s");
const SYSTEM: Names = ("system_seconds", "System time", " s");
const SYSTEM_OR_IDLE: Names = ("system_or_idle_seconds", "System and idle time", " s");
const CPUS: Names = ("cpus_used", "CPUs used", "");
const FREQUENCY: Names = ("frequency_ghz", "Frequency", " GHz");
/// The ratio of each of the [`PAIRS`], with its factor.
const RATIOS: [(Names, f64); 3] = [
    (
        ("instructions_per_cycle", "Instructions per cycle", ""),
        1.0,
    ),
    (("branch_miss_percent", "Branches missed", "%"), 100.0),
    (
        ("cache_miss_percent", "Cache references missed", "%"),
        100.0,
    ),
];

pub struct Summary {
    pub events: Vec<Choice>,
    /// The positions of the events that join the group of the one before.
    pub followers: Vec<usize>,
    /// The usual events that this machine cannot count.
    pub missing: Vec<&'static str>,
    /// The word that asked for each of the first events.
    words: Vec<&'static str>,
    /// Whether the timer also runs while a CPU is idle.
    counts_idle: bool,
}

impl Summary {
    /// The usual events that this machine has. `tell` gets what their choice has fallen back on.
    pub fn choose(mode: &RunMode, tell: impl Fn(Notice)) -> Self {
        let machine = Host::detect();
        let choose = |words: &[&str]| {
            let specs = Vec::from_iter(words.iter().map(|&word| word.to_owned()));
            events::choose(&specs, Purpose::Count, &machine, &perf::Probe)
        };
        let (mut words, mut events, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        let usual = SOFTWARE.into_iter().chain(PAIRS.into_iter().flatten());
        for word in usual.chain([USER_TIME, SYSTEM_TIME]) {
            match choose(&[word]) {
                Ok(chosen) => {
                    words.push(word);
                    events.extend(chosen.events);
                }
                Err(_) => missing.push(word),
            }
        }
        // Chosen together, they have one notice for all that lack the kernel's share.
        let notices = choose(&words).into_iter().flat_map(|chosen| chosen.notices);
        notices.for_each(tell);
        let follows = |&at: &usize| PAIRS.contains(&[words[at - 1], words[at]]);
        Self {
            missing,
            followers: (1..words.len()).filter(follows).collect(),
            counts_idle: matches!(mode, RunMode::System | RunMode::Cpus(_)),
            events,
            words,
        }
    }

    /// Counts these events too, unless it does already.
    pub fn add(&mut self, mut more: Vec<Choice>) {
        more.retain(|new| self.events.iter().all(|known| known.label != new.label));
        self.events.extend(more);
    }

    fn event(&self, word: &str) -> Option<&Choice> {
        let position = self.words.iter().position(|&known| known == word)?;
        Some(&self.events[position])
    }

    /// Adds the figures to `block`, and takes out the rows that were only for them.
    pub fn derive(&self, block: &mut Block) {
        let elapsed = block.elapsed.as_secs_f64();
        for id in BTreeSet::from_iter(block.rows.iter().map(|row| row.id)) {
            // A part of the timer that could not be had has another label.
            let count = |word| {
                let label = &self.event(word)?.label;
                let mut rows = block.rows.iter();
                rows.find(|row| (&row.label, row.id) == (label, id))?
                    .scaled()
            };
            let seconds = |word| Some(count(word)? / 1e9);
            let ratio = |of: Option<f64>, to: Option<f64>| Some(of? / to.filter(|&to| to > 0.0)?);
            let busy = seconds(TIMER).filter(|_| !self.counts_idle);
            let has_all_cycles = self
                .event("cycles")
                .is_some_and(|c| !c.event.excludes_kernel);
            let cycles = count("cycles").filter(|_| has_all_cycles);
            let system = if self.counts_idle {
                &SYSTEM_OR_IDLE
            } else {
                &SYSTEM
            };
            let mut figures = vec![
                (&ELAPSED, Some(elapsed)),
                (&USER, seconds(USER_TIME)),
                (system, seconds(SYSTEM_TIME)),
                (&CPUS, ratio(busy, Some(elapsed))),
                (&FREQUENCY, ratio(cycles, busy).map(|hz| hz / 1e9)),
            ];
            for ([base, part], (names, factor)) in PAIRS.into_iter().zip(&RATIOS) {
                figures.push((names, ratio(count(part), count(base)).map(|r| r * factor)));
            }
            let figures = figures.into_iter().filter_map(|(names, value)| {
                Some(Figure {
                    names,
                    id,
                    value: value?,
                    deviation: None,
                })
            });
            let figures = Vec::from_iter(figures);
            block.figures.extend(figures);
        }
        for part in [USER_TIME, SYSTEM_TIME]
            .into_iter()
            .filter_map(|w| self.event(w))
        {
            let labels = [part.label.clone(), part.undivided_label()];
            block.rows.retain(|row| !labels.contains(&row.label));
        }
    }
}
