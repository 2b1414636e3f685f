//! From an image and an offset to a function, a line and an inline chain.
//!
//! The recorder names what was sampled with [`FunctionTable`] and [`RunningKernel`]. Reports use
//! [`ImageSymbols`], which adds what the files found by a [`Locator`] can tell. Every file is
//! untrusted, and none is used for an image whose identity it does not have.
//!
//! This finds `main` in the running program:
//!
//! ```
//! use oprofile_symbols::{ImageSymbols, Locator, Rules, Search, identify};
//! use profile::{Image, ImageKind, Offset};
//!
//! let path = std::env::current_exe()?;
//! let (identity, _) = identify(&std::fs::File::open(&path)?)?;
//! let image = Image::new(&path, ImageKind::File, identity);
//! let locator = Locator::new(Search::default(), &[])?;
//! let symbols = ImageSymbols::open(&image, &locator, Rules::Full);
//!
//! let offsets = (0..path.metadata()?.len()).step_by(4).map(Offset);
//! let mut functions = offsets.filter_map(|offset| symbols.symbol_at(offset));
//! assert!(functions.any(|function| function.name.ends_with("main")));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address_map;
mod build_id;
mod copied_code;
mod demangle;
mod descriptors;
mod dwarf;
mod folded;
mod folded_name;
mod go;
mod hint;
mod image_files;
mod image_symbols;
pub mod jit;
pub mod kernel;
mod locate;
pub mod naming;
mod object_files;
mod pattern;
mod problem;
mod recording;
mod runtimes;
mod table;
mod unnamed;

pub use copied_code::LoadedCode;
pub use demangle::{Demangling, demangle};
pub use dwarf::{InlinedCall, SourceLine, SourcePosition};
pub use folded_name::{is_folded, true_names};
pub use image_files::ImageFiles;
pub use image_symbols::{ImageSymbols, Symbol};
pub use kernel::RunningKernel;
pub use locate::{Locator, Search, inside};
pub use object::Architecture;
pub use object_files::Binary;
pub use pattern::Pattern;
pub use problem::{Error, Problem};
pub use recording::{FunctionTable, identify, identify_bytes, inlined_functions, read_debug_file};
pub use runtimes::{RuntimeKind, method_name};
pub use table::CodeKind;

/// How samples are attributed to symbols.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// Every source of names, with symbol sizes. No sample is dropped.
    Full,
    /// What OProfile does, for `OPROFILE_COMPAT`: `.symtab` only, sizes are ignored, and code with
    /// line 0 takes the next line.
    OProfile,
}
