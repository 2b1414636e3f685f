//! The TCP connections that this network namespace has opened, and when each last carried data. The
//! kernel tells that through `sock_diag`, and not in `/proc`.

use std::collections::HashSet;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

use crate::procfs::proc_dir;

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const ESTABLISHED: u8 = 1;
const LISTENING: u8 = 10;
/// The attribute that holds `struct tcp_info`.
const INFO: u16 = 2;
/// The sizes of `struct nlmsghdr`, `struct inet_diag_req_v2` and `struct inet_diag_msg`.
const HEADER: usize = 16;
const REQUEST: usize = 56;
const DESCRIPTION: usize = 72;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Connection {
    pub inode: u32,
    pub peer: SocketAddr,
    pub local_port: u16,
    pub is_listening: bool,
    pub since_sending: Duration,
    /// `None` if nothing has arrived yet.
    pub since_receiving: Option<Duration>,
}

impl Connection {
    /// The established connections that no listening socket has accepted.
    pub fn outgoing() -> Vec<Self> {
        let families = [libc::AF_INET, libc::AF_INET6].into_iter();
        let mut all = Vec::from_iter(families.filter_map(|family| dump(family as u8)).flatten());
        let listening = all.iter().filter(|one| one.is_listening);
        let served = HashSet::<u16>::from_iter(listening.map(|one| one.local_port));
        all.retain(|one| !served.contains(&one.local_port));
        all
    }

    /// The inodes of the sockets that the process `pid` has open.
    pub fn inodes_of(pid: u32) -> impl Iterator<Item = u32> {
        let links = proc_dir(pid).and_then(|process| std::fs::read_dir(process.join("fd")).ok());
        links.into_iter().flatten().filter_map(|link| {
            let target = std::fs::read_link(link.ok()?.path()).ok()?;
            let inode = target.to_str()?.strip_prefix("socket:[")?;
            inode.strip_suffix(']')?.parse().ok()
        })
    }

    /// Adds the sockets in one datagram of the kernel's answer. `None` if that ends the answer.
    pub fn parse(mut messages: &[u8], all: &mut Vec<Self>) -> Option<()> {
        while !messages.is_empty() {
            let length = u32::from_ne_bytes(field(messages, 0)?) as usize;
            (u16::from_ne_bytes(field(messages, 4)?) == SOCK_DIAG_BY_FAMILY).then_some(())?;
            all.extend(Self::described_by(messages.get(HEADER..length)?));
            messages = messages.get(length.next_multiple_of(4)..)?;
        }
        Some(())
    }

    fn described_by(message: &[u8]) -> Option<Self> {
        let [family, state] = field(message, 0)?;
        let address = match i32::from(family) {
            libc::AF_INET => IpAddr::from(field::<4>(message, 24)?),
            _ => IpAddr::from(field::<16>(message, 24)?).to_canonical(),
        };
        let mut attributes = message.get(DESCRIPTION..)?;
        let info = loop {
            let length = usize::from(u16::from_ne_bytes(field(attributes, 0)?));
            let contents = attributes.get(4..length)?;
            if u16::from_ne_bytes(field(attributes, 2)?) == INFO {
                break contents;
            }
            attributes = attributes.get(length.next_multiple_of(4)..)?;
        };
        let age = |at| {
            Some(Duration::from_millis(
                u32::from_ne_bytes(field(info, at)?).into(),
            ))
        };
        // Kernels before Linux 4.1 do not count the bytes.
        let has_received = field::<8>(info, 128) != Some([0; 8]);
        Some(Self {
            inode: u32::from_ne_bytes(field(message, 68)?),
            peer: SocketAddr::new(address, u16::from_be_bytes(field(message, 6)?)),
            local_port: u16::from_be_bytes(field(message, 4)?),
            is_listening: state == LISTENING,
            since_sending: age(44)?,
            since_receiving: age(52).filter(|_| has_received),
        })
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn dump(family: u8) -> Option<Vec<Connection>> {
    let (kind, protocol) = (SocketType::DGRAM, Some(netlink::SOCK_DIAG));
    let socket =
        rustix::net::socket_with(AddressFamily::NETLINK, kind, SocketFlags::CLOEXEC, protocol)
            .ok()?;
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
    let states = 1_u32 << ESTABLISHED | 1 << LISTENING;
    let mut request = [
        &((HEADER + REQUEST) as u32).to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &flags.to_ne_bytes(),
        &[0; 8],
        &[family, libc::IPPROTO_TCP as u8, 1 << (INFO - 1), 0],
        &states.to_ne_bytes(),
    ]
    .concat();
    request.resize(HEADER + REQUEST, 0);
    rustix::net::send(&socket, &request, SendFlags::empty()).ok()?;
    let (mut all, mut buffer) = (Vec::new(), vec![0; 32 << 10]);
    loop {
        // The kernel fills each datagram while it is asked for the one before.
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::DONTWAIT).ok()?;
        if length == 0 || Connection::parse(&buffer[..length], &mut all).is_none() {
            return Some(all);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_the_clients_end_is_outgoing_and_it_tells_of_the_reply() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let mut client = TcpStream::connect(address).unwrap();
        let mut server = listener.accept().unwrap().0;
        let ours = || {
            let inodes = Vec::from_iter(Connection::inodes_of(std::process::id()));
            let mut all = Connection::outgoing();
            all.retain(|one| {
                inodes.contains(&one.inode)
                    && [one.local_port, one.peer.port()].contains(&address.port())
            });
            Vec::from_iter(
                all.iter()
                    .map(|one| (one.peer, one.since_receiving.is_some())),
            )
        };
        client.write_all(b"?").unwrap();
        assert_eq!(ours(), [(address, false)]);
        server.write_all(b"!").unwrap();
        client.read_exact(&mut [0]).unwrap();
        assert_eq!(ours(), [(address, true)]);
    }
}
