//! The project's chores: `cargo xtask --help`.

mod architecture;
mod bench;
mod cross;
mod dist;
mod download;
mod glibc;
mod guests;
mod process;
mod tables;
mod truth;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Parser, ValueEnum};

use architecture::Architecture;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure the tools beside perf; run it as root on a quiet machine
    Bench(bench::Flags),
    /// Build the packages into target/dist
    Dist {
        /// Only these architectures
        architectures: Vec<Architecture>,
    },
    /// Cross-build the tools, and test them in QEMU guests
    Guests(guests::Flags),
    /// Generate the event tables of current CPUs
    Tables {
        /// A Linux source tree, of which only tools/perf/pmu-events/arch is read
        kernel_source: PathBuf,
    },
    /// Judge the profiles of random programs by the programs' own clocks
    Truth(truth::Flags),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(flags) => bench::run(&flags),
        Task::Dist { architectures } => dist::build(or_all(&architectures)),
        Task::Guests(flags) => guests::test(&flags),
        Task::Tables { kernel_source } => tables::generate(&kernel_source),
        Task::Truth(flags) => truth::run(&flags),
    }
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> &[T] {
    match chosen {
        [] => T::value_variants(),
        some => some,
    }
}

/// The top directory of the checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The directory for cross builds and for what was downloaded for them.
fn cross_directory() -> PathBuf {
    root().join("target/cross")
}
