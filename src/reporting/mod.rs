//! What opreport, opannotate, opgprof and oparchive share: flags, reading the sessions that a
//! specification names, and what to tell the user on the way.

mod console;
mod flags;
mod output;
mod progress;
mod sessions;
mod temporary;

pub use console::{CONSOLE, tell_time, warn_of_filters, warn_of_images};
pub use flags::{
    CommonFlags, HelpFlags, SymbolFlags, command_line, frame_view, list, merged, rules, threshold,
};
pub use output::Output;
pub use progress::with_progress;
pub use sessions::{Announce, load, load_failure, one_specification, request, select};
pub use temporary::{removed_on_signal, with_temporary_directory};
