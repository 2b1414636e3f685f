//! How opcontrol reaches the daemon: two Unix sockets in the session directory.
//!
//! The control socket is its owner's alone; it takes a request and gives a reply. The dump socket
//! is open to all, so the daemon reads nothing from it: to connect is to ask for a dump. A daemon
//! lives if its socket answers. The pid in `lock` is only for scripts, and is never signalled.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::Duration;

use guard::{HeldName, path_of};
use profile::Notice;
use rustix::fs::{AtFlags, Mode, OFlags, unlinkat};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Uid, geteuid, umask};

use crate::{Error, Result};

const CONTROL: &str = "opd_control";
const DUMP: &str = "opd_dump";
const LOCK: &str = "lock";
const DUMP_MARK: &str = "complete_dump";

/// How long the daemon waits for the request of a client that has connected.
const PATIENCE: Duration = Duration::from_secs(10);
const MAX_MESSAGE_LEN: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DaemonRequest {
    Status,
    Start,
    Stop,
    Dump,
    Reset,
    Save(OsString),
    Shutdown,
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub pid: u32,
    pub is_sampling: bool,
}

impl DaemonRequest {
    fn encode(&self) -> Vec<u8> {
        let word = match self {
            Self::Status => "status",
            Self::Start => "start",
            Self::Stop => "stop",
            Self::Dump => "dump",
            Self::Reset => "reset",
            Self::Shutdown => "shutdown",
            Self::Save(name) => return [b"save ", name.as_bytes()].concat(),
        };
        word.into()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        use DaemonRequest::{Dump, Reset, Save, Shutdown, Start, Status, Stop};
        let save = bytes
            .strip_prefix(b"save ")
            .map(|name| Save(OsStr::from_bytes(name).into()));
        let mut requests = [Status, Start, Stop, Dump, Reset, Shutdown]
            .into_iter()
            .chain(save);
        requests.find(|request| request.encode() == bytes)
    }
}

/// A session directory, held open.
pub struct Channel(OwnedFd);

impl Channel {
    pub fn new(session_dir: OwnedFd) -> Self {
        Self(session_dir)
    }

