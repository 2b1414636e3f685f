//! The items of `analysis`, `sources` and `render`, for callers that have not moved yet.

pub use analysis::*;
pub use render::{gmon, text};
pub use sources::{SourceFile, SourceSearch, source_lines};
