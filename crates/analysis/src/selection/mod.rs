//! The answer to a query: the selected samples, each with its group, its column and its application.

mod arcs;
mod buckets;
mod callers;
mod columns;
mod grouping;
mod groups;
mod samples;
mod selected;
mod stack_ends;
mod traced;

pub use callers::CallerInfo;
pub use columns::{Column, Columns, ColumnsConflict};
pub(crate) use groups::pair_groups;
pub use groups::{Group, GroupKey};
pub use samples::{SelectedArc, SelectedCell, SelectedSample};
pub use selected::{SampleSelection, SelectionInput};
pub use stack_ends::{CUT_SHORT, StackEnds};
