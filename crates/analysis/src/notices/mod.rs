//! What a reader should know before believing a report, and what to do about it.

mod comparison;
mod functions;
mod recording;
mod runtimes;
mod selection;

pub use comparison::changed_total;
pub(crate) use comparison::unlike_sides;
pub use functions::{hidden_by_inlining, unmatched_symbols};
pub use recording::shortcomings;
pub use runtimes::unnamed_runtimes;
pub use selection::{
    crowded_out_events, cut_inclusive_counts, cut_totals, missing_debug_info, missing_stacks,
};