    /// `None` if there is no such directory.
    pub fn open(session_dir: &Path) -> Result<Option<Self>> {
        Ok(sampledb::find_session_dir(session_dir)?.map(Self))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Has the daemon carry out `request`, and returns the daemon's earlier state, or `None` if there
    /// is no daemon. The call waits for the work, and after a shutdown for the daemon's exit.
    /// `tell` gets each line of the daemon's warnings.
    pub fn ask(&self, request: &DaemonRequest, tell: impl Fn(Notice)) -> Result<Option<Status>> {
        let Some(mut stream) = self.connect(CONTROL)? else {
            return Ok(None);
        };
        let peer = socket_peercred(&stream)
            .map_err(|e| Error::Unreachable(e.into()))?
            .uid;
        if !is_trusted(peer) {
            return Err(Error::OtherUsers(peer.as_raw()));
        }
        stream.write_all(&request.encode()).map_err(ended)?;
        stream.shutdown(Shutdown::Write).map_err(ended)?;
        read_reply(&stream, tell).map(Some)
    }

    /// Like [`ask`](Self::ask) for a dump, but open to all users.
    pub fn ask_for_dump(&self, tell: impl Fn(Notice)) -> Result<Option<Status>> {
        self.connect(DUMP)?
            .map(|stream| read_reply(&stream, tell))
            .transpose()
    }

    fn connect(&self, socket: &str) -> Result<Option<UnixStream>> {
        let stream =
            HeldName::of_socket(&self.0, socket).and_then(|held| UnixStream::connect(held.path()));
        match stream {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            stream => Ok(Some(stream.map_err(Error::Unreachable)?)),
        }
    }

    /// Removes what a daemon keeps here while it lives, and tells whether there was a lock.
    pub fn clear(&self) -> bool {
        let had_lock = self.remove(LOCK).is_ok();
        let _ = (self.remove(CONTROL), self.remove(DUMP));
        had_lock
    }

    /// Makes the sockets and the lock. It changes the umask for a moment, so call it before any
    /// thread is started.
    pub fn listen(self) -> io::Result<Listener> {
        self.clear();
        let bind = |name, mask| {
            let usual = umask(Mode::from_raw_mode(mask));
            #[allow(clippy::disallowed_methods, reason = "the directory is held open")]
            // The path of a socket may have only 107 bytes.
            let socket = UnixListener::bind(path_of(&self.0).join(name));
            umask(usual);
            socket.and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
        };
        let listener = Listener {
            control: bind(CONTROL, 0o177)?,
            dump: bind(DUMP, 0o111)?,
            channel: self,
        };
        listener.write(LOCK, &std::process::id().to_string())?;
        Ok(listener)
    }
}

fn is_trusted(user: Uid) -> bool {
    user.is_root() || user == geteuid()
}

fn ended(cause: impl ToString) -> Error {
    Error::Ended(cause.to_string())
}

fn read_all(stream: &UnixStream) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(MAX_MESSAGE_LEN).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The daemon's warnings follow its state on further lines.
fn read_reply(stream: &UnixStream, tell: impl Fn(Notice)) -> Result<Status> {
    let reply = read_all(stream).map_err(ended)?;
    let reply = String::from_utf8_lossy(&reply);
    match reply.split_once(' ') {
        Some(("failed", message)) => Err(Error::Failed(message.to_owned())),
        Some((state, rest)) => {
            let mut lines = rest.lines();
            let pid = lines.next().unwrap_or_default().parse().map_err(ended)?;
            lines.map(Notice::advice).for_each(tell);
            let is_sampling = state == "sampling";
            Ok(Status { pid, is_sampling })
        }
        None => Err(ended("it gave no reply")),
    }
}

/// The daemon's side of the channel. Dropping it removes the sockets and the lock.
pub struct Listener {
    channel: Channel,
    control: UnixListener,
    dump: UnixListener,
}

/// A connected opcontrol. It waits for a reply, and then for this value to be dropped.
pub struct Client(UnixStream);

impl Listener {
    pub fn control_socket(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }

    pub fn dump_socket(&self) -> BorrowedFd<'_> {
        self.dump.as_fd()
    }

    /// The next request, if one is waiting, is well formed and comes from the owner or root.
    pub fn accept(&self) -> Option<(Client, DaemonRequest)> {
        let (stream, _) = self.control.accept().ok()?;
        socket_peercred(&stream)
            .ok()
            .filter(|peer| is_trusted(peer.uid))?;
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        let request = DaemonRequest::decode(&read_all(&stream).ok()?)?;
        Some((Client(stream), request))
    }

    /// The clients that are waiting for a dump; one dump serves them all.
    pub fn accept_dump_clients(&self) -> Vec<Client> {
        let waiting = self.dump.incoming().map_while(Result::ok);
        waiting.map(Client).take(128).collect()
    }

    /// Scripts that did not trust `opcontrol --dump` wait for this file.
    pub fn mark_dump(&self) -> io::Result<()> {
        self.write(DUMP_MARK, "1\n")
    }

    /// Makes a new file, so as not to write through a link.
    fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let _ = self.channel.remove(name);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&self.channel.0, name, flags, 0o666.into())?;
        File::from(file).write_all(text.as_bytes())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.channel.clear();
    }
}

impl Client {
    /// `before` is the daemon's state from before the request. `outcome` holds the warnings, or
    /// else the failure.
    pub fn reply(&mut self, before: Status, outcome: &Result<Vec<Notice>, impl Display>) {
        let pid = before.pid;
        let reply = match outcome {
            Ok(warnings) => {
                let state = if before.is_sampling {
                    "sampling"
                } else {
                    "paused"
                };
                let lines = warnings.iter().map(|warning| format!("\n{warning}"));
                format!("{state} {pid}{}", String::from_iter(lines))
            }
            Err(error) => format!("failed {error:#}"),
        };
        // A client that has gone away needs no reply.
        let _ = self.0.write_all(reply.as_bytes());
    }
}
