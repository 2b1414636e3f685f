//! The running recorder, as operf and oprofiled use it.
//!
//! Three stages run on their own threads, so that none waits for a slower one after it: draining
//! copies the rings, counting orders and counts their records, and the checkpoint stage names the
//! samples and hands them on. The rings come from a [`RingSource`] and the checkpoints go to a
//! [`CheckpointSink`], so the whole recorder also runs on a [`replay`], without the kernel.
//!
//! ```
//! use oprofile_recorder::replay::{Replay, timer};
//! use oprofile_recorder::{OpenRecorder, Plan, RecentSamples, Scope};
//! use symbols::RunningKernel;
//!
//! let (kernel, sink) = (Replay::new(1), RecentSamples::default());
//! let plan = Plan::new(vec![timer(1_000_000)]);
//! let recorder = OpenRecorder::with_source(plan, Scope::System, kernel.clone())?;
//! let recording = recorder.begin_with(sink.clone(), RunningKernel::without_names)?;
//!
//! // On CPU 0, process 7 starts a program and is sampled in it.
//! kernel.write(0, |ring| ring.exec(1, 7).map(2, 7, 0x1000..0x2000, "/app").sample(3, 7, 0x1010));
//! recording.finish(None)?;
//! assert_eq!(sink.profile().total(), 1);
//! # Ok::<(), oprofile_recorder::Error>(())
//! ```

#![forbid(unsafe_code)]

mod budget;
mod cgroup_restart;
mod cgroups;
mod checkpoints;
mod clock;
mod conditions;
mod copy_allowance;
mod counting;
mod coverage;
mod decoders;
mod drain;
mod error;
mod escapes;
mod filing;
mod images;
mod intake;
mod interpreters;
mod jit;
mod kernel_rings;
mod kernel_source;
mod late_cpus;
mod mailbox;
mod messages;
mod mutex;
mod opening;
mod period;
mod pinning;
mod plan;
mod read_ahead;
mod recent;
mod recording;
mod recovery;
pub mod replay;
mod rotation;
mod running;
mod runtime_files;
mod setup;
mod sharing;
mod sink;
mod source;
mod throttling;
mod tracing;
mod trial;
mod turns;
mod user_time;
mod wall_clock;

pub use coverage::Usage;
pub use error::{Error, Result};
pub use filing::Filing;
pub use intake::Progress;
pub use plan::{MappingListener, Plan, Scope, Unwind};
pub use read_ahead::ReadAhead;
pub use recent::RecentSamples;
pub use recording::{Finished, OpenRecorder, Recording};
pub use rotation::Rotation;
pub use running::RunningProcess;
pub use sink::CheckpointSink;
pub use source::{NewCpus, Reach, RingReader, RingSource};
pub use tracing::{Probes, Trace};
