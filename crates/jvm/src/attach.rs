//! Loads the agent into one running JVM.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use guard::RootedPath;
use guard::path_of;
use host::Process;
use rustix::fs::StatVfsMountFlags;
use tempfile::TempDir;

use crate::error::cannot;
use crate::lease::Lease;
use crate::socket::Connection;
use crate::trigger::Trigger;
use crate::user::User;
use crate::{Agent, Error, JvmProcess, agent};

/// HotSpot uses this directory whatever `java.io.tmpdir` and `TMPDIR` say.
const TMP: &str = "/tmp";
/// How long a JVM may take to show that it is one, and then to open its socket.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a JVM that takes requests may need until it can give events.
const REST_OF_START: Duration = Duration::from_secs(3);
const LOOK_AGAIN: Duration = Duration::from_millis(20);
const LOOK_AGAIN_LATER: Duration = Duration::from_millis(200);

/// The agent works in the JVM until this is dropped.
pub(crate) struct Attachment {
    _lock: File,
    /// A copy of the agent. It stays while the recorder may look for its symbols.
    copy: Option<TempDir>,
    user: User,
    /// The path of `copy` leads through this descriptor.
    _tmp: OwnedFd,
}

impl Attachment {
    /// Waits for a JVM that is still starting, for as long as the agent `is_wanted`.
    pub fn new(
        jvm: JvmProcess,
        agent: &Agent,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Self, Error> {
        let user = jvm.user();
        // Check first that we can act as the JVM's user. Opening its /tmp would fail less clearly.
        user.run(|| Ok(()))?;
        let tmp = RootedPath::new(jvm.root(), TMP).follow();
        let tmp = tmp.and_then(|tmp| tmp.open_directory());
        let tmp = tmp.map_err(cannot("open its /tmp"))?;
        let lease = user.run(|| Lease::new_in(&path_of(&tmp)).map_err(|_| Error::NoTmp))?;
        let (copy, path) = provide_agent(&jvm, agent, user, &tmp)?;
        let load = || {
            let connection = connect(jvm.process, user, &tmp, &is_wanted)?;
            connection.load(&path, &lease.option(Path::new(TMP)))
        };
        // A JVM that listens from its start takes requests a little before it can give events.
        let deadline = Instant::now() + REST_OF_START;
        let mut loaded = load();
        while matches!(loaded, Err(Error::NoEvents)) && Instant::now() < deadline {
            std::thread::sleep(LOOK_AGAIN);
            loaded = load();
        }
        let attachment = Self {
            _lock: lease.into_lock(),
            copy,
            user,
            _tmp: tmp,
        };
        loaded.map(|()| attachment)
    }
}

impl Drop for Attachment {
    #[allow(
        clippy::disallowed_methods,
        reason = "runs as the JVM's user, in its held /tmp"
    )]
    fn drop(&mut self) {
        let copy = self.copy.take().map(TempDir::keep);
        let remove = |copy| fs::remove_dir_all(copy).map_err(cannot("remove the agent's copy"));
        // A copy that cannot be removed only takes up room.
        let _ = self.user.run(|| copy.map(remove).transpose());
    }
}

/// The path by which `jvm` can load the agent, and the copy that was made for that, if any.
fn provide_agent(
    jvm: &JvmProcess,
    agent: &Agent,
    user: User,
    tmp: &OwnedFd,
) -> Result<(Option<TempDir>, PathBuf), Error> {
    // Given a path, the JVM might load a second agent, or find that an earlier copy was deleted.
    if jvm.has_agent_loaded() {
        return Ok((None, agent::SONAME.into()));
    }
    let is_seen = agent.is_seen_from(&jvm.root());
    user.run(|| {
        if is_seen && agent.is_readable() {
            return Ok((None, agent.path()));
        }
        let mount = rustix::fs::statvfs(path_of(tmp)).map_err(cannot("examine its /tmp"))?;
        if mount.f_flag.contains(StatVfsMountFlags::NOEXEC) {
            return Err(Error::Unreachable(agent.path()));
        }
        let copy = agent.copy_to(&path_of(tmp));
        let (copy, path) = copy.map_err(cannot("copy the agent to its /tmp"))?;
        Ok((Some(copy), Path::new(TMP).join(path)))
    })
}

fn connect(
    process: Process,
    user: User,
    tmp: &OwnedFd,
    is_wanted: impl Fn() -> bool,
) -> Result<Connection, Error> {
    let mut jvm = JvmProcess::of(process).ok_or(Error::Ended)?;
    let own_pid = jvm.own_pid();
    let open = || user.run(|| Connection::open(tmp, own_pid, process.pid));
    let trigger = Trigger {
        process,
        own_pid,
        user,
        tmp,
    };
    let deadline = Instant::now() + PATIENCE;
    loop {
        // In this order, because a JVM that is safe to signal has also said whether it attaches.
        let may_signal = jvm.check_safe_to_signal();
        jvm.check_attachable()?;
        if let Some(connection) = open()? {
            // A recorder that was killed may have left the file.
            trigger.remove();
            return Ok(connection);
        }
        let is_late = Instant::now() > deadline;
        match may_signal {
            Ok(()) if is_wanted() => break,
            Ok(()) => return Err(Error::Starting),
            // Other agents can hold up a JVM's start for minutes.
            Err(Error::Starting) if is_late && is_wanted() => std::thread::sleep(LOOK_AGAIN_LATER),
            Err(obstacle) if is_late || !is_wanted() => return Err(obstacle),
            Err(_) => std::thread::sleep(LOOK_AGAIN),
        }
        jvm = JvmProcess::of(process).ok_or(Error::Ended)?;
    }

    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        trigger.pull_once()?;
        std::thread::sleep(LOOK_AGAIN);
        let connection = open();
        if !matches!(connection, Ok(None)) || process.has_ended() {
            trigger.remove();
            return connection?.ok_or(Error::Ended);
        }
    }
    // The trigger stays, because the JVM may yet handle the signal.
    Err(Error::NoAnswer)
}
