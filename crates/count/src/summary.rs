//! The usual events, and the figures that people read from them.

use std::collections::BTreeSet;

use events::{Choice, Host, Purpose};
use profile::Notice;

use crate::block::{Block, Figure, FigureKind};
use crate::counters::AllCounters;
use crate::mode::RunMode;

const TIMER: &str = "TIMER";
/// The timer's parts are counted only for the figures.
const USER_TIME: &str = "TIMER:0:0:1";
const SYSTEM_TIME: &str = "TIMER:0:1:0";
const SOFTWARE: [&str; 4] = [TIMER, "CONTEXT_SWITCHES", "CPU_MIGRATIONS", "PAGE_FAULTS"];

const ELAPSED: FigureKind = kind("elapsed_seconds", "Elapsed time", " s");
const USER: FigureKind = kind("user_seconds", "User time", " s");
const SYSTEM: FigureKind = kind("system_seconds", "System time", " s");
const SYSTEM_OR_IDLE: FigureKind = kind("system_or_idle_seconds", "System and idle time", " s");
const CPUS: FigureKind = kind("cpus_used", "CPUs used", "");
const FREQUENCY: FigureKind = kind("frequency_ghz", "Frequency", " GHz");

const fn kind(name: &'static str, title: &'static str, unit: &'static str) -> FigureKind {
    FigureKind { name, title, unit }
}

/// The figure `factor` times `part` over `base`. The two events share a group where the kernel
/// allows that, and so have their counters at the same times.
struct Ratio {
    kind: FigureKind,
    base: &'static str,
    part: &'static str,
    factor: f64,
}

static RATIOS: [Ratio; 3] = [
    Ratio {
        kind: kind("instructions_per_cycle", "Instructions per cycle", ""),
        base: "cycles",
        part: "instructions",
        factor: 1.0,
    },
    Ratio {
        kind: kind("branch_miss_percent", "Branches missed", "%"),
        base: "branches",
        part: "branch-misses",
        factor: 100.0,
    },
    Ratio {
        kind: kind("cache_miss_percent", "Cache references missed", "%"),
        base: "cache-references",
        part: "cache-misses",
        factor: 100.0,
    },
];

pub struct CountSummary {
    pub events: Vec<Choice>,
    /// The usual events that this machine cannot count.
    pub missing: Vec<&'static str>,
    /// The word that asked for each of the first events.
    words: Vec<&'static str>,
    /// Whether the timer also runs while a CPU is idle.
    counts_idle: bool,
}

impl CountSummary {
    /// The usual events that this machine has. `tell` gets the notices about fallbacks.
    pub fn choose(mode: &RunMode, tell: impl Fn(Notice)) -> Self {
        let machine = Host::detect();
        let choose = |words: &[&str]| {
            let specs = Vec::from_iter(words.iter().map(|&word| word.to_owned()));
            events::choose(&specs, Purpose::Count, &machine, &perf::Probe)
        };
        let (mut words, mut events, mut missing) = (Vec::new(), Vec::new(), Vec::new());
        let hardware = RATIOS.iter().flat_map(|ratio| [ratio.base, ratio.part]);
        let usual = SOFTWARE.into_iter().chain(hardware);
        for word in usual.chain([USER_TIME, SYSTEM_TIME]) {
            match choose(&[word]) {
                Ok(chosen) => {
                    words.push(word);
                    events.extend(chosen.events);
                }
                Err(_) => missing.push(word),
            }
        }
        // Choosing all at once gives one notice for all events that lack the kernel's share.
        let notices = choose(&words).into_iter().flat_map(|chosen| chosen.notices);
        notices.for_each(tell);
        Self {
            missing,
            counts_idle: mode.counts_idle_time(),
            events,
            words,
        }
    }

    /// Adds the events that are not yet among the summary's.
    pub fn add(&mut self, mut more: Vec<Choice>) {
        more.retain(|new| self.events.iter().all(|known| known.label != new.label));
        self.events.extend(more);
    }

    /// Whether the event at `position` is to join the group of the event before it.
    pub fn joins_previous(&self, position: usize) -> bool {
        self.ratio_ending_at(position).is_some()
    }

    fn ratio_ending_at(&self, position: usize) -> Option<&'static Ratio> {
        let pair = self.words.get(position.checked_sub(1)?..=position)?;
        RATIOS.iter().find(|ratio| pair == [ratio.base, ratio.part])
    }

    /// A notice for each ratio whose events the kernel would not count as one group.
    pub fn ungrouped_ratios(&self, counters: &AllCounters) -> Vec<Notice> {
        let alone = (0..self.words.len()).filter(|&position| counters.is_outside_group(position));
        let notice = |Ratio { base, part, .. }: &Ratio| {
            Notice::advice(format!(
                "{part} is counted apart from {base}: this machine cannot count the two as one \
                 group. Their ratio is right only if the program behaves evenly."
            ))
        };
        alone
            .filter_map(|position| self.ratio_ending_at(position))
            .map(notice)
            .collect()
    }

    fn event(&self, word: &str) -> Option<&Choice> {
        let position = self.words.iter().position(|&known| known == word)?;
        Some(&self.events[position])
    }

    /// The figures of the CPU or the thread `id`, as far as `block` has their counts.
    fn figures(&self, block: &Block, id: Option<u32>) -> Vec<Figure> {
        // A part of the timer that could not be had has another label, and so is not found.
        let row = |word| {
            let label = &self.event(word)?.label;
            block
                .rows
                .iter()
                .find(|row| (&row.label, row.id) == (label, id))
        };
        let count = |word| row(word)?.scaled();
        let seconds = |word| Some(count(word)? / 1e9);
        let divide = |of: Option<f64>, by: Option<f64>| Some(of? / by.filter(|&by| by > 0.0)?);
        let figure = |kind, value: Option<f64>| {
            Some(Figure {
                kind,
                id,
                value: value?,
                is_counted_apart: false,
                deviation: None,
            })
        };
        let of_ratio = |ratio: &'static Ratio| {
            let share = divide(count(ratio.part), count(ratio.base));
            Some(Figure {
                is_counted_apart: row(ratio.part)?.is_outside_group,
                ..figure(&ratio.kind, share.map(|share| share * ratio.factor))?
            })
        };

        let elapsed = Some(block.elapsed.as_secs_f64());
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
        let times = [
            figure(&ELAPSED, elapsed),
            figure(&USER, seconds(USER_TIME)),
            figure(system, seconds(SYSTEM_TIME)),
            figure(&CPUS, divide(busy, elapsed)),
            figure(&FREQUENCY, divide(cycles, busy).map(|hz| hz / 1e9)),
        ];
        times
            .into_iter()
            .chain(RATIOS.iter().map(of_ratio))
            .flatten()
            .collect()
    }

    /// Adds the figures to `block`, and takes out the rows that were only for them.
    pub fn derive(&self, block: &mut Block) {
        let ids = BTreeSet::from_iter(block.rows.iter().map(|row| row.id));
        block.figures = ids
            .into_iter()
            .flat_map(|id| self.figures(block, id))
            .collect();
        for part in [USER_TIME, SYSTEM_TIME]
            .into_iter()
            .filter_map(|w| self.event(w))
        {
            let labels = [part.label.clone(), part.undivided_label()];
            block.rows.retain(|row| !labels.contains(&row.label));
        }
    }
}
