//! The functions that a selection's frames lie in.
//!
//! Each image is opened once, all of them in parallel, and each distinct frame is looked up once.
//! Names are demangled, and source lines found, only when something asks for them.

mod function;
mod lookup;
mod named;
mod naming;
mod registry;
mod symbol_filter;

pub use function::{FunctionId, ResolvedFunction};
pub use named::NamedCode;
pub use naming::{Naming, Reach};
pub(crate) use symbol_filter::spellings;
pub use symbol_filter::{SymbolFilter, UnmatchedNames};
