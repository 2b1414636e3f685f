//! The project's chores: `cargo xtask --help`.

mod tables;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate the event tables of current CPUs
    Tables {
        /// A Linux source tree, of which only tools/perf/pmu-events/arch is read
        kernel_source: PathBuf,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Tables { kernel_source } => tables::generate(&kernel_source),
    }
}

/// The checkout.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
