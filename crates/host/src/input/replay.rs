//! Feeds the bytes of one stream to run after run.
//!
//! The stream is read only as far as a run asks for it. So it may be endless, or silent for good,
//! and what no run reads stays there for the script's next command.

use std::io::{self, PipeReader, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionbio, ioctl_fionread, retry_on_intr};
use rustix::pipe::fcntl_setpipe_size;
use rustix::process::{Signal, getpid, kill_process};
use tempfile::SpooledTempFile;

use super::stream::Stream;

/// How many bytes of one pipe are kept.
const MOST_INPUT: u64 = 256 << 20;
/// A longer copy moves to a temporary file, which has no name and so cannot be left behind.
const MOST_IN_MEMORY: usize = 1 << 20;
/// The usual capacity of a pipe, in pages.
const PIPE_PAGES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("the command reads more than {} MiB from a pipe, which is too much to keep", MOST_INPUT >> 20)]
    TooLong,
    #[error("cannot keep the command's input in {}: {}", std::env::temp_dir().display(), .0)]
    Unkept(io::Error),
    #[error("cannot pass on the command's input: {0}")]
    Unread(#[from] io::Error),
}

pub(super) struct Replay {
    stream: Stream,
    /// The stream's bytes from its beginning, as far as they have been seen.
    copy: SpooledTempFile,
    copied: u64,
    /// How many of the copied bytes have been taken out of the stream.
    taken: u64,
    /// The most bytes that any run has read.
    most_read: u64,
    /// Whether the copy holds the whole stream. A FIFO could get another writer after its end.
    is_complete: bool,
}

impl Replay {
    pub fn of(stream: Stream) -> Self {
        Self {
            stream,
            copy: SpooledTempFile::new(MOST_IN_MEMORY),
            copied: 0,
            taken: 0,
            most_read: 0,
            is_complete: false,
        }
    }

    /// Fills the command's pipe, and returns when `run_ended` is readable.
    pub fn feed(
        &mut self,
        reader: PipeReader,
        writer: PipeWriter,
        run_ended: &PipeReader,
    ) -> Result<(), InputError> {
        let written = self.write_to(&writer, run_ended);
        match written {
            Ok(_) => drop(writer),
            Err(_) => kill_process(getpid(), Signal::TERM).map_err(io::Error::from)?,
        }
        is_ready(run_ended, PollFlags::IN, run_ended)?;
        let unread = ioctl_fionread(&reader).map_err(io::Error::from)?;
        self.most_read = self.most_read.max(written?.saturating_sub(unread));
        Ok(())
    }

    /// Writes until the stream or the run ends, and returns how many bytes that was.
    fn write_to(
        &mut self,
        mut pipe: &PipeWriter,
        run_ended: &PipeReader,
    ) -> Result<u64, InputError> {
        let page = rustix::param::page_size();
        let mut chunk = vec![0; PIPE_PAGES * page];
        ioctl_fionbio(pipe, true).map_err(io::Error::from)?;
        // A pipe of one page has room only when it is empty, which tells that the command has read
        // everything. Once the command has proved hungry, speed matters more than reading ahead.
        let mut is_narrow = fcntl_setpipe_size(pipe, page).is_ok();
        let mut written = 0;
        while !(self.is_complete && written == self.copied)
            && is_ready(pipe, PollFlags::OUT, run_ended)?
        {
            if written == self.copied {
                if !self.copy_more()? && !is_ready(&self.stream, PollFlags::IN, run_ended)? {
                    break;
                }
                continue;
            }
            if is_narrow && written >= chunk.len() as u64 {
                is_narrow = fcntl_setpipe_size(pipe, chunk.len()).is_err();
            }
            self.copy.seek(SeekFrom::Start(written))?;
            let len = self.copy.read(&mut chunk).map_err(InputError::Unkept)?;
            written += pipe.write(&chunk[..len])? as u64;
        }
        Ok(written)
    }

    /// Adds the stream's next bytes to the copy, or notes its end. Returns whether either has come.
    fn copy_more(&mut self) -> Result<bool, InputError> {
        self.take_up_to(self.copied)?;
        let Some(bytes) = self.stream.peek()? else {
            return Ok(false);
        };
        self.is_complete = bytes.is_empty();
        self.copied += bytes.len() as u64;
        if self.copied > MOST_INPUT {
            return Err(InputError::TooLong);
        }
        self.copy.seek(SeekFrom::End(0))?;
        self.copy.write_all(bytes).map_err(InputError::Unkept)?;
        Ok(true)
    }

    fn take_up_to(&mut self, position: u64) -> io::Result<()> {
        let len = position.saturating_sub(self.taken);
        self.taken += len;
        self.stream.skip(len as usize)
    }
}

impl Drop for Replay {
    /// Leaves the stream where the run that read the most would have left it.
    fn drop(&mut self) {
        let _ = self.take_up_to(self.most_read);
    }
}

/// Waits until `descriptor` is ready for `event`. Returns false if the run ends first.
fn is_ready(descriptor: impl AsFd, event: PollFlags, run_ended: &PipeReader) -> io::Result<bool> {
    let mut asked = [
        PollFd::new(run_ended, PollFlags::IN),
        PollFd::new(&descriptor, event),
    ];
    retry_on_intr(|| poll(&mut asked, None))?;
    Ok(asked[0].revents().is_empty())
}
