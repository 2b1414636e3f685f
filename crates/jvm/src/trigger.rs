//! The file that makes a JVM take SIGQUIT as the request to open its socket.
//!
//! If the file is missing, or the socket is open already, the JVM prints its threads on its stdout.
//! So all recorders together send one signal. They take turns by a lock on the file, and whoever
//! signals notes that in the file, which stays until the JVM has answered or ended.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};

use host::Process;
use rustix::fs::{AtFlags, Mode, OFlags, openat, unlinkat};
use rustix::process::{Pid, Signal, kill_process};

use crate::error::{Error, cannot};
use crate::socket;
use crate::user::User;

pub(crate) struct Trigger<'a> {
    pub process: Process,
    /// The JVM's id in its own pid namespace.
    pub own_pid: u32,
    pub user: User,
    pub tmp: &'a OwnedFd,
}

impl Trigger<'_> {
    /// Signals the JVM, unless a recorder has done so or is about to.
    pub fn pull_once(&self) -> Result<(), Error> {
        let open = || self.open().map_err(cannot("create a file in its /tmp"));
        let file = self.user.run(open)?;
        // The start time tells a note about this JVM from one about an earlier process with its id.
        let note = self.process.started.to_be_bytes();
        let is_noted = || {
            let mut found = [0; 8];
            file.read_exact_at(&mut found, 0).is_ok() && found == note
        };
        if file.try_lock().is_err() || is_noted() || socket::exists(self.tmp, self.own_pid) {
            return Ok(());
        }
        // On a full disk this fails before the signal, where the note would fail after it.
        let write = |bytes| (file.write_all_at(bytes, 0)).map_err(cannot("write to its /tmp"));
        write(&[0; 8])?;
        let pid = Pid::from_raw(self.process.pid.cast_signed());
        let pid = pid.filter(|_| !self.process.has_ended());
        kill_process(pid.ok_or(Error::Ended)?, Signal::QUIT).map_err(cannot("signal it"))?;
        write(&note)
    }

    pub fn remove(&self) {
        let remove = || Ok(unlinkat(self.tmp, self.name(), AtFlags::empty()));
        let _ = self.user.run(remove);
    }

    fn name(&self) -> String {
        format!(".attach_pid{}", self.own_pid)
    }

    fn open(&self) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        let (flags, mode) = (flags | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
        let file = File::from(openat(self.tmp, self.name(), flags, mode)?);
        // The JVM ignores another user's file, and a hard link could be any file of this user.
        let found = file.metadata()?;
        match found.is_file() && found.uid() == self.user.uid && found.nlink() <= 1 {
            true => Ok(file),
            false => Err(io::ErrorKind::AlreadyExists.into()),
        }
    }
}
