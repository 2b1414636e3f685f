//! A recording of perf's as a profile.
//!
//! Its records are replayed through operf's own recorder and namer. They are read twice, because an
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
//! assert!(imported.notices[0].contains("under no-vmlinux"));
//! # Ok::<(), oprofile_perfdata::Error>(())
//! ```

#![forbid(unsafe_code)]

mod binaries;
mod cache;
mod cgroups;
mod clock;
mod closed_file;
mod error;
mod events;
mod format;
mod jit;
mod kernel;
mod overwrites;
mod replay;
mod survey;

use std::path::Path;

use decode::Batch;
use profile::{Notice, Profile, Run};
use recorder::SymbolNamer;
use tempfile::TempDir;

use crate::binaries::Binaries;
use crate::clock::SECOND;
pub use crate::error::Error;
use crate::format::{Flaws, Header, PerfFile};
pub use crate::format::{is_recording, starts_recording};
use crate::jit::PerfMaps;
use crate::kernel::{KernelNamer, RecordedKernel};
use crate::replay::Replay;
use crate::survey::Survey;

/// What an import keeps apart, as operf's `--separate-thread` and `--separate-cpu` do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Separation {
    pub threads: bool,
    pub cpus: bool,
}

pub struct Imported {
    pub profile: Profile,
    /// Warnings for the user, which say in what the profile may fall short.
    pub notices: Vec<Notice>,
    /// The profile's JIT images refer to files in here.
    _jit_objects: TempDir,
}

/// Reads the file, or the directory of `perf record --threads`, at `path`.
pub fn import(path: &Path, separation: Separation) -> Result<Imported, Error> {
    let file = PerfFile::open(path)?;
    let Survey {
        periods,
        clock,
        kernel,
        overwrites,
        cgroups,
        has_outer_tasks,
    } = Survey::of(&file)?;
    let jit_objects = TempDir::new().map_err(Error::TemporaryDirectory)?;
    let events = events::sampled(&file, &periods);
    if events.is_empty() {
        return Ok(Imported {
            profile: Profile::default(),
            notices: Vec::new(),
            _jit_objects: jit_objects,
        });
    }
    let all_events = Vec::from_iter(0..events.len());

    let kernel = RecordedKernel::new(kernel, &file.header, &clock);
    let binaries = Binaries::new(&file.header, &clock, &kernel, overwrites);
    let (start, ended) = clock.span().ok_or(Error::Damaged)?;
    let recorder = replay::recorder(&file, events, separation, start, cgroups)?;
    let mut replay = Replay::new(&file, recorder, binaries);
    if !has_outer_tasks {
        replay.name_idle_task();
    }

    let began = u64::try_from(clock.began() / SECOND).unwrap_or(0);
    let perf_maps = PerfMaps::new(jit_objects.path(), began);
    let mut namer = SymbolNamer::new(KernelNamer::new(&kernel), perf_maps);
    let mut profile = Profile::default();
    let mut add = |batch: Batch| {
        profile.merge(&namer.profile(&batch, &all_events));
        profile.bound_timeline();
    };
    let flaws = file.for_each(|time, record| {
        replay.record(time, record);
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

fn notices(flaws: Flaws, mut namer: SymbolNamer<KernelNamer, PerfMaps>) -> Vec<Notice> {
    let warnings = [
        (
            flaws.is_cut_short,
            "the compressed records stop in the middle of one, so the last samples are missing",
        ),
        (
            flaws.is_out_of_order,
            "some records were too far out of order to be sorted, so samples may be under the \
             wrong image; record with a smaller -m",
        ),
        (
            namer.kernel.lacked_symbols(),
            "the recorded kernel's symbols are neither in /proc/kallsyms nor in perf's cache (see \
             perf archive), so its samples are under no-vmlinux",
        ),
    ];
    let warnings = warnings.into_iter().filter(|&(applies, _)| applies);
    let unread = namer.take_unread_files().into_iter();
    (warnings.map(|(_, text)| Notice::warning(format!("{text}."))))
        .chain(
            unread.map(|(path, reason)| Notice::warning(format!("{} {reason}.", path.display()))),
        )
        .chain(namer.jit.notices)
        .collect()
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
