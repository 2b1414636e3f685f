//! The events that need no table: the kernel's software events and its portable hardware events.

use perf_event_open_sys::bindings::{self as sys, PERF_TYPE_HARDWARE, PERF_TYPE_SOFTWARE};
use profile::Unit;

use crate::describe_event;
use crate::glossary::NO_MASK;
use crate::table::EventDefinition;

/// An event that the kernel knows by a number of its own, whatever the CPU.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Generic {
    /// The name that ophelp lists, followed by other spellings.
    pub names: &'static [&'static str],
    /// What the same event is called in tables, where that is none of `names`.
    table_names: &'static [&'static str],
    pub pmu: u32,
    pub config: u64,
    pub min_count: u64,
}

const fn software(names: &'static [&'static str], config: u32, min_count: u64) -> Generic {
    Generic {
        names,
        table_names: &[],
        pmu: PERF_TYPE_SOFTWARE,
        config: config as u64,
        min_count,
    }
}

const fn portable(
    names: &'static [&'static str],
    table_names: &'static [&'static str],
    config: u32,
    min_count: u64,
) -> Generic {
    Generic {
        names,
        table_names,
        pmu: PERF_TYPE_HARDWARE,
        config: config as u64,
        min_count,
    }
}

pub(crate) const TIMER: Generic = software(
    &["TIMER", "cpu-clock", "task-clock"],
    sys::PERF_COUNT_SW_CPU_CLOCK,
    10_000,
);
pub(crate) const CONTEXT_SWITCHES: Generic = software(
    &["CONTEXT_SWITCHES", "context-switches", "cs"],
    sys::PERF_COUNT_SW_CONTEXT_SWITCHES,
    1,
);
pub(crate) const CPU_MIGRATIONS: Generic = software(
    &["CPU_MIGRATIONS", "cpu-migrations", "migrations"],
    sys::PERF_COUNT_SW_CPU_MIGRATIONS,
    1,
);
pub(crate) const CYCLES: Generic = portable(
    &["CPU_CLK_UNHALTED", "CYCLES", "CPU_CYCLES", "cpu-cycles"],
    &["PM_CYC", "PM_RUN_CYC", "ls_not_halted_cyc"],
    sys::PERF_COUNT_HW_CPU_CYCLES,
    6000,
);
pub(crate) const INSTRUCTIONS: Generic = portable(
    &["INST_RETIRED", "INSTRUCTIONS"],
    &["RETIRED_INSTRUCTIONS", "PM_RUN_INST_CMPL", "PM_INST_CMPL"],
    sys::PERF_COUNT_HW_INSTRUCTIONS,
    6000,
);

pub(crate) static ALL: [Generic; 11] = [
    CYCLES,
    INSTRUCTIONS,
    portable(
        &["BRANCHES", "branch-instructions", "BR_INST_RETIRED"],
        &["RETIRED_BRANCH_INSTRUCTIONS"],
        sys::PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
        500,
    ),
    portable(
        &["BRANCH_MISSES", "branch-misses", "BR_MISS_PRED_RETIRED"],
        &[
            "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS",
            "PM_BR_MPRED_CMPL",
        ],
        sys::PERF_COUNT_HW_BRANCH_MISSES,
        500,
    ),
    portable(
        &["CACHE_REFERENCES", "cache-references"],
        &["LLC_REFS"],
        sys::PERF_COUNT_HW_CACHE_REFERENCES,
        500,
    ),
    portable(
        &["CACHE_MISSES", "cache-misses"],
        &["LLC_MISSES"],
        sys::PERF_COUNT_HW_CACHE_MISSES,
        500,
    ),
    TIMER,
    software(
        &["PAGE_FAULTS", "page-faults", "faults"],
        sys::PERF_COUNT_SW_PAGE_FAULTS,
        1,
    ),
    software(
        &["MAJOR_FAULTS", "major-faults"],
        sys::PERF_COUNT_SW_PAGE_FAULTS_MAJ,
        1,
    ),
    CONTEXT_SWITCHES,
    CPU_MIGRATIONS,
];

/// Looks up a software or portable event by perf's spelling. The result has the name that ophelp
/// lists, and no count.
pub fn portable_event(spelling: &str) -> Option<profile::Event> {
    let generic = Generic::named(spelling)?;
    let event = generic.event();
    Some(profile::Event {
        description: describe_event(&event),
        mask_description: NO_MASK.to_owned(),
        name: event.name,
        unit: if *generic == TIMER {
            Unit::CpuTime
        } else {
            Unit::Events
        },
        ..profile::Event::default()
    })
}

impl Generic {
    /// Finds an event by any of its spellings, ignoring case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let is_name = |known: &&str| known.eq_ignore_ascii_case(name);
        ALL.iter().find(|generic| generic.names.iter().any(is_name))
    }

    /// This event as an entry of a table.
    pub fn event(&self) -> EventDefinition {
        EventDefinition::plain(self.names[0], self.config, self.min_count)
    }

    /// A count to suggest, which gives a busy program enough samples and not too many.
    pub fn usual_count(&self) -> u64 {
        match self.names[0] {
            "PAGE_FAULTS" => 100,
            _ if self.min_count == 1 => 1,
            _ => 100_000,
        }
    }

    pub fn is_software(&self) -> bool {
        self.pmu == PERF_TYPE_SOFTWARE
    }

    /// Whether a table's `event`, with its default mask, counts the same.
    pub fn is_same_as(&self, event: &EventDefinition) -> bool {
        let mut names = self.names.iter().chain(self.table_names);
        !self.is_software() && names.any(|name| name.eq_ignore_ascii_case(event.stem()))
    }
}
