//! Selecting samples, computing views of them and printing those.
//!
//! A report takes four steps, and each knows only the ones before it:
//!
//! 1. A [`Specification`] picks a [`Selection`] from a profile and divides it into [`Columns`].
//! 2. [`Code`] names the selection's frames.
//! 3. A [`view`] folds the named samples into plain data.
//! 4. [`text`], [`xml`], [`gmon`] or an [`export`] prints a view.

#![forbid(unsafe_code)]

mod code;
mod columns;
mod counts;
mod filter;
mod names;
mod objdump;
mod pattern;
mod selection;
mod sources;
mod specification;

pub mod export;
pub mod gmon;
pub mod text;
pub mod view;
pub mod xml;

pub use code::{Code, Function, FunctionId, Naming, Reach, SymbolFilter};
pub use columns::{Axis, AxisConflict, Column, Columns, Merge};
pub use counts::{Counts, share};
pub use filter::Filter;
pub use names::{ImageName, NameId};
pub use objdump::{Objdump, ObjdumpError};
pub use selection::{Choice, Selected, Selection, Stacks};
pub use sources::{SourceFile, SourceSearch, source_lines};
pub use specification::{Request, Specification, SpecificationError, split_list};

type HashMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
type HashSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;
type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<K> = indexmap::IndexSet<K, foldhash::fast::RandomState>;
