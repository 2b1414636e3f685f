//! Judges profiles of random programs by the clocks that the programs keep themselves.
//!
//! A seed gives a [`Case`], a [`Judge`] records it, and the [`Verdict`] lists the rows that are
//! off. docs/internals/truth.md has the rules.
//!
//! ```
//! let case = oprofile_truth::Case::from_seed(10_002).unwrap();
//! assert_eq!(case.to_string(), "10002: steady, wall-clock, command, root");
//! ```

mod case;
mod cgroup;
mod clocks;
mod judge;
mod kinds;
mod measured;
mod script;
mod verdict;

pub use case::{Case, Mode, Recording, Target, User, WAYS};
pub use clocks::{Account, Clocks};
pub use judge::Judge;
pub use kinds::{KINDS, Kind};
pub use verdict::Verdict;

/// All times are floating-point nanoseconds.
const MICROSECOND: f64 = 1e3;
const MILLISECOND: f64 = 1e6;
const SECOND: f64 = 1e9;
