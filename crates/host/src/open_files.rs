//! What a process's descriptors stand for, as `/proc` shows it.

use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use procfs_core::net::{TcpNetEntries, TcpState, UdpNetEntries};
use procfs_core::{ExplicitSystemInfo, FromBufReadSI};

use crate::procfs::proc_dir;

/// After reading a table of sockets, the reader rests for so many times as long. A busy server's
/// table has a hundred thousand lines.
const REST: u32 = 20;
const MOST_TABLES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// Whatever has a path but is no named pipe or terminal.
    Stored,
    /// A socket or a pipe.
    Connection,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpenFile {
    /// A path; or `pipe:[INODE]`, `eventfd` and the like; or a socket's protocol and its server's
    /// address, with `(listening)` or `(accepted)` if the process is that server.
    pub name: Arc<str>,
    pub kind: FileKind,
}

#[derive(Debug)]
struct SocketTable {
    names: HashMap<u64, Arc<str>>,
    may_be_read_again: Instant,
}

/// Names descriptors. It needs the permission to trace their process.
#[derive(Debug, Default)]
pub struct OpenFiles {
    /// By the inode of the network namespace, and the table's file.
    sockets: HashMap<(u64, &'static str), SocketTable>,
}

impl OpenFiles {
    /// What the process `pid` has open as `descriptor` just now.
    pub fn find(&mut self, pid: u32, descriptor: u32) -> Option<OpenFile> {
        let process = proc_dir(pid)?;
        let link = process.join(format!("fd/{descriptor}"));
        let target = std::fs::read_link(&link).ok()?;
        let target = target.to_string_lossy();
        let socket = target.strip_prefix("socket:[");
        let (name, kind) = match socket.and_then(|rest| rest.strip_suffix(']')?.parse().ok()) {
            Some(inode) => (self.socket(&process, &link, inode), FileKind::Connection),
            None if target.starts_with("pipe:") => (target.into(), FileKind::Connection),
            None if target.starts_with('/') => {
                let path = target.strip_suffix(" (deleted)").unwrap_or(&target);
                (path.into(), kind_of_path(&link))
            }
            None => {
                let name = target.strip_prefix("anon_inode:").unwrap_or(&target);
                (name.trim_matches(['[', ']']).into(), FileKind::Other)
            }
        };
        Some(OpenFile { name, kind })
    }

