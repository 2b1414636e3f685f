//! What opreport, opannotate, opgprof and oparchive share: flags, reading the sessions that a
//! specification names, and what to tell the user on the way.

mod containers;
mod flags;
mod hints;
mod load;
mod no_match;
mod output;
mod progress;
mod runtimes;
mod selected;
mod temporary;
mod timeline;
mod warnings;

pub use flags::{
    CommonFlags, HelpFlags, SymbolFlags, command_line, list, merge, merges_jit, rules, threshold,
};
pub use load::{Announce, Loaded, Purpose, load, one_specification, request, source_search};
pub use output::Output;
pub use progress::with_progress;
pub use runtimes::{runtime_hints, tell_python};
pub use selected::SelectedProfile;
pub use temporary::{removed_on_signal, with_temporary_directory};
pub use timeline::tell_time;
pub use warnings::shortcomings;
