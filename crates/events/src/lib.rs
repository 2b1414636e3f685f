//! Which CPU this is, its events, and how the kernel wants them encoded.
//!
//! An event specification is parsed (`spec`), looked up on a [`Host`] (`resolve`), encoded for
//! each of the host's PMUs (`encode`) and tried on the kernel, with fallbacks (`choose`).
//!
//! The tables are built in, so any CPU's events can be encoded on any machine:
//!
//! ```
//! use oprofile_events::{CpuType, Host, Resolved, Spec};
//!
//! let host = Host::of_type(CpuType::find("i386/haswell").unwrap());
//! let spec = Spec::parse("LLC_MISSES:100000", true)?;
//! let on_each_pmu = Resolved::find(&spec, &host)?.encode(&host)?;
//! assert_eq!(on_each_pmu[0].encoding.config, 0x412e);
//! # Ok::<(), oprofile_events::Error>(())
//! ```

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
mod tracepoint;

pub use self::host::Host;
pub use choose::{Choice, Choices, Purpose, choose, choose_for_cpus, default_specification};
pub use classic::{EventDescription, classic_type, cpu_of_number, describe};
pub use counters::allocate_counters;
pub use cpu::CpuType;
pub use detect::CpuInfo;
pub use encode::PmuEncoding;
pub use encoding::{Encoding, Opener};
pub use error::Error;
pub use generic::portable_event;
pub use glossary::{describe_event, describe_mask};
pub use listing::{EventListing, matching_events, write_listing, write_listing_xml};
pub use mask::MaskSelection;
pub use refusal::explain_refusal;
pub use resolve::{Resolved, nearest_events};
pub use spec::Spec;
