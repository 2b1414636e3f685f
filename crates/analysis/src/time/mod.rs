//! Time in a report: the range that was asked for, the window that is covered, and its intervals.

mod durations;
mod intervals;
mod moment;
mod range;
mod slices_met;
mod window;

pub use durations::duration;
pub(crate) use durations::parse_durations;
pub use intervals::Intervals;
pub use range::TimeRange;
pub(crate) use slices_met::SlicesMet;
pub use window::{Clock, TimeWindow, seconds};
pub(crate) use window::{hull, middle, recorded_by};
