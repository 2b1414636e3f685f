//! A process that removes the probes if the tool is killed.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

/// A tracepoint is busy until the kernel has closed the events of the tool that was killed.
const PAUSE: Duration = Duration::from_millis(50);
const MOST_TRIES: usize = 1200;

#[derive(Debug)]
pub(crate) struct Watcher {
    pid: Option<Pid>,
    /// The watcher acts when this is closed, and only ends when it reads a byte.
    lifeline: PipeWriter,
    /// With this, writing to a watcher that has been killed raises no signal.
    _reader: PipeReader,
}

impl Watcher {
    /// The watcher will write the lines `removals` to `list`.
    pub fn start(list: &File, removals: &[String]) -> io::Result<Self> {
        let (mut reader, lifeline) = io::pipe()?;
        let open = std::fs::read_dir("/proc/self/fd")?.flatten();
        let open = open.filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
        let kept = [list.as_raw_fd(), reader.as_raw_fd()];
        let others = Vec::from_iter(open.filter(|descriptor| !kept.contains(descriptor)));

        // SAFETY: the child makes only async-signal-safe calls, and never returns from here.
        let pid = host::check(unsafe { libc::fork() })?;
        if pid == 0 {
            // The watcher must outlive a signal to the tool's group, or to all of the tool's name.
            _ = rustix::process::setsid();
            _ = rustix::thread::set_name(c"probe-watcher");
            for &descriptor in &others {
                // SAFETY: the child runs no destructor, and does not use these descriptors.
                unsafe { libc::close(descriptor) };
            }
            if reader.read_exact(&mut [0]).is_err() {
                for _ in (0..MOST_TRIES).take_while(|_| !remove(list, removals)) {
                    std::thread::sleep(PAUSE);
                }
            }
            // SAFETY: exiting at once leaves the parent's buffers and destructors alone.
            unsafe { libc::_exit(0) };
        }
        Ok(Self {
            pid: Pid::from_raw(pid),
            lifeline,
            _reader: reader,
        })
    }

    pub fn dismiss(&mut self) {
        if self.pid.is_some() && self.lifeline.write_all(&[0]).is_ok() {
            _ = rustix::process::waitpid(self.pid, WaitOptions::empty());
        }
    }
}

/// Writes each of the lines `removals` to `list`, and returns whether no tracepoint was busy.
pub(crate) fn remove(list: &File, removals: &[String]) -> bool {
    let is_busy = |line: &&String| rustix::io::write(list, line.as_bytes()) == Err(Errno::BUSY);
    removals.iter().filter(is_busy).count() == 0
}
