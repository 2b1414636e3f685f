//! `--changes`: by how much the total and each function changed between two profiles, and whether
//! that is more than noise.

mod amounts;
mod error;
mod estimate;
mod judging;
mod moves;
mod observed;
mod paths;
mod repeats;
mod run_amounts;
mod runs;
mod turns;

pub use error::ChangesError;
pub use estimate::{ASSUMED_SPREAD, Estimate, Verdict};
pub use judging::{ChangeOptions, ChangeTable, Changes, FunctionChange};
pub use paths::CallPath;
