//! Gives each sampled frame its image and function, so that a report needs no binary.

mod namer;
mod without_file;

pub use self::namer::{JitNames, KernelNames, SymbolNamer};
pub use self::without_file::{missing_code, vdso_code};
