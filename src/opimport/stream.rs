//! Input that comes through a pipe, or on standard input.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempPath;

const STANDARD_INPUT: &str = "/dev/stdin";
const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];

/// The input at a path where it can be read more than once.
pub struct Rereadable {
    pub path: PathBuf,
    _copy: Option<TempPath>,
}

impl Rereadable {
    /// Copies `input` to a temporary file if it is a stream. `-` stands for standard input.
    pub fn new(input: &Path) -> Result<Self> {
        let is_standard = [Path::new("-"), Path::new(STANDARD_INPUT)].contains(&input);
        let path = match is_standard {
            true => Path::new(STANDARD_INPUT),
            false => input,
        };
        // A file is read in place, because its times tell when it was recorded.
        let is_stream = match is_standard {
            true => !(path.is_file() && File::open(path).is_ok()),
            false => path.metadata().is_ok_and(|m| !m.is_file() && !m.is_dir()),
        };
        if !is_stream {
            let path = path.to_owned();
            return Ok(Self { path, _copy: None });
        }
        let stream = match is_standard {
            true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
            false => File::open(path),
        };
        let copy = (stream.map_err(Into::into).and_then(copy))
            .with_context(|| format!("cannot import {}", name_of(input)))?;
        Ok(Self {
            path: copy.to_path_buf(),
            _copy: Some(copy),
        })
    }
}

/// What messages call `input`.
pub fn name_of(input: &Path) -> String {
    match input == Path::new("-") {
        true => "standard input".to_owned(),
        false => input.display().to_string(),
    }
}

fn copy(stream: File) -> Result<TempPath> {
    ensure!(
        !stream.is_terminal(),
        "it is a terminal; pipe perf record -o - into opimport"
    );
    let mut start = Vec::new();
    (&stream).take(8).read_to_end(&mut start)?;
    ensure!(!start.is_empty(), "it is empty");
    ensure!(
        perfdata::starts_recording(&start) || start.starts_with(GZIP_MAGIC),
        "it is neither a perf.data file nor a whole archive"
    );
    let copy = tempfile::NamedTempFile::new().and_then(|mut copy| {
        io::copy(&mut start.chain(stream), copy.as_file_mut())?;
        Ok(copy.into_temp_path())
    });
    copy.context("cannot copy it to a temporary file in $TMPDIR")
}
