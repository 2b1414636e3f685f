//! The HTML page: the JSON document, its samples by time and labels, the listings of hot functions,
//! and the code that shows them.

mod addresses;
mod blocks;
mod cells;
mod costs;
mod findings;
mod frame_facts;
mod html;
mod listing;
mod verdicts;

pub use html::{Page, PageCommand};
