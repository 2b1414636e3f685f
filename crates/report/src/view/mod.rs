//! Views: folds of a selection into plain data, which know nothing of how they are printed.

mod assembly;
mod call_graph;
mod call_tree;
mod difference;
mod order;
mod source;
mod summary;
mod symbol_list;

pub use assembly::{Assembly, AssemblyLine, LineKind};
pub use call_graph::{CallGraph, Entry, Neighbour, Neighbours};
pub use call_tree::{CallTree, Label, Node};
pub use difference::Change;
pub use order::{Order, SortKey};
pub use source::{SourceCosts, SourceLineCosts};
pub use summary::{Application, Summary};
pub use symbol_list::{Detail, Row, SymbolList};
