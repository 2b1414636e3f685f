//! A `perf.data` file as a profile. Its records are replayed through operf's own recorder.

mod binaries;
mod events;
mod file;
mod framing;
mod kernel;
mod names;
mod replay;

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use linux_perf_data::PerfFile;
use profile::{Profile, Run};
use tempfile::TempDir;

use crate::binaries::Binaries;
use crate::file::PerfData;
pub use crate::file::is_one;
use crate::framing::Framing;
use crate::names::Names;
use crate::replay::Replay;

pub struct Imported {
    pub profile: Profile,
    /// For stderr: in what the profile may fall short.
    pub notices: Vec<String>,
    _jit_objects: TempDir,
}

pub fn import(path: &Path) -> Result<Imported> {
    // The parser asserts some things of its input.
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let imported = std::panic::catch_unwind(|| read(path));
    std::panic::set_hook(hook);
    let imported = imported.unwrap_or_else(|_| Err(anyhow!("it holds a malformed record")));
    imported.with_context(|| format!("cannot import {}", path.display()))
}

fn read(path: &Path) -> Result<Imported> {
    let mut notices = Vec::new();
    let framing = Framing::check(File::open(path)?)?;
    let sampled = events::sampled(PerfData::open(&framing)?, &mut notices)?;
    let written = path.metadata()?.modified()?;
    let mut data = PerfData::open(&framing)?;
    let binaries = Binaries::new(data.header(), written)?;
    let mut replay = Replay::new(data.header(), &sampled, binaries);
    data.for_each(|source, record| replay.record(source, record))?;
    let replayed = replay.finish();

    let jit_objects = TempDir::new().context("cannot make a temporary directory")?;
    let mut names = Names::new(replayed.kernel, jit_objects.path());
    let mut profile = Profile::default();
    for event in 0..sampled.len() {
        replayed.batch.add_to(&mut profile, event, &mut names);
    }
    profile.books.lost_by_kernel = replayed.lost;
    let ended = written.duration_since(UNIX_EPOCH).unwrap_or_default();
    profile.runs.push(run(data.header(), ended));
    notices.extend(names.notices());
    Ok(Imported {
        profile,
        notices,
        _jit_objects: jit_objects,
    })
}

/// The file tells how long the recording took, but not when.
fn run(header: &PerfFile, ended: Duration) -> Run {
    let ended = u64::try_from(ended.as_nanos()).unwrap_or(0);
    let times = header.sample_time_range().ok().flatten();
    let length = times.map_or(0, |t| {
        t.last_sample_time.saturating_sub(t.first_sample_time)
    });
    let settings = [
        (
            "kernel",
            header.os_release().ok().flatten().map(str::to_owned),
        ),
        (
            "command",
            header.cmdline().ok().flatten().map(|words| words.join(" ")),
        ),
        ("imported from", Some("perf.data".to_owned())),
    ];
    let settings = settings
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)));
    Run {
        started: ended.saturating_sub(length),
        ended,
        finished: true,
        host: header.hostname().ok().flatten().unwrap_or_default().into(),
        settings: settings.collect(),
    }
}
