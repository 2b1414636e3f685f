//! What must be true of the steps in `tests/guest/jobs`. A check that holds returns its figures.

mod basics;
mod capabilities;
mod cgroups;
mod figures;
mod hot_plug;
mod java;
mod kernel_code;
mod oldest;
mod python;
mod runbook;
mod settings;
mod shared_counters;
mod stacks;
mod summary;
mod targets;
mod tracing;
mod wall_clock;

use anyhow::Result;
use clap::ValueEnum;

use super::guest::{Guest, Kernel};
use super::results::Results;
use crate::architecture::Architecture;

type Verdict = Result<String>;
/// What each check is about, and how it came out.
pub type Verdicts = Vec<(&'static str, Verdict)>;

/// A script in `tests/guest/jobs`, with the module here that judges its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Job {
    Basics,
    Capabilities,
    Cgroups,
    HotPlug,
    Java,
    KernelCode,
    Python,
    Runbook,
    Settings,
    SharedCounters,
    Stacks,
    Summary,
    Targets,
    Tracing,
    WallClock,
}

impl Job {
    pub fn script(self) -> String {
        format!("{}.sh", self.to_possible_value().unwrap().get_name())
    }

    /// Whether it fetches and runs so much that it is left out of the regular checks.
    pub fn is_slow(self) -> bool {
        matches!(self, Self::Java | Self::Python | Self::Runbook)
    }

    /// Emulation is slow, so what depends on the kernel's version alone runs on x86-64 alone.
    pub fn runs_in(self, guest: &Guest) -> bool {
        let is_x86 = guest.architecture == Architecture::X86_64;
        match self {
            Self::Summary => guest.is_power9,
            Self::Basics
            | Self::Java
            | Self::Python
            | Self::Stacks
            | Self::Tracing
            | Self::WallClock => !guest.is_power9,
            Self::Capabilities | Self::Cgroups | Self::HotPlug | Self::Settings | Self::Targets => {
                is_x86
            }
            Self::KernelCode => is_x86 && guest.kernel == Kernel::Debian12,
            Self::Runbook => is_x86 && matches!(guest.kernel, Kernel::Given(_)),
            Self::SharedCounters => guest.architecture == Architecture::Aarch64,
        }
    }

    pub fn judge(self, guest: &Guest, results: &Results) -> Verdicts {
        if let Some(verdicts) = oldest::checks(self, results) {
            return verdicts;
        }
        match self {
            Self::Basics => basics::checks(guest, results),
            Self::Capabilities => capabilities::checks(results),
            Self::Cgroups => cgroups::checks(results),
            Self::HotPlug => hot_plug::checks(results),
            Self::KernelCode => kernel_code::checks(results),
            Self::Java => java::checks(results),
            Self::Python => python::checks(results),
            Self::Runbook => runbook::checks(results),
            Self::Settings => settings::checks(results),
            Self::SharedCounters => shared_counters::checks(results),
            Self::Stacks => stacks::checks(guest, results),
            Self::Summary => summary::checks(results),
            Self::Targets => targets::checks(results),
            Self::Tracing => tracing::checks(results),
            Self::WallClock => wall_clock::checks(results),
        }
    }
}
