//! Reads from `/proc` which files the descriptors of traced calls stand for.
//!
//! A socket's address changes when it is connected, so it must come from a table that was read after
//! the call. Such a table is costly, and sockets wait while the reader rests.

use std::time::{Duration, Instant};

use decode::{Change, SeenDescriptor, ThreadId};
use host::{FileKind, OpenFile, OpenFiles};
use indexmap::IndexSet;

use crate::clock;
use crate::wall_clock::Observation;

/// After reading, wait so many times as long as it took.
const REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_millis(500);

pub(super) fn is_socket(file: &OpenFile) -> bool {
    file.kind == FileKind::Connection
        && !file.name.starts_with("pipe:")
        && !file.name.starts_with('/')
}

/// The end of a look that began at `since`.
pub(super) fn observation(
    thread: ThreadId,
    descriptor: u32,
    since: u64,
    file: Option<OpenFile>,
) -> Observation {
    let seen = SeenDescriptor {
        descriptor,
        since,
        file: file.map(|file| file.name),
    };
    Observation {
        time: clock::monotonic(),
        thread,
        change: Change::SeenDescriptor(seen.into()),
    }
}

#[derive(Default)]
pub(super) struct Looks {
    files: OpenFiles,
    /// The process and the descriptor of each socket that waits.
    sockets: IndexSet<(u32, u32)>,
    rests_until: Option<Instant>,
}

impl Looks {
    /// Looks at the `new` descriptors, and at those that have waited.
    pub fn take(&mut self, new: &[(ThreadId, u32)]) -> Vec<Observation> {
        let (began, since) = (Instant::now(), clock::monotonic());
        let is_resting = self.rests_until > Some(began);
        let mut due = Vec::from_iter(
            new.iter()
                .map(|&(thread, descriptor)| (thread.pid, descriptor)),
        );
        if !is_resting {
            self.files = OpenFiles::default();
            due.extend(self.sockets.drain(..));
        }
        let mut observations = Vec::new();
        for (pid, descriptor) in due {
            match self.files.find(pid, descriptor) {
                Some(file) if is_resting && is_socket(&file) => {
                    _ = self.sockets.insert((pid, descriptor))
                }
                file => {
                    observations.push(observation(ThreadId::main(pid), descriptor, since, file))
                }
            }
        }
        if !is_resting {
            self.rests_until = Some(Instant::now() + LONGEST_REST.min(began.elapsed() * REST));
        }
        observations
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::os::fd::AsRawFd;

    use super::*;

    #[test]
    fn a_socket_that_is_connected_again_gets_its_new_address() {
        let [socket, first, second] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let descriptor = (
            ThreadId::main(std::process::id()),
            socket.as_raw_fd().cast_unsigned(),
        );
        let mut looks = Looks::default();
        for address in [first, second].map(|server| server.local_addr().unwrap()) {
            socket.connect(address).unwrap();
            let mut found = looks.take(&[descriptor]);
            test_support::wait_until("the reader has rested", || {
                found.extend(looks.take(&[]));
                !found.is_empty()
            });
            let expected = Some(format!("udp {address}").into());
            assert!(
                matches!(&found[0].change, Change::SeenDescriptor(seen) if seen.file == expected)
            );
        }
    }
}
