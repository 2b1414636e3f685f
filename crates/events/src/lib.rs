//! Which CPU this is, its events, and how the kernel wants them encoded.
//!
//! An event specification is parsed (`spec`), looked up on a [`Host`] (`resolve`), encoded for
//! each of the host's PMUs (`encode`) and tried on the kernel, with fallbacks (`choose`).

#![forbid(unsafe_code)]

mod choose;
mod classic;
mod counters;
mod cpu;
mod detect;
mod encode;
mod encoding;
mod error;
mod generic;
mod glossary;
mod host;
mod listing;
mod mask;
mod probe;
mod refusal;
mod resolve;
mod spec;
mod suggest;
mod sysfs;
pub mod table;

pub use choose::{Choice, Choices, Purpose, choose, default_specification};
pub use classic::{Described, classic_type, cpu_of_number, describe};
pub use counters::allocate_counters;
pub use cpu::CpuType;
pub use detect::Machine;
pub use encode::PmuEncoding;
pub use encoding::{Encoding, Opener};
pub use error::Error;
pub use generic::portable_event;
pub use glossary::{describe_event, describe_mask};
pub use host::Host;
pub use listing::Listing;
pub use mask::Selection;
pub use refusal::explain_refusal;
pub use resolve::{Resolved, nearest_events};
pub use spec::Spec;
