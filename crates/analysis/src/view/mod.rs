//! Views: folds of a selection into plain data, which know nothing of how they are printed.

mod call_graph;
mod call_tree;
mod difference;
mod group_summary;
mod grouped_list;
mod order;
mod part;
mod row;
mod runtimes;
mod source;
mod stack_walk;
mod summary;
mod symbol_list;

pub use call_graph::{CallGraph, CallGraphEntry, Neighbour, Neighbours};
pub use call_tree::TreePaths;
pub use call_tree::{CallTree, CallTreeNode, NodeLabel};
pub use group_summary::{GroupRow, GroupSummary};
pub use grouped_list::Grouped;
pub use order::{Order, SortKey};
pub use part::Part;
pub use row::{Detail, ShareChange, SymbolRow};
pub use runtimes::{python_functions, unnamed_runtimes};
pub use source::{SourceCosts, SourceLineCosts};
pub use stack_walk::StackWalk;
pub use summary::{Application, Summary};
pub use symbol_list::SymbolList;
