//! Code that was compiled at run time.
//!
//! A JIT compiler describes its code in a file: an agent's dump, a jitdump or a perf map. A
//! `JitFile` follows one such file and keeps a `Timeline` of which code had which addresses when.
//! Code that is sampled is copied to the process's `ObjectCode`, from which `PID.jo` is written.

mod agent_dump;
mod clock;
mod convert;
mod files;
mod format;
mod jit_file;
mod jitdump;
mod left_dump;
mod line_table;
mod object_code;
mod object_file;
mod owner;
mod perf_map;
mod proc_entry;
mod process;
mod record;
mod timeline;
mod trust;
mod writings;

#[cfg(test)]
mod tests;

pub use convert::{Conversion, convert};
pub use left_dump::LeftDump;
pub use object_code::{CodeLine, CompiledCode, InlinedCall};
pub(crate) use object_file::COARSE_LINES;
pub use process::{JitProcess, is_dump};
pub use trust::open_perf_map;
