//! Starting the command as if we were not there, and ending it with all that it started.

use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::WaitOptions;

use crate::descriptor::check;
use crate::{Error, Process, Signals, Stop, wait_for_any};

/// How long the command may clean up after each signal.
const GRACE: Duration = Duration::from_secs(2);
/// Only the end of a direct child wakes us, so deeper descendants are looked for this often.
const RESCAN: Duration = Duration::from_millis(50);

/// A forked child that waits to exec, so that events can be opened on it first. If this value is
/// dropped, it exits without running the command.
pub struct Pending {
    pub process: Process,
    go: PipeWriter,
    exec_error: PipeReader,
}

impl Pending {
    pub fn fork(program: &Path, args: &[OsString], signals: &Signals) -> Result<Self, Error> {
        Self::try_fork(program, args, signals).map_err(Error::during("start a process"))
    }

    fn try_fork(program: &Path, args: &[OsString], signals: &Signals) -> io::Result<Self> {
        let program = CString::new(program.as_os_str().as_bytes())?;
        let args = args.iter().map(|arg| CString::new(arg.as_bytes()));
        let args = args.collect::<Result<Vec<_>, _>>()?;
        let argv: Vec<_> = args
            .iter()
            .map(|arg| arg.as_ptr())
            .chain([std::ptr::null()])
            .collect();
        let (mut wait, go) = io::pipe()?;
        let (exec_error, mut report) = io::pipe()?;
        // Orphans then become our children, where `Child::end` finds them.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

        // SAFETY: the child makes only async-signal-safe calls, and never returns from here.
        let pid = check(unsafe { libc::fork() })?;
        if pid == 0 {
            drop(go);
            if wait.read_exact(&mut [0]).is_ok() {
                signals.restore_for_command();
                // SAFETY: all strings are NUL-terminated, and `argv` ends with a null pointer.
                unsafe { libc::execv(program.as_ptr(), argv.as_ptr()) };
                let errno = io::Error::last_os_error().raw_os_error().unwrap_or(0);
                let _ = report.write_all(&errno.to_ne_bytes());
            }
            // SAFETY: exiting at once leaves the parent's buffers and destructors alone.
            unsafe { libc::_exit(127) };
        }
        let process = Process::find(pid.cast_unsigned())
            .ok_or_else(|| io::Error::other("/proc does not show it; mount /proc"))?;
        Ok(Self {
            process,
            go,
            exec_error,
        })
    }

    /// Lets the child exec, and fails if it cannot.
    pub fn release(mut self) -> io::Result<Child> {
        self.go.write_all(&[0])?;
        let mut errno = [0; 4];
        match self.exec_error.read_exact(&mut errno) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_ne_bytes(errno))),
            Err(_) => Ok(Child {
                process: self.process,
                status: None,
            }),
        }
    }
}

/// The running command.
pub struct Child {
    process: Process,
    status: Option<ExitStatus>,
}

impl Child {
    /// The command's status, once it has ended. Call it after each SIGCHLD: it also waits for
    /// orphans that have ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if self.status.is_none() && Some(pid) == self.process.raw_pid() {
                self.status = Some(ExitStatus::from_raw(status.as_raw()));
            }
        }
        self.status
    }

    /// The user time of the command so far, and of the descendants that have been waited for.
    pub fn user_time(&self) -> Duration {
        // SAFETY: zeros are valid for this struct of integers, which the call only fills in.
        let waited_for = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
            usage.ru_utime
        };
        Duration::from_secs(waited_for.tv_sec as u64)
            + Duration::from_micros(waited_for.tv_usec as u64)
            + self
                .process
                .now()
                .map_or(Duration::ZERO, |running| running.user_time)
    }

    /// Ends the command and its descendants, with ever less polite signals.
    pub fn end(&mut self, stop: Stop, signals: &Signals) -> Result<Option<ExitStatus>, Error> {
        let then = (stop.pass_on != Some(libc::SIGTERM)).then_some(Some(libc::SIGTERM));
        for mut signal in [stop.pass_on]
            .into_iter()
            .chain(then)
            .chain([Some(libc::SIGKILL)])
        {
            let deadline = Instant::now() + GRACE;
            while Instant::now() < deadline {
                let family = self.family();
                if family.is_empty() {
                    return Ok(self.status());
                }
                for (member, signal) in family.iter().zip(signal.iter().cycle()) {
                    // SAFETY: sending a signal touches no memory.
                    unsafe { libc::kill(member.pid.cast_signed(), *signal) };
                }
                // What they start in order to clean up is left to do so.
                signal = signal.filter(|&signal| signal == libc::SIGKILL);
                wait_for_any([signals.as_fd()], Some(RESCAN))?;
                signals.take();
            }
        }
        Ok(self.status())
    }

    /// The command and its descendants, as far as they still run.
    fn family(&self) -> Vec<Process> {
        // Older children were left to us by the shell that exec'd us.
        let birth = |process: &Process| (process.started, process.pid);
        Process::descendants(|p| p.parent == std::process::id() && birth(p) >= birth(&self.process))
    }
}
