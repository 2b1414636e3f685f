//! The kernel edge: opening events, rings and counters.
//!
//! Records leave this crate as bytes. Their layout is known to the `decode` crate alone.
//!
//! ```
//! use oprofile_perf::Reading;
//!
//! let earlier = Reading { count: 40, ..Reading::default() };
//! assert_eq!(Reading { count: 100, ..earlier }.since(earlier).count, 60);
//! ```

#![allow(unsafe_code)]

mod alerts;
mod attributes;
mod counter;
mod descriptor;
mod error;
mod hotplug;
mod own_mapping;
mod probe;
mod ring;
mod sampler;
mod vdso;
mod waking;

pub use alerts::{MappingAlerts, ask_for_short_time_slices};
pub use attributes::{Features, Stacks, Stream};
pub use counter::*;
pub use descriptor::Reading;
pub use error::Error;
pub use hotplug::CpuWatch;
pub use own_mapping::default_record_clock;
pub use probe::Probe;
pub use ring::{Ring, RingHandle, Rings};
pub use sampler::{ProbeKeeper, SampleSource, Sampler, SamplerConfig, Target, Turn};
pub use vdso::own_vdso;
pub use waking::{WakingTimer, WakingTimers, ask_to_preempt, without_preemption};
