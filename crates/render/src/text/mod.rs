//! OProfile's text reports. Scripts parse them, so every space counts.

mod annotation;
mod calls;
mod changes;
mod findings;
mod groups;
mod header;
mod lines;
mod number;
mod style;
mod summary;
mod table;

pub use annotation::Annotator;
pub use calls::calls;
pub use changes::changes;
pub use findings::findings;
pub use groups::groups;
pub use header::{comparison_lines, header_lines, interval_line, scope_lines, selection_lines};
pub use number::significant;
pub(crate) use number::{address, has_wide_addresses};
pub use style::Style;
pub use summary::summary;
pub use table::{call_graphs, symbols};
