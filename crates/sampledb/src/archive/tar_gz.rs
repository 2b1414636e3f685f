//! Writing an archive as a `.tar.gz` that stays within what readers unpack.

use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use flate2::{Compression, GzBuilder};
use foldhash::HashSet;
use profile::Notice;

use super::builder::ArchiveBuilder;
use super::limits::{MAX_ENTRIES, MAX_UNPACKED_SIZE, max_unpacked_size};
use crate::{Error, Result};

/// Debug files run to gigabytes; higher levels take three times as long to save a tenth.
const COMPRESSION: Compression = Compression::new(2);
/// The size of one piece of padding, which has to fit in a gzip header.
const PADDING: usize = 16 << 10;

impl ArchiveBuilder {
    /// Writes a `.tar.gz` to `output`, which messages call `shown`. Returns a warning for each
    /// file that cannot be read and is left out.
    pub fn write_tar_gz(&self, output: impl Write, shown: &Path) -> Result<Vec<Notice>> {
        self.check(shown)?;
        let too_large = |limit: u64, what| {
            let cure = "select fewer samples, or write a directory";
            Error::invalid(
                shown,
                format!("it would exceed the limit of {limit} {what}; {cure}"),
            )
        };
        if self.members.len().max(self.directory_count()) > MAX_ENTRIES {
            return Err(too_large(MAX_ENTRIES as u64, "files or directories"));
        }
        let failed = |error| Error::io("write", shown, error);
        let compressor = GzEncoder::new(Counting::new(output), COMPRESSION);
        let buffer = BufWriter::with_capacity(1 << 16, compressor);
        let (mut tar, mut warnings) = (tar::Builder::new(Counting::new(buffer)), Vec::new());
        for member in &self.members {
            let Some(source) = member.open_or_warn(&mut warnings) else {
                continue;
            };
            let mut header = tar::Header::new_gnu();
            if source.is_directory() {
                header.set_entry_type(tar::EntryType::Directory);
            }
            header.set_size(source.size);
            header.set_mode(source.mode & 0o777);
            header.set_mtime(source.mtime);
            header.set_uid(0);
            header.set_gid(0);
            let mut contents = source.contents.take(source.size);
            let appended = tar.append_data(&mut header, &member.name, &mut contents);
            appended.map_err(failed)?;
            if contents.limit() > 0 {
                return Err(Error::invalid(
                    &member.name,
                    "it shrank while it was copied",
                ));
            }
            if tar.get_ref().bytes > MAX_UNPACKED_SIZE {
                return Err(too_large(MAX_UNPACKED_SIZE, "bytes"));
            }
        }
        let unpacked = tar.get_ref().bytes;
        let finish = || {
            let mut output = tar.into_inner()?.inner.into_inner()?.finish()?;
            // What shrinks as much as a large array of zeros does would be taken for a bomb. Empty
            // gzip members make the file larger, and every reader passes over them.
            while max_unpacked_size(output.bytes) < unpacked {
                let padding = GzBuilder::new().extra(vec![0; PADDING]);
                padding.write(&mut output, COMPRESSION).finish()?;
            }
            output.flush()
        };
        finish().map_err(failed)?;
        Ok(warnings)
    }

    fn directory_count(&self) -> usize {
        let mut directories = HashSet::default();
        for member in &self.members {
            // If one is known, so are its parents.
            let mut parents = member.name.ancestors().skip(1);
            parents.all(|parent| directories.insert(parent));
        }
        directories.len()
    }
}

/// Counts the bytes that are written through it.
struct Counting<W> {
    inner: W,
    bytes: u64,
}

impl<W> Counting<W> {
    fn new(inner: W) -> Self {
        Self { inner, bytes: 0 }
    }
}

impl<W: Write> Write for Counting<W> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(buffer)?;
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
