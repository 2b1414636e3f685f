//! A pipe or a socket whose bytes can be looked at without taking them from its next reader.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use rustix::pipe::{SpliceFlags, tee};

use crate::descriptors::is_readable;

/// A socket's longest message must fit, since it can only be read whole.
const BUFFER_SIZE: usize = 256 << 10;

pub(super) struct Stream {
    source: OwnedFd,
    /// The kernel shows a pipe's bytes only by copying them to another pipe. A socket has none.
    mirror: Option<(PipeReader, PipeWriter)>,
    buffer: Vec<u8>,
}

impl Stream {
    /// `None` unless `descriptor` is a pipe or a socket that can be read.
    pub fn of(descriptor: BorrowedFd<'_>) -> io::Result<Option<Self>> {
        let mirror = match FileType::from_raw_mode(fstat(descriptor)?.st_mode) {
            FileType::Fifo => Some(io::pipe()?),
            FileType::Socket => None,
            _ => return Ok(None),
        };
        let mut stream = Self {
            source: descriptor.try_clone_to_owned()?,
            mirror,
            buffer: vec![0; BUFFER_SIZE],
        };
        Ok(stream.peek().is_ok().then_some(stream))
    }

    /// The next bytes, which are empty at the end. `None` if no bytes have come yet.
    pub fn peek(&mut self) -> io::Result<Option<&[u8]>> {
        let peeked = match &self.mirror {
            Some((_, writer)) => tee(&self.source, writer, BUFFER_SIZE, SpliceFlags::NONBLOCK),
            None => {
                let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
                recv(&self.source, &mut self.buffer[..], flags).map(|(len, _)| len)
            }
        };
        let bytes = match peeked {
            Err(Errno::AGAIN | Errno::INTR) => return Ok(None),
            len => &mut self.buffer[..len?],
        };
        if let Some((reader, _)) = &mut self.mirror {
            reader.read_exact(bytes)?;
        }
        Ok(Some(bytes))
    }

    /// Takes `len` of the bytes that [`peek`](Self::peek) showed, unless another reader has.
    pub fn skip(&mut self, mut len: usize) -> io::Result<()> {
        while len > 0 && is_readable(self.source.as_fd()) {
            match rustix::io::read(&self.source, &mut self.buffer[..len])? {
                0 => break,
                taken => len -= taken,
            }
        }
        Ok(())
    }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.source.as_fd()
    }
}
