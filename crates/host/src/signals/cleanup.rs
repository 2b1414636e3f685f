//! Removing temporary files when SIGHUP, SIGINT or SIGTERM ends the process.
//!
//! These signals are handled, not blocked: a child such as objdump would inherit a mask, while
//! `exec` resets a handler. The signal-hook crate would do as much, but cannot say which signals
//! are ignored, as some are under `nohup` and in a script's background jobs.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::disposition::{is_ignored, set_ignored};

/// The paths that a signal must remove. Once a signal has come, the lock is never released.
static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
/// The pipe through which the handler wakes the thread that removes the paths, or -1.
static WAKE_UP: AtomicI32 = AtomicI32::new(-1);

/// Calls `make` to create a file or a directory, whose `path` is removed if a signal ends the process.
/// The first call starts a thread.
pub fn removed_on_signal<T>(
    path: impl FnOnce(&T) -> &Path,
    make: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let mut paths = paths();
    if WAKE_UP.load(Ordering::SeqCst) < 0 {
        watch()?;
    }
    make().inspect(|made| paths.push(path(made).to_owned()))
}

/// Never returns if a signal is ending the process. Call it before reporting an error, which may
/// be due only to the files having been removed.
pub fn wait_for_cleanup() {
    drop(paths());
}

fn paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn watch() -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&writer, true)?;
    std::thread::Builder::new().spawn(move || {
        let mut signal = [0];
        if reader.read_exact(&mut signal).is_ok() {
            let paths = paths();
            paths.iter().for_each(|path| remove(path));
            die_of(signal[0].into());
        }
    })?;
    WAKE_UP.store(writer.into_raw_fd(), Ordering::SeqCst);
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGTERM] {
        if !is_ignored(signal) {
            // SAFETY: the handler is async-signal-safe. `signal` restarts interrupted calls.
            unsafe { libc::signal(signal, wake_up as *const () as libc::sighandler_t) };
        }
    }
    Ok(())
}

extern "C" fn wake_up(signal: i32) {
    let byte = signal as u8;
    // SAFETY: the pipe is never closed, `byte` outlives the call, and `errno` is this thread's.
    unsafe {
        let errno = *libc::__errno_location();
        libc::write(WAKE_UP.load(Ordering::SeqCst), (&raw const byte).cast(), 1);
        *libc::__errno_location() = errno;
    }
}

/// Ends the process so that its parent sees `signal` as the cause.
fn die_of(signal: i32) -> ! {
    set_ignored(signal, false);
    // SAFETY: neither call touches memory.
    unsafe {
        libc::raise(signal);
        // The first process of a container survives a signal that it does not handle.
        libc::_exit(128 + signal)
    }
}

#[allow(
    clippy::disallowed_methods,
    reason = "the paths are the tool's own temporary files"
)]
fn remove(path: &Path) {
    let _ = fs::remove_file(path);
    // Another thread may still be adding files.
    while fs::remove_dir_all(path).is_err_and(|e| e.kind() == ErrorKind::DirectoryNotEmpty) {}
}
