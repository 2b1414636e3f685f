//! Counting events without sampling them, as ocount does.
//!
//! [`AllCounters`] are opened for a [`RunMode`], and [`Results`] reads them into a [`Block`] for
//! each span of time. A [`CountSummary`] adds the figures that people read, and a [`CountTable`] prints.
//!
//! ```
//! use std::time::Duration;
//! use oprofile_count::{Block, CountRow, TimeSpan};
//!
//! let run = |count| {
//!     let reading = perf::Reading { count, ..Default::default() };
//!     let row = CountRow { label: "PAGE_FAULTS".into(), reading, ..CountRow::default() };
//!     let elapsed = Duration::from_secs(1);
//!     Block { span: TimeSpan::Whole(elapsed), elapsed, runs: 1, rows: vec![row], figures: vec![] }
//! };
//! let mean = &Block::mean(&[run(90), run(100), run(110)]).rows[0];
//! assert_eq!((mean.scaled(), mean.deviation), (Some(100.0), Some(10.0)));
//! ```

#![forbid(unsafe_code)]

mod block;
mod counters;
mod error;
mod followed_cgroup;
pub mod json;
mod mode;
mod results;
mod split;
mod summary;
mod table;

pub use block::{Block, CountRow, Figure, FigureKind, TimeSpan};
pub use counters::AllCounters;
pub use error::{Error, Result};
pub use mode::RunMode;
pub use results::{Results, explain_timer_parts};
pub use summary::CountSummary;
pub use table::CountTable;
