//! HotSpot's socket for requests. Each connection carries one.

use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::fs::AtFlags;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, sockopt};

use crate::Error;
use crate::error::cannot;

/// The answer comes when the agent has described all code, of which a server has 100 MB or more.
const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const MAX_ANSWER_SIZE: u64 = 1024;

fn name(own_pid: u32) -> String {
    format!(".java_pid{own_pid}")
}

/// Whether the socket is there, though it may be too busy to take a connection.
pub(crate) fn exists(tmp: &OwnedFd, own_pid: u32) -> bool {
    rustix::fs::statat(tmp, name(own_pid), AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

pub(crate) struct Connection(UnixStream);

impl Connection {
    /// Connects to the JVM that we know as `pid`, and that knows itself as `own_pid`. `None` if
    /// nothing listens yet.
    pub fn open(tmp: &OwnedFd, own_pid: u32, pid: u32) -> Result<Option<Self>, Error> {
        let connect = || {
            let name = name(own_pid);
            let held = guard::HeldName::of_socket(tmp, &name).ok()?;
            // Without blocking, since a listener that takes no connections would hold us for good.
            let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
            let socket =
                rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None);
            let (socket, address) = (socket.ok()?, SocketAddrUnix::new(held.path()).ok()?);
            rustix::net::connect(&socket, &address).ok()?;
            Some(socket)
        };
        let Some(socket) = connect() else {
            return Ok(None);
        };
        match sockopt::socket_peercred(&socket) {
            Ok(peer) if peer.pid.as_raw_pid().cast_unsigned() == pid => {
                Ok(Some(Self(socket.into())))
            }
            _ => Err(Error::Impostor),
        }
    }

    /// Has the JVM load the agent that it knows as `path`.
    pub fn load(mut self, path: &Path, options: &str) -> Result<(), Error> {
        // The protocol's version, the command, and its three arguments. `true` keeps `path` as it is.
        let path = path.as_os_str().as_bytes();
        let request = [b"1\0load\0", path, b"\0true\0", options.as_bytes(), b"\0"].concat();
        let mut answer = Vec::new();
        let mut ask = || {
            self.0.set_nonblocking(false)?;
            self.0.set_read_timeout(Some(ANSWER_WITHIN))?;
            self.0.write_all(&request)?;
            (&self.0).take(MAX_ANSWER_SIZE).read_to_end(&mut answer)
        };
        match ask() {
            Ok(_) => understand(&String::from_utf8_lossy(&answer)),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(Error::NoAnswer),
            Err(error) => Err(cannot("talk to it")(error)),
        }
    }
}

/// The first line is the JVM's status. The rest is the agent's, or else why it was not loaded.
fn understand(answer: &str) -> Result<(), Error> {
    let (status, rest) = answer.split_once('\n').ok_or(Error::Ended)?;
    let rest = rest.trim();
    match (status, rest.trim_start_matches("return code: ")) {
        ("0", "0") => Ok(()),
        ("0", "1") => Err(Error::NoTmp),
        ("0", "2") => Err(Error::NoEvents),
        (_, "") => Err(Error::Refused(status.to_owned())),
        _ => Err(Error::Refused(rest.replace('\n', " "))),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn the_answers_of_each_release_are_understood() {
        assert!(understand("0\n0\n").is_ok());
        assert!(understand("0\nreturn code: 0\n").is_ok());
        assert!(matches!(
            understand("0\nreturn code: 1\n"),
            Err(Error::NoTmp)
        ));
        for refusal in ["-1\n", "-1\nnot loaded.\n", "0\nDynamic loading is off\n"] {
            assert!(matches!(understand(refusal), Err(Error::Refused(_))));
        }
    }

    #[test]
    fn only_the_jvms_own_socket_is_used() {
        let directory = tempfile::tempdir().unwrap();
        let _listener = UnixListener::bind(directory.path().join(".java_pid1")).unwrap();
        std::os::unix::fs::symlink(".java_pid1", directory.path().join(".java_pid2")).unwrap();
        let (tmp, pid) = (
            std::fs::File::open(&directory).unwrap().into(),
            std::process::id(),
        );
        assert!(matches!(Connection::open(&tmp, 1, pid), Ok(Some(_))));
        assert!(matches!(Connection::open(&tmp, 2, pid), Ok(None)));
        let of_another = Connection::open(&tmp, 1, pid + 1);
        assert!(matches!(of_another, Err(Error::Impostor)));
    }
}