    /// A socket that no table lists has only its protocol for a name.
    fn socket(&mut self, process: &Path, link: &Path, inode: u64) -> Arc<str> {
        let mut bytes = [0; 32];
        let length = rustix::fs::getxattr(link, "system.sockprotoname", &mut bytes).unwrap_or(0);
        let protocol = String::from_utf8_lossy(&bytes[..length]).to_lowercase();
        let (file, protocol) = match protocol.trim_end_matches('\0') {
            "tcp" => ("tcp", "tcp"),
            "tcpv6" => ("tcp6", "tcp"),
            "udp" => ("udp", "udp"),
            "udpv6" => ("udp6", "udp"),
            unix if unix.starts_with("unix") => ("unix", "unix"),
            "" => return "socket".into(),
            other => return other.into(),
        };
        let namespace = std::fs::metadata(process.join("ns/net")).map_or(0, |found| found.ino());
        let (key, now) = ((namespace, file), Instant::now());
        // A UDP socket can be connected to one address after another.
        let table = self.sockets.get(&key);
        let known = table
            .filter(|_| protocol != "udp")
            .and_then(|t| t.names.get(&inode));
        if known.is_none() {
            if table.is_some_and(|table| now < table.may_be_read_again) {
                return protocol.into();
            }
            if self.sockets.len() >= MOST_TABLES {
                self.sockets.clear();
            }
            let text = std::fs::read(process.join("net").join(file)).unwrap_or_default();
            let table = SocketTable {
                names: socket_names(protocol, &String::from_utf8_lossy(&text)).unwrap_or_default(),
                may_be_read_again: now + now.elapsed() * (REST + 1),
            };
            self.sockets.insert(key, table);
        }
        let name = self.sockets[&key].names.get(&inode);
        name.cloned().unwrap_or_else(|| protocol.into())
    }
}

fn kind_of_path(link: &Path) -> FileKind {
    use rustix::fs::{AtFlags, CWD, FileType, StatxFlags};
    // A plain `stat` would wait for a file server that does not answer, which may be the very thing
    // that is being looked into.
    let found = rustix::fs::statx(CWD, link, AtFlags::STATX_DONT_SYNC, StatxFlags::TYPE);
    match found.map(|found| FileType::from_raw_mode(found.stx_mode.into())) {
        Ok(FileType::Fifo) => FileKind::Connection,
        Ok(FileType::CharacterDevice) => FileKind::Other,
        Ok(_) => FileKind::Stored,
        Err(_) if std::fs::read_link(link).is_ok_and(|path| path.starts_with("/dev")) => {
            FileKind::Other
        }
        Err(_) => FileKind::Stored,
    }
}

/// The name of each socket in the `text` of a table in `/proc/net`, by its inode.
fn socket_names(protocol: &str, text: &str) -> Option<HashMap<u64, Arc<str>>> {
    let system = ExplicitSystemInfo {
        boot_time_secs: 0,
        ticks_per_second: 0,
        page_size: 0,
        is_little_endian: cfg!(target_endian = "little"),
    };
    let name = |address: SocketAddr, end: &str| {
        let address = SocketAddr::new(address.ip().to_canonical(), address.port());
        Arc::from(format!("{protocol} {address}{end}"))
    };
    Some(match protocol {
        "tcp" => {
            let all = TcpNetEntries::from_buf_read(text.as_bytes(), &system)
                .ok()?
                .0;
            let listeners = all.iter().filter(|one| one.state == TcpState::Listen);
            let served = HashSet::<u16>::from_iter(listeners.map(|one| one.local_address.port()));
            HashMap::from_iter(all.iter().map(|one| {
                let named = match (&one.state, served.contains(&one.local_address.port())) {
                    (TcpState::Listen, _) => name(one.local_address, " (listening)"),
                    (_, true) => name(one.local_address, " (accepted)"),
                    (_, false) => name(one.remote_address, ""),
                };
                (one.inode, named)
            }))
        }
        "udp" => {
            let all = UdpNetEntries::from_buf_read(text.as_bytes(), &system)
                .ok()?
                .0;
            HashMap::from_iter(all.iter().map(|one| match one.remote_address.port() {
                0 => (one.inode, name(one.local_address, " (listening)")),
                _ => (one.inode, name(one.remote_address, "")),
            }))
        }
        _ => text.lines().filter_map(unix_socket).collect(),
    })
}

/// The inode and the name of the socket in a `line` of `/proc/net/unix`. The line ends with the path,
/// which procfs-core would cut at a blank.
fn unix_socket(line: &str) -> Option<(u64, Arc<str>)> {
    const CONNECTED: &str = "03";
    let mut rest = line;
    let [_, _, _, _, _, state, inode] = std::array::from_fn(|_| {
        let trimmed = rest.trim_start_matches(' ');
        let field;
        (field, rest) = trimmed.split_once(' ').unwrap_or((trimmed, ""));
        field
    });
    // The table does not tell to which path a client is connected.
    let name = match (rest, state) {
        ("", _) => format!("unix:[{inode}]"),
        (path, CONNECTED) => format!("unix {path} (accepted)"),
        (path, _) => format!("unix {path} (listening)"),
    };
    Some((inode.parse().ok()?, name.into()))
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream, UdpSocket};
    use std::os::fd::AsRawFd;
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    fn found(file: &impl AsRawFd) -> (String, FileKind) {
        let descriptor = file.as_raw_fd().cast_unsigned();
        let found = OpenFiles::default().find(std::process::id(), descriptor);
        found.map(|f| (f.name.to_string(), f.kind)).unwrap()
    }

    #[test]
    fn a_file_keeps_its_path_once_it_is_removed() {
        let (file, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        let name = path.canonicalize().unwrap().display().to_string();
        drop(path);
        assert_eq!(found(&file), (name, FileKind::Stored));
        let (name, kind) = found(&std::io::pipe().unwrap().0);
        assert!(name.starts_with("pipe:[") && kind == FileKind::Connection);
    }

    #[test]
    fn a_udp_socket_never_keeps_an_earlier_peers_address() {
        let [socket, first, second] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let mut files = OpenFiles::default();
        for peer in [first, second].map(|peer| peer.local_addr().unwrap()) {
            socket.connect(peer).unwrap();
            let found = files.find(std::process::id(), socket.as_raw_fd().cast_unsigned());
            assert!(["udp", &format!("udp {peer}")].contains(&&*found.unwrap().name));
        }
    }

    #[test]
    fn a_socket_is_named_by_its_servers_address_and_by_its_end() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let client = TcpStream::connect(address).unwrap();
        let accepted = listener.accept().unwrap().0;
        assert_eq!(
            [found(&listener).0, found(&accepted).0, found(&client).0],
            [" (listening)", " (accepted)", ""].map(|end| format!("tcp {address}{end}"))
        );

        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("my  socket");
        let listener = UnixListener::bind(&path).unwrap();
        let _client = UnixStream::connect(&path).unwrap();
        assert_eq!(
            [found(&listener).0, found(&listener.accept().unwrap().0).0],
            ["listening", "accepted"].map(|end| format!("unix {} ({end})", path.display()))
        );
    }
}
