//! Views: folds of a selection into plain data, which know nothing of how they are printed.

mod call_graph;
mod calls;
mod difference;
mod executions;
mod group_summary;
mod order;
mod row;
mod source;
mod stack_walk;
mod summary;
mod symbol_list;
mod tables;

pub use call_graph::{CallGraph, CallGraphEntry, Neighbour, Neighbours};
pub use calls::{CallStats, CallSum, CallSummary};
pub use difference::differences;
pub use executions::{BodyCounts, BodyPlace, Executions, LineCount};
pub use group_summary::{GroupRow, GroupSummary};
pub use order::{Order, SortKey};
pub use row::{Detail, ShareChange, SymbolRow};
pub use source::{SourceCosts, SourceLineCosts};
pub use stack_walk::{InclusiveCounts, StackWalk};
pub use summary::{Application, Summary};
pub use symbol_list::SymbolList;
pub use tables::RowOptions;
