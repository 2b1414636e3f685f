//! Output formats for other programs and for browsers.
//!
//! Each format holds exactly the samples of the rows that the flat profile lists. All but pprof and
//! LLVM's profile print one table of stacks, which both profiles of a comparison share.

mod flame_graph;
mod folded;
mod forest;
mod frames;
mod json;
mod json_changes;
mod json_facts;
mod json_findings;
mod json_groups;
mod json_rows;
mod json_text;
mod llvm_profile;
mod page;
mod pprof;
mod samples;

pub use flame_graph::flame_graph;
pub use folded::folded;
pub use json::Json;
pub use json_findings::JsonFindings;
pub use llvm_profile::llvm_profile;
pub use page::{Page, PageCommand};
pub use pprof::pprof;
pub use samples::{Export, ExportInput, GroupsAs};
