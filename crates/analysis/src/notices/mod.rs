//! What a reader should know before believing a report, and what to do about it.

mod comparison;
mod recording;
mod runtimes;
mod selection;

pub use comparison::changed_total;
pub(crate) use comparison::unlike_sides;
pub use recording::shortcomings;
pub use runtimes::unnamed_runtimes;
pub use selection::{cut_inclusive_counts, cut_totals, missing_debug_info, missing_stacks};
