//! Reads ELF files that nobody vouches for, for the unwinder and the symbolizer alike.
//!
//! Any user can have the recorder read a file, and a sparse or a compressed file can claim any
//! size. So each part is read only when it is asked for, and within the [`limits`]. The `object`
//! crate decodes the structures. Its whole-file readers are not used, because they want the file in
//! memory and take sizes on its word.
//!
//! ```
//! use oprofile_elf::{Elf, ElfInput};
//!
//! let file = std::fs::File::open(std::env::current_exe()?)?;
//! let elf = Elf::parse(ElfInput::of_file(&file)?)?;
//! let frames = elf.section(".eh_frame").unwrap();
//! assert_eq!(elf.contents(frames)?.len() as u64, frames.size);
//! # Ok::<(), std::io::Error>(())
//! ```

#![forbid(unsafe_code)]

mod compression;
mod descriptors;
mod file;
mod go;
mod headers;
mod input;
pub mod limits;
mod links;
mod memory;
mod packed;
mod relocate;
mod strings;
mod tables;

pub use descriptors::Descriptors;
pub use file::Elf;
pub use go::{GoFunction, GoInlinedCall, GoTable};
pub use headers::{ElfHeaders, ElfSection, ElfSegment, build_id_in};
pub use input::{ElfInput, ReadAt, part_of};
pub use packed::PackedSection;
pub use strings::string_at;
pub use tables::{ElfSymbol, ElfSymbols};
