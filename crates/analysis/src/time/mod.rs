//! Time in a report: the range that was asked for, the window that is covered, and its intervals.

mod durations;
mod intervals;
mod moment;
mod range;
mod window;

pub use durations::duration;
pub(crate) use durations::parse_durations;
pub use intervals::Intervals;
pub use range::TimeRange;
pub(crate) use window::middle;
pub use window::{Clock, TimeWindow, seconds};
