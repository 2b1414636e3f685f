//! OProfile's text reports. Scripts parse them, so every space counts.

mod annotation;
mod header;
mod number;
mod style;
mod summary;
mod table;

pub use annotation::Annotator;
pub use header::{comparison_lines, header_lines};
pub use number::significant;
pub(crate) use number::{address, has_wide_addresses};
pub use style::Style;
pub use summary::summary;
pub use table::{call_graph, symbols};
