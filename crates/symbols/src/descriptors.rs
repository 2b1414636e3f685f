//! Keeps the files that are being read within `ulimit -n`, however many there are.
//!
//! A limited number stay open, and the others are opened again when they are read. Descriptors
//! belong to the whole process, so this state does too.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, Weak};

use guard::{ResolvedPath, RootedPath};
use rustix::io::Errno;

/// The kept files leave this many descriptors free, and three quarters of all others.
const RESERVED: u64 = 32;
const MAX_KEPT: u64 = 256;

/// The files that stay open, oldest first.
static KEPT: Mutex<VecDeque<Arc<File>>> = Mutex::new(VecDeque::new());
/// Each thread holds this for reading while it has other descriptors open.
static IN_USE: RwLock<()> = RwLock::new(());

/// Whether the process or the system has run out of descriptors.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    let errno = Errno::from_io_error(error);
    matches!(errno, Some(Errno::MFILE | Errno::NFILE))
}

/// Runs `work`, which closes or [`keep`]s what it opens and does not call this function. If it
/// runs out of descriptors, it runs once more: alone, and with the kept files closed.
pub(crate) fn using<T>(work: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let shared = IN_USE.read();
    match work() {
        Err(error) if is_shortage(&error) => {
            drop(shared);
            let _alone = IN_USE.write();
            kept().clear();
            work()
        }
        result => result,
    }
}

/// Resolves `path` and hands it to `work`, under the rules of [`using`].
pub(crate) fn following<T>(
    path: &RootedPath,
    work: impl Fn(ResolvedPath) -> io::Result<T>,
) -> io::Result<T> {
    using(|| work(path.follow()?))
}

/// Keeps `file` open until it is released, or until newer files need the room.
pub(crate) fn keep(file: &Arc<File>) -> Weak<File> {
    let limit = host::DescriptorLimit::get().soft;
    let room = (limit.saturating_sub(RESERVED) / 4).min(MAX_KEPT) as usize;
    let mut kept = kept();
    kept.push_back(file.clone());
    let excess = kept.len().saturating_sub(room);
    kept.drain(..excess);
    Arc::downgrade(file)
}

pub(crate) fn release(file: &Weak<File>) {
    kept().retain(|kept| Arc::as_ptr(kept) != file.as_ptr());
}

fn kept() -> MutexGuard<'static, VecDeque<Arc<File>>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}
