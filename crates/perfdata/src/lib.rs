//! A recording of perf's as a profile.
//!
//! Its records are replayed through operf's own decoder, aggregator and namer. They are read twice, because an
//! event's count is the mean of all its samples' periods. The input is untrusted: whatever it holds,
//! [`import`] gives a profile or an [`Error`].
//!
//! ```
//! // The shortest recording, as perf writes it to a pipe: a header, an event and one sample.
//! let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
//! let header = [&b"PERFILE2"[..], &words(&[16])].concat();
//! let event = words(&[72 << 48 | 64, 64 << 32 | 1, 0, 1_000_000, 1, 0, 0, 0, 0]);
//! let sample = words(&[16 << 48 | 1 << 32 | 9, 0xffff_ffff_8100_0000]);
//! let file = tempfile::NamedTempFile::new()?;
//! std::fs::write(&file, [header, event, sample].concat())?;
//!
//! assert!(oprofile_perfdata::is_recording(file.path()));
//! let imported = oprofile_perfdata::import(file.path(), Default::default())?;
//! assert_eq!(imported.profile.total(), 1);
//! assert!(imported.notices[0].evidence.contains("under no-vmlinux"));
//! # Ok::<(), oprofile_perfdata::Error>(())
//! ```

#![forbid(unsafe_code)]

mod binaries;
mod cache;
mod cgroups;
mod clock;
mod closed_file;
mod deferred;
mod error;
mod events;
mod format;
mod jit;
mod kernel;
mod overwrites;
mod programs;
mod replay;
mod survey;

use std::path::Path;

use decode::{Batch, Config, Role, SampledKernel};
use perf_event_open_sys::bindings as sys;
use profile::{EventId, Notice, Profile, Run};
use symbols::Locator;
use symbols::naming::SymbolNamer;
use tempfile::TempDir;

use crate::binaries::Binaries;
use crate::clock::SECOND;
pub use crate::error::Error;
use crate::events::SampledEvents;
use crate::format::{Flaws, Header, PerfFile};
pub use crate::format::{is_recording, starts_recording};
use crate::jit::PerfMaps;
use crate::kernel::{KernelNamer, RecordedKernel};
use crate::replay::Replay;
use crate::survey::Survey;

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// These keep samples apart, as operf's flags of the same names do.
    pub separate_thread: bool,
    pub separate_cpu: bool,
    /// Finds the binaries that are neither at their paths nor in perf's cache.
    pub locator: Option<Locator>,
}

pub struct Imported {
    pub profile: Profile,
    /// Warnings for the user, which say in what the profile may fall short.
    pub notices: Vec<Notice>,
    /// The profile's JIT images refer to files in here.
    _jit_objects: TempDir,
}

