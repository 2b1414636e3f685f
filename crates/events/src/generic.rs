//! The events that need no table: the kernel's software events and its portable hardware events.

use crate::describe_event;
use crate::glossary::NO_MASK;
use crate::table::Event;

pub(crate) const PERF_TYPE_HARDWARE: u32 = 0;
pub(crate) const PERF_TYPE_SOFTWARE: u32 = 1;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Generic {
    /// The listed name, then other spellings.
    pub names: &'static [&'static str],
    /// What the same event is called in tables, where that is none of `names`.
    table_names: &'static [&'static str],
    pub pmu: u32,
    pub config: u64,
    pub min_count: u64,
}

const fn software(names: &'static [&'static str], config: u64, min_count: u64) -> Generic {
    Generic {
        names,
        table_names: &[],
        pmu: PERF_TYPE_SOFTWARE,
        config,
        min_count,
    }
}

const fn portable(
    names: &'static [&'static str],
    table_names: &'static [&'static str],
    config: u64,
    min_count: u64,
) -> Generic {
    Generic {
        names,
        table_names,
        pmu: PERF_TYPE_HARDWARE,
        config,
        min_count,
    }
}

pub(crate) const TIMER: Generic = software(&["TIMER", "cpu-clock", "task-clock"], 0, 10_000);
pub(crate) const CONTEXT_SWITCHES: Generic =
    software(&["CONTEXT_SWITCHES", "context-switches", "cs"], 3, 1);
pub(crate) const CPU_MIGRATIONS: Generic =
    software(&["CPU_MIGRATIONS", "cpu-migrations", "migrations"], 4, 1);
pub(crate) const CYCLES: Generic = portable(
    &["CPU_CLK_UNHALTED", "CYCLES", "CPU_CYCLES", "cpu-cycles"],
    &["PM_CYC", "PM_RUN_CYC", "ls_not_halted_cyc"],
    0,
    6000,
);
pub(crate) const INSTRUCTIONS: Generic = portable(
    &["INST_RETIRED", "INSTRUCTIONS"],
    &["RETIRED_INSTRUCTIONS", "PM_RUN_INST_CMPL", "PM_INST_CMPL"],
    1,
    6000,
);

pub(crate) static ALL: [Generic; 11] = [
    CYCLES,
    INSTRUCTIONS,
    portable(
        &["BRANCHES", "branch-instructions", "BR_INST_RETIRED"],
        &["RETIRED_BRANCH_INSTRUCTIONS"],
        4,
        500,
    ),
    portable(
        &["BRANCH_MISSES", "branch-misses", "BR_MISS_PRED_RETIRED"],
        &[
            "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS",
            "PM_BR_MPRED_CMPL",
        ],
        5,
        500,
    ),
    portable(
        &["CACHE_REFERENCES", "cache-references"],
        &["LLC_REFS"],
        2,
        500,
    ),
    portable(&["CACHE_MISSES", "cache-misses"], &["LLC_MISSES"], 3, 500),
    TIMER,
    software(&["PAGE_FAULTS", "page-faults", "faults"], 2, 1),
    software(&["MAJOR_FAULTS", "major-faults"], 6, 1),
    CONTEXT_SWITCHES,
    CPU_MIGRATIONS,
];

/// The software or portable event that perf spells so, by its listed name and with no count.
pub fn portable_event(spelling: &str) -> Option<profile::Event> {
    let event = Generic::named(spelling)?.event();
    Some(profile::Event {
        description: describe_event(&event),
        mask_description: NO_MASK.to_owned(),
        name: event.name,
        ..profile::Event::default()
    })
}

impl Generic {
    /// By any of its spellings, in any case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let is_name = |known: &&str| known.eq_ignore_ascii_case(name);
        ALL.iter().find(|generic| generic.names.iter().any(is_name))
    }

    /// In the shape of a table's entry.
    pub fn event(&self) -> Event {
        Event::plain(self.names[0], self.config, self.min_count)
    }

    pub fn is_software(&self) -> bool {
        self.pmu == PERF_TYPE_SOFTWARE
    }

    /// Whether a table's `event`, with its default mask, counts the same.
    pub fn is_same_as(&self, event: &Event) -> bool {
        let mut names = self.names.iter().chain(self.table_names);
        !self.is_software() && names.any(|name| name.eq_ignore_ascii_case(event.stem()))
    }
}
