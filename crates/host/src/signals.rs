//! All handling of signals: those that end a recording, those that end a report, and the state that
//! the profiled command must inherit.
//!
//! A recorder blocks its signals and reads them from a descriptor. A blocked signal is queued even
//! if it is ignored, as SIGINT is in a script's background job, and no disposition has to be put
//! back for the command. A report only has files to remove; see [`removed_on_signal`].

mod cleanup;
mod disposition;

use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::OnceLock;

pub use self::cleanup::{removed_on_signal, wait_for_cleanup};
use self::disposition::{is_ignored, set_ignored};
use crate::error::{Error, check};
use crate::procfs::numbered_entries;

/// A request to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The signal to send to the command first; `None` if the terminal has already sent one.
    pub(crate) pass_on: Option<i32>,
}

impl Stop {
    /// The run has lasted as long as it should, or cannot go on.
    pub const BY_ITSELF: Self = Self {
        pass_on: Some(libc::SIGTERM),
    };
}

/// What Rust's runtime changes before `main`, as it was when the process started.
struct BeforeMain {
    ignored_sigpipe: bool,
    closed_streams: [bool; 3],
}

static BEFORE_MAIN: OnceLock<BeforeMain> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_STATE_BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: asking for a descriptor's flags is harmless, also if it is closed.
        let closed_streams = [0, 1, 2].map(|fd| unsafe { libc::fcntl(fd, libc::F_GETFD) } < 0);
        let ignored_sigpipe = is_ignored(libc::SIGPIPE);
        BEFORE_MAIN.get_or_init(|| BeforeMain {
            ignored_sigpipe,
            closed_streams,
        });
    }
    note
};

/// Cuts a daemon's ties to what started it: it ignores SIGHUP, and closes all descriptors but the
/// standard three. Call it first of all.
pub fn become_daemon() {
    set_ignored(libc::SIGHUP, true);
    for fd in numbered_entries("/proc/self/fd")
        .into_iter()
        .filter(|&fd| fd > 2)
    {
        // SAFETY: this early, no value of ours owns a descriptor.
        unsafe { libc::close(fd.cast_signed()) };
    }
}

/// Whether stderr is a terminal, and this process is not a background job on it.
pub fn is_in_foreground() -> bool {
    // SAFETY: neither call touches memory. (rustix panics on a group outside our pid namespace.)
    unsafe { libc::tcgetpgrp(libc::STDERR_FILENO) == libc::getpgrp() }
}

/// The signals that end a recording. The descriptor is readable once a signal has arrived.
pub struct Signals {
    descriptor: OwnedFd,
    original_mask: libc::sigset_t,
    ignored_sigchld: bool,
}

impl Signals {
    /// Takes over SIGINT, SIGTERM, SIGCHLD, and SIGHUP unless that is ignored, as under `nohup`.
    /// Call it before any thread is started.
    pub fn take_over() -> Result<Self, Error> {
        Self::take_over_with(&[])
    }

    /// Like [`take_over`](Self::take_over), with the other signals that users send to end a
    /// process. It is for a program that has to put the terminal back.
    pub fn take_over_all() -> Result<Self, Error> {
        Self::take_over_with(&[libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2, libc::SIGALRM])
    }

    fn take_over_with(more: &[i32]) -> Result<Self, Error> {
        let ignored_sigchld = is_ignored(libc::SIGCHLD);
        // Otherwise the kernel would throw the command's status away.
        set_ignored(libc::SIGCHLD, false);
        let hangup = (!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP);
        // With SIGXFSZ blocked, a write past `ulimit -f` fails with a cause instead of killing us.
        let taken = [libc::SIGINT, libc::SIGTERM, libc::SIGCHLD, libc::SIGXFSZ];
        // SAFETY: zeros are a valid, empty set; the new descriptor has no other owner.
        unsafe {
            let (mut set, mut original_mask) = (std::mem::zeroed(), std::mem::zeroed());
            for signal in taken.into_iter().chain(hangup).chain(more.to_vec()) {
                libc::sigaddset(&mut set, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &set, &mut original_mask);
            let fd = check(libc::signalfd(
                -1,
                &set,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))
            .map_err(Error::during("wait for signals"))?;
            Ok(Self {
                descriptor: OwnedFd::from_raw_fd(fd),
                original_mask,
                ignored_sigchld,
            })
        }
    }

    /// Takes all signals that have arrived, and returns the first request to stop among them.
    pub fn take(&self) -> Option<Stop> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        let mut stop = None;
        while rustix::io::read(&self.descriptor, &mut info).is_ok() {
            // SAFETY: the kernel has filled the bytes, and the struct holds only integers.
            let info: libc::signalfd_siginfo = unsafe { std::mem::transmute(info) };
            let signal = info.ssi_signo.cast_signed();
            let pass_on = match signal {
                libc::SIGCHLD | libc::SIGXFSZ => continue,
                _ if is_ignored(signal) => Some(libc::SIGTERM),
                libc::SIGINT if info.ssi_code == libc::SI_KERNEL => None,
                _ => Some(signal),
            };
            stop = stop.or(Some(Stop { pass_on }));
        }
        stop
    }

    /// Puts back, in a forked child, the state that this process was started with.
    pub(crate) fn restore_for_command(&self) {
        set_ignored(libc::SIGCHLD, self.ignored_sigchld);
        if let Some(before) = BEFORE_MAIN.get() {
            set_ignored(libc::SIGPIPE, before.ignored_sigpipe);
            for (fd, _) in (0..)
                .zip(before.closed_streams)
                .filter(|&(_, closed)| closed)
            {
                // SAFETY: this is the runtime's stand-in, `/dev/null`, which the child never uses.
                unsafe { libc::close(fd) };
            }
        }
        // SAFETY: the mask was filled in by `take_over`.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.original_mask, null_mut()) };
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}
