//! Gives each run of a repeated command the same input.
//!
//! A file is rewound. A pipe or a socket can be read only once, so each run gets a new pipe in its
//! place, which a thread of this process fills. The command reads a terminal or another device
//! itself, since it must be able to tell that it has one.

mod replay;
mod stream;

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::thread;

use memchr::memmem;
use rustix::fs::{OFlags, SeekFrom, fcntl_getfl, seek};

pub use self::replay::InputError;
use self::replay::Replay;
use self::stream::Stream;
use crate::descriptors::inherited_descriptors;
use crate::error::check;

/// The descriptors that a command inherits from this process, and reads from.
pub struct RepeatedInput {
    /// Each file, with the offset at which the first run finds it.
    files: Vec<(BorrowedFd<'static>, u64)>,
    streams: Vec<(BorrowedFd<'static>, Replay)>,
}

impl RepeatedInput {
    /// Finds the input of the command that has these `words`.
    ///
    /// A pipe is input if it is stdin, or if a word names it as `<(...)` does. Other pipes are
    /// left alone: they may hold the tokens of a parallel `make`.
    pub fn of_command(words: &[OsString]) -> Result<Self, InputError> {
        let (mut files, mut streams) = (Vec::new(), Vec::new());
        for descriptor in inherited_descriptors() {
            let is_stdin = descriptor.as_raw_fd() == libc::STDIN_FILENO;
            let mode = fcntl_getfl(descriptor).map(|flags| flags & OFlags::RWMODE);
            if !is_stdin && mode != Ok(OFlags::RDONLY) {
                continue;
            }
            if let Ok(offset) = seek(descriptor, SeekFrom::Current(0)) {
                files.push((descriptor, offset));
            } else if (is_stdin || words.iter().any(|word| names(word, descriptor)))
                && let Some(stream) = Stream::of(descriptor)?
            {
                streams.push((descriptor, Replay::of(stream)));
            }
        }
        Ok(Self { files, streams })
    }

    /// Calls `run`, which starts the command and waits for it, with the input at its beginning.
    ///
    /// If the input cannot be kept, this process gets SIGTERM, on which `run` must end the command.
    /// Closing the pipe instead would let the command take a part of its input for the whole.
    pub fn feed<T>(&mut self, run: impl FnOnce() -> T) -> Result<T, InputError> {
        for &(file, offset) in &self.files {
            seek(file, SeekFrom::Start(offset)).map_err(io::Error::from)?;
        }
        let (run_ended, running) = io::pipe()?;
        thread::scope(|scope| {
            // The feeders end when this closes, which an early return must also do.
            let running = running;
            let mut feeders = Vec::new();
            for (descriptor, replay) in &mut self.streams {
                let (reader, writer) = io::pipe()?;
                // SAFETY: the number stays open, and no value of this process owns it.
                check(unsafe { libc::dup2(reader.as_raw_fd(), descriptor.as_raw_fd()) })?;
                let feed = || replay.feed(reader, writer, &run_ended);
                feeders.push(thread::Builder::new().spawn_scoped(scope, feed)?);
            }
            let outcome = run();
            drop(running);
            for feeder in feeders {
                feeder.join().expect("a feeder does not panic")?;
            }
            Ok(outcome)
        })
    }
}

/// Whether `word` holds a path such as `/dev/fd/63` or `/proc/self/fd/63` for this descriptor.
fn names(word: &OsString, descriptor: BorrowedFd<'_>) -> bool {
    let (word, path) = (
        word.as_encoded_bytes(),
        format!("/fd/{}", descriptor.as_raw_fd()),
    );
    let is_whole_number = |at| !word.get(at + path.len()).is_some_and(u8::is_ascii_digit);
    memmem::find_iter(word, &path).any(is_whole_number)
}
