//! Acting as a JVM's user. A JVM takes requests only from its own user, and root must not follow
//! that user's links.

use rustix::process::{Gid, Uid, getegid, geteuid};
use rustix::thread::{set_thread_groups, set_thread_res_gid, set_thread_res_uid};

use crate::Error;

/// Effective ids, as our user namespace shows them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct User {
    pub uid: u32,
    pub gid: u32,
}

impl User {
    /// Does `work` as this user. The kernel keeps ids for each thread, so a new thread takes them on.
    pub fn run<T: Send>(self, work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
        let (uid, gid) = (Uid::from_raw(self.uid), Gid::from_raw(self.gid));
        if (uid, gid) == (geteuid(), getegid()) {
            return work();
        }
        let as_user = || {
            set_thread_groups(&[])
                .and_then(|()| set_thread_res_gid(None, gid, None))
                .and_then(|()| set_thread_res_uid(None, uid, None))
                .map_err(|_| Error::OtherUser(self.uid, self.gid))?;
            work()
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, as_user);
            let thread = thread.map_err(crate::error::cannot("start a thread"))?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}
