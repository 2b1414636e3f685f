//! Profile specifications: the words that say which samples a report is about.
//!
//! The conditions on time and labels cut a profile down to a [`Scope`] before anything else looks
//! at it, so no view knows of them. The other words decide which of its samples are selected.

mod condition;
mod filter;
mod lists;
mod pattern_use;
mod request;
mod scope;

pub use condition::Condition;
pub use filter::Filter;
pub(crate) use filter::ImageFilter;
pub use lists::split_list;
pub use request::{FindFile, Request, Specification};
pub use scope::{Cut, CutOutcome, Scope};