/// Reads the file, or the directory of `perf record --threads`, at `path`.
pub fn import(path: &Path, options: ImportOptions) -> Result<Imported, Error> {
    let file = PerfFile::open(path)?;
    let Survey {
        periods,
        clock,
        kernel,
        overwrites,
        cgroups,
        deferred,
        has_outer_tasks,
    } = Survey::of(&file)?;
    let jit_objects = TempDir::new().map_err(Error::TemporaryDirectory)?;
    let SampledEvents { events, roles } = events::sampled(&file, &periods);
    if events.is_empty() {
        return Ok(Imported {
            profile: Profile::default(),
            notices: Vec::new(),
            _jit_objects: jit_objects,
        });
    }
    let all_events = Vec::from_iter((0..events.len() as u32).map(EventId));

    let kernel = RecordedKernel::new(kernel, &file.header, &clock);
    let binaries = Binaries::new(&file.header, &clock, &kernel, overwrites, options.locator);
    let (start, ended) = clock.span().ok_or(Error::Damaged)?;
    let all_have = |field| {
        let mut sampled = file
            .events()
            .iter()
            .zip(&roles)
            .filter(|(_, role)| **role != Role::Track);
        sampled.all(|(event, _)| event.layout.has(field))
    };
    if options.separate_thread && !all_have(sys::PERF_SAMPLE_TID) {
        return Err(Error::NoThreads);
    }
    if options.separate_cpu && !all_have(sys::PERF_SAMPLE_CPU) {
        return Err(Error::NoCpus);
    }
    // s390x's sampling facility delivers a block of samples at once, and all of them get the cgroup
    // that runs just then.
    let mut of_file = file.events().iter();
    let comes_in_blocks = file.header.architecture.as_deref() == Some("s390x")
        && of_file.any(|event| event.is_hardware);
    let has_cgroups = all_have(sys::PERF_SAMPLE_CGROUP) && !comes_in_blocks;
    let config = Config {
        omits_callers: false,
        events,
        separate_thread: options.separate_thread,
        separate_cpu: options.separate_cpu,
        sources_overlap: false,
        attached: None,
        origin: all_have(sys::PERF_SAMPLE_TIME).then_some(start),
        kernel: sampled_kernel(&file.header),
        cgroups: has_cgroups.then(|| Box::new(cgroups) as _),
        tracing: None,
        waits: None,
        names_idle_task: !has_outer_tasks,
    };
    let mut replay = Replay::new(config, binaries, deferred);

    let began = u64::try_from(clock.began() / SECOND).unwrap_or(0);
    let perf_maps = PerfMaps::new(jit_objects.path(), began);
    let mut namer = SymbolNamer::new(KernelNamer::new(&kernel), perf_maps);
    let mut profile = Profile::default();
    let mut add = |batch: Batch| {
        profile.merge(&namer.profile(&batch, &all_events));
        profile.bound_timeline();
    };
    let flaws = file.for_each(&roles, |_, record| {
        replay.record(record);
        if replay.has_full_batch() {
            add(replay.take_batch());
        }
    })?;
    add(replay.take_batch());
    profile.books.lost_by_kernel = replay.lost;
    profile.runs.push(run(&file.header, start.started, ended));
    Ok(Imported {
        profile,
        notices: notices(flaws, namer),
        _jit_objects: jit_objects,
    })
}

/// A recording that does not name its architecture is taken for one of ours.
fn sampled_kernel(header: &Header) -> SampledKernel {
    let Some(machine) = header.architecture.clone() else {
        return SampledKernel::default();
    };
    SampledKernel {
        machine,
        release: header.kernel_release.clone().unwrap_or_default(),
        ..SampledKernel::default()
    }
}

fn notices(flaws: Flaws, mut namer: SymbolNamer<KernelNamer, PerfMaps>) -> Vec<Notice> {
    let mut notices = Vec::new();
    if flaws.is_cut_short {
        notices.push(Notice::warning(
            "the compressed records stop in the middle of one, so the last samples are missing.",
        ));
    }
    if flaws.is_out_of_order {
        let evidence = "some records were too far out of order to be sorted, so samples may be \
             under the wrong image";
        notices.push(Notice::warning(evidence).with_cure("record with a smaller -m."));
    }
    if namer.kernel.lacked_symbols() {
        notices.push(Notice::warning(
            "the recorded kernel's symbols are neither in /proc/kallsyms nor in perf's cache (see \
             perf archive), so its samples are under no-vmlinux.",
        ));
    }
    for (path, reason) in namer.take_unread_files() {
        notices.push(Notice::warning(format!("{} {reason}.", path.display())));
    }
    notices.extend(namer.jit.notices);
    notices
}

fn run(header: &Header, started: u64, ended: u64) -> Run {
    let notes = [
        ("kernel", header.kernel_release.clone()),
        ("imported from", Some("perf.data".to_owned())),
    ];
    let notes = notes
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)));
    Run {
        started,
        ended,
        finished: true,
        host: header.host.clone().unwrap_or_default(),
        command: header.command.clone(),
        notes: notes.collect(),
        ..Run::default()
    }
}
