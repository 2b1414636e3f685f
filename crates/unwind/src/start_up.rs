//! The C library's functions that call `main` and a thread's function.
//!
//! Most distributions build them without frame pointers, so the kernel's chain ends there. Such
//! a chain lacks only frames that are the same for all stacks, and counts as whole.

use profile::Offset;

use crate::code::Code;
use crate::table::CallFrameTable;

const LIBRARIES: [&str; 4] = ["libc.", "libc-", "libpthread", "ld-musl"];
const FUNCTIONS: [&str; 4] = [
    "libc_start_main",
    "libc_start_call_main",
    "generic_start_main",
    "start_thread",
];
/// In a stripped glibc the start-up functions have no names, and lie just before these functions.
const SUCCESSORS: [&str; 2] = ["libc_start_main", "pthread_create"];

pub(super) fn is_at(code: &Code, table: &CallFrameTable, offset: Offset) -> bool {
    let file_name = code
        .image()
        .and_then(|image| image.path.file_name()?.to_str());
    let is_library = file_name.is_some_and(|name| LIBRARIES.iter().any(|l| name.starts_with(l)));
    // No other image's symbols are read for this.
    let Some(reader) = code
        .reader()
        .filter(|_| is_library || table.is_static_program())
    else {
        return false;
    };
    let is_one_of = |names: &[&str], name: &str| {
        let name = profile::without_dot(name).trim_start_matches('_');
        names.iter().any(|known| name.starts_with(known))
    };
    match reader.function_at(offset) {
        Some(function) => is_one_of(&FUNCTIONS, &function.name),
        None => (table.next_function(offset))
            .and_then(|next| reader.function_at(next))
            .is_some_and(|next| is_one_of(&SUCCESSORS, &next.name)),
    }
}
