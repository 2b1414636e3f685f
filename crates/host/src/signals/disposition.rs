//! Whether a signal is ignored.

use std::mem::MaybeUninit;
use std::ptr::null;

pub(super) fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: this only reads the disposition, into a struct for which zeros are valid.
    unsafe {
        libc::sigaction(signal, null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

pub(super) fn set_ignored(signal: i32, is_ignored: bool) {
    let disposition = if is_ignored {
        libc::SIG_IGN
    } else {
        libc::SIG_DFL
    };
    // SAFETY: neither disposition runs any code of ours.
    unsafe { libc::signal(signal, disposition) };
}
