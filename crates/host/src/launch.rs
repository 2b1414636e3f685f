//! Starting the command as if we were not there, and ending it with all that it started.

use std::collections::HashSet;
use std::ffi::{CString, OsString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::process::{WaitId, WaitIdOptions};

use crate::cpu_time::CpuTime;
use crate::descriptors::wait_for_any;
use crate::error::{Error, check};
use crate::process::{Process, ProcessList};
use crate::procfs::{all_processes, check_proc_shows_others};
use crate::signals::{Signals, Stop};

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
    earlier_children: Vec<u32>,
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
        let earlier_children = our_children();
        // Orphans then become our children, where `Child::end` finds them. Before Linux 3.4 the
        // call fails, and they become init's.
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));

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
        let pid = pid.cast_unsigned();
        let process = Process::find(pid).unwrap_or(Process::unseen_child(pid));
        Ok(Self {
            process,
            go,
            exec_error,
            earlier_children,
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
                earlier_children: self.earlier_children,
                past_user_time: Duration::ZERO,
                past_visible_time: Duration::ZERO,
            }),
        }
    }
}

/// The running command.
pub struct Child {
    process: Process,
    status: Option<ExitStatus>,
    /// Children that the shell which exec'd us has left to us.
    earlier_children: Vec<u32>,
    /// The user time of the command and of its orphans, once they have been waited for.
    /// `RUSAGE_CHILDREN` would also hold all that the shell which exec'd us ran before.
    past_user_time: Duration,
    past_visible_time: Duration,
}

impl Child {
    /// The command's status, once it has ended. Call it after each SIGCHLD: it also waits for
    /// orphans that have ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        while let Some(ended) = reap_any() {
            if self.status.is_none() && ended.pid == self.process.pid {
                self.status = Some(ended.status);
            }
            if !self.earlier_children.contains(&ended.pid) {
                self.past_user_time += ended.user_time;
                self.past_visible_time += ended.visible_time;
            }
        }
        self.status
    }

    /// The user time of the command so far, and of the descendants that have been waited for.
    pub fn user_time(&self) -> Duration {
        let running = self.process.now();
        self.past_user_time + running.map_or(Duration::ZERO, |running| running.user_time)
    }

    /// The least CPU time that inherited events must have seen of the processes that have been
    /// waited for, unless the kernel took those events away.
    pub fn visible_time(&self) -> Duration {
        self.past_visible_time
    }

    /// Ends the command and its descendants, with ever less polite signals.
    pub fn end(&mut self, stop: Stop, signals: &Signals) -> Result<Option<ExitStatus>, Error> {
        // After a signal from the terminal, the first step only waits.
        let mut steps = vec![stop.pass_on, Some(libc::SIGTERM), Some(libc::SIGKILL)];
        steps.dedup();
        let mut family = Vec::new();
        for mut signal in steps {
            let deadline = Instant::now() + GRACE;
            while Instant::now() < deadline {
                family = self.family(&family);
                if family.is_empty() {
                    return Ok(self.status());
                }
                if let Some(signal) = signal {
                    for member in &family {
                        // SAFETY: sending a signal touches no memory.
                        unsafe { libc::kill(member.pid.cast_signed(), signal) };
                    }
                }
                // Only SIGKILL is sent again, so that a process started for cleaning up can finish.
                signal = signal.filter(|&signal| signal == libc::SIGKILL);
                wait_for_any([signals.as_fd()], Some(RESCAN))?;
                signals.take();
            }
        }
        Ok(self.status())
    }

    /// The descendants that still run after the command has ended.
    pub fn survivors(&mut self) -> Vec<Process> {
        if has_children() {
            self.family(&[])
        } else {
            Vec::new()
        }
    }

    /// The command and its descendants, as far as they still run. Those that were `known` before
    /// are found again even if init has adopted them.
    fn family(&mut self, known: &[Process]) -> Vec<Process> {
        if check_proc_shows_others().is_err() {
            return Vec::from_iter(self.status().is_none().then_some(self.process));
        }
        // Older children were left to us by the shell that exec'd us.
        let birth = |process: &Process| (process.started, process.pid);
        let known = HashSet::<_>::from_iter(known.iter().map(birth));
        let is_ours =
            |p: &Process| p.parent == std::process::id() && birth(p) >= birth(&self.process);
        ProcessList::now().descendants(|p| is_ours(p) || known.contains(&birth(p)))
    }
}

/// This is far quicker than searching `/proc`, and the answer is mostly no.
fn has_children() -> bool {
    let only_look = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    rustix::process::waitid(WaitId::All, only_look).is_ok()
}

/// The ids of our children, including those that have ended.
fn our_children() -> Vec<u32> {
    if !has_children() {
        return Vec::new();
    }
    let all = all_processes().into_iter().filter_map(Process::find);
    let ours = all.filter(|process| process.parent == std::process::id());
    ours.map(|process| process.pid).collect()
}

struct EndedChild {
    pid: u32,
    status: ExitStatus,
    user_time: Duration,
    visible_time: Duration,
}

/// The scheduler charges a task for some time in which its events are off: a part of each switch,
/// and at its exit the freeing of each page. These are upper bounds, in microseconds.
const UNSEEN_OF_A_SWITCH: u64 = 20;
const UNSEEN_OF_A_PAGE: u64 = 3;

/// Waits for one child that has already ended, if there is one.
fn reap_any() -> Option<EndedChild> {
    let mut status = 0;
    // SAFETY: zeros are valid for this struct of integers, which the call only fills in.
    let (pid, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (
            libc::wait4(-1, &mut status, libc::WNOHANG, &mut usage),
            usage,
        )
    };
    let time = CpuTime::of_usage(&usage);
    let unseen = (usage.ru_nvcsw + usage.ru_nivcsw) as u64 * UNSEEN_OF_A_SWITCH
        + usage.ru_minflt as u64 * UNSEEN_OF_A_PAGE;
    (pid > 0).then(|| EndedChild {
        pid: pid.cast_unsigned(),
        status: ExitStatus::from_raw(status),
        user_time: time.user,
        visible_time: (time.user + time.kernel).saturating_sub(Duration::from_micros(unseen)),
    })
}
