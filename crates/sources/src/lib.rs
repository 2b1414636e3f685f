//! The source text and the machine code of sampled functions: finding source files, and running
//! objdump.
//!
//! ```
//! let lines = oprofile_sources::source_lines(b"int a;\r\nint b;\n");
//! assert_eq!(lines.count(), 2);
//! ```

#![forbid(unsafe_code)]

mod assembly;
mod disassembly;
mod excerpt;
mod objdump;
mod search;

pub use assembly::{Assembly, AssemblyLine, LineKind};
pub use disassembly::Disassembly;
pub use objdump::{Objdump, ObjdumpError};
pub use search::{SourceFile, SourceSearch, source_lines};
