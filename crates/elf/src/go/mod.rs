//! The table of functions that Go's runtime needs for its own stack traces, `.gopclntab`.
//! Stripping leaves it in the program. The layouts from Go 1.16 on are read.

mod function;
mod module;
mod table;
mod values;

pub use function::{GoFunction, GoInlinedCall};
pub use table::GoTable;
