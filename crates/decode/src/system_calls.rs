//! The system calls of this architecture: their numbers, and what they do with descriptors.

use std::borrow::Cow;
use std::collections::BTreeSet;

#[cfg(target_arch = "aarch64")]
use syscall_numbers::arm as narrow;
#[cfg(target_arch = "powerpc64")]
use syscall_numbers::powerpc as narrow;
#[cfg(target_arch = "x86_64")]
use syscall_numbers::x86 as narrow;

// s390x gives its programs of 31 bits the same numbers.
#[cfg(not(any(
    target_arch = "aarch64",
    target_arch = "powerpc64",
    target_arch = "x86_64"
)))]
use self::wide as narrow;
use syscall_numbers::native as wide;

/// All architectures number their calls below this.
const NUMBERS: u16 = 1024;
/// A call fails by returning the negative of a number up to this.
const LAST_ERROR: i64 = 4095;

/// A system call as a process asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Number {
    pub value: i32,
    pub is_32_bit: bool,
}

impl Number {
    fn all() -> impl Iterator<Item = Self> {
        let both = |value: u16| {
            [false, true].map(|is_32_bit| Self {
                value: value.into(),
                is_32_bit,
            })
        };
        (0..NUMBERS).flat_map(both)
    }

    fn known_name(self) -> Option<&'static str> {
        match self.is_32_bit {
            true => narrow::sys_call_name(self.value.into()),
            false => wide::sys_call_name(self.value.into()),
        }
    }

    pub fn name(self) -> Cow<'static, str> {
        (self.known_name()).map_or_else(|| format!("syscall_{}", self.value).into(), Cow::from)
    }
}

/// What the recorder must know of a call besides its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    /// Works on the descriptor in its first argument.
    UsesFile,
    /// Works on a path, or on the descriptor in its first argument if the argument at this position
    /// says so. The C library's `fstat` is such a call.
    MayUseFile {
        flags_at: u8,
    },
    /// Returns a new descriptor.
    OpensFile,
    /// Gives an address to the socket in its first argument.
    NamesSocket,
    /// Closes the descriptor in its first argument.
    Closes,
    /// Puts another file behind the descriptor in its second argument.
    Replaces,
    /// Closes the descriptors from its first argument to its second.
    ClosesRange,
    /// Goes back to the code that a signal interrupted, whose registers pass for a result.
    EndsHandler,
}

impl Kind {
    pub fn of(name: &str) -> Self {
        const USE_FILES: &str = "read readv pread64 preadv preadv2 readahead write writev pwrite64 \
            pwritev pwritev2 fsync fdatasync syncfs sync_file_range sync_file_range2 lseek _llseek \
            fstat fstat64 fstatfs fstatfs64 ioctl fcntl fcntl64 flock ftruncate ftruncate64 \
            fallocate fadvise64 fadvise64_64 getdents getdents64 fchdir fchmod fchown fchown32 \
            fgetxattr fsetxattr flistxattr fremovexattr dup sendfile sendfile64 splice tee vmsplice \
            copy_file_range send sendto sendmsg sendmmsg recv recvfrom recvmsg recvmmsg listen \
            accept accept4 shutdown getsockname getpeername getsockopt setsockopt epoll_ctl \
            epoll_wait epoll_pwait epoll_pwait2 io_uring_enter";
        match name {
            "open" | "openat" | "openat2" | "creat" => Self::OpensFile,
            "newfstatat" | "fstatat64" => Self::MayUseFile { flags_at: 3 },
            "statx" => Self::MayUseFile { flags_at: 2 },
            "connect" | "bind" => Self::NamesSocket,
            "close" => Self::Closes,
            "dup2" | "dup3" => Self::Replaces,
            "close_range" => Self::ClosesRange,
            "sigreturn" | "rt_sigreturn" => Self::EndsHandler,
            _ if USE_FILES.split(' ').any(|other| other == name) => Self::UsesFile,
            _ => Self::Plain,
        }
    }

    /// What a call of this kind does with these `arguments`.
    pub fn with(self, arguments: [i64; 4]) -> Self {
        const AT_EMPTY_PATH: i64 = 0x1000;
        let Self::MayUseFile { flags_at } = self else {
            return self;
        };
        match arguments[usize::from(flags_at)] & AT_EMPTY_PATH != 0 && arguments[0] as i32 >= 0 {
            true => Self::UsesFile,
            false => Self::Plain,
        }
    }

    pub fn has_file(self) -> bool {
        matches!(
            self,
            Self::UsesFile
                | Self::MayUseFile { .. }
                | Self::OpensFile
                | Self::NamesSocket
                | Self::Closes
        )
    }

    /// Whether a descriptor may have another name after the call.
    fn renames(self) -> bool {
        matches!(
            self,
            Self::NamesSocket | Self::Closes | Self::Replaces | Self::ClosesRange
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct SystemCall {
    pub kind: Kind,
    pub is_traced: bool,
}

/// One of the tracepoints `raw_syscalls:sys_enter` and `raw_syscalls:sys_exit`.
#[derive(Clone, Copy, Debug)]
pub struct SystemCallPoint {
    pub id: u64,
    /// Where the call's number lies in a sample's raw data. The arguments or the result follow it.
    pub number_at: usize,
}

impl SystemCallPoint {
    /// The number and the `N` words after it, if this tracepoint wrote `raw_data`.
    #[inline]
    pub fn read<const N: usize>(&self, raw_data: &[u8]) -> Option<(i32, [i64; N])> {
        if tracepoint_of(raw_data)? != self.id {
            return None;
        }
        let (words, _padding) = raw_data.get(self.number_at..)?.as_chunks();
        let (&number, rest) = words.split_first()?;
        let word = |bytes| isize::from_ne_bytes(bytes) as i64;
        Some((word(number) as i32, rest.first_chunk()?.map(word)))
    }
}

#[inline]
fn tracepoint_of(raw_data: &[u8]) -> Option<u64> {
    Some(u16::from_ne_bytes(*raw_data.first_chunk()?).into())
}

/// The system calls that are traced.
#[derive(Clone)]
pub struct SystemCalls {
    pub entry: SystemCallPoint,
    pub exit: SystemCallPoint,
    /// In the order of [`Number::all`].
    table: Vec<SystemCall>,
    /// Then calls that are newer than the table of names are traced too.
    traces_all: bool,
    /// Whether the calls that close descriptors are seen, also where they are not traced.
    pub names_files: bool,
    /// The tracepoint at which a request is given to an io_uring, if the kernel has one.
    pub ring_request: Option<u64>,
}

impl SystemCalls {
    /// The filter for the requests to an io_uring that connect, close or bind a descriptor.
    pub const FILTER_OF_RING_REQUESTS: &str = "opcode==16||opcode==19||opcode==56";

    /// Whether a call with this name, if it blocks, waits for the descriptor in its first argument.
    pub fn waits_for_descriptor(name: &str) -> bool {
        // A wait in epoll is for other descriptors than the one that the call names.
        matches!(Kind::of(name), Kind::UsesFile | Kind::NamesSocket) && !name.starts_with("epoll_")
    }

    /// The names of all calls, also of those that only programs of 32 bits have.
    pub fn names() -> BTreeSet<&'static str> {
        Number::all().filter_map(Number::known_name).collect()
    }

    pub fn new(traced: &BTreeSet<&str>, entry: SystemCallPoint, exit: SystemCallPoint) -> Self {
        let traces_all = Self::names().is_subset(traced);
        let describe = |name: Option<&str>| SystemCall {
            kind: name.map_or(Kind::Plain, Kind::of),
            is_traced: name.map_or(traces_all, |name| traced.contains(name)),
        };
        Self {
            entry,
            exit,
            table: Vec::from_iter(Number::all().map(Number::known_name).map(describe)),
            traces_all,
            ring_request: None,
            names_files: traced.iter().any(|name| Kind::of(name).has_file()),
        }
    }

    #[inline]
    pub(crate) fn get(&self, number: Number) -> SystemCall {
        let position = 2 * number.value.cast_unsigned() as usize + usize::from(number.is_32_bit);
        self.table.get(position).copied().unwrap_or(SystemCall {
            kind: Kind::Plain,
            is_traced: self.traces_all,
        })
    }

    pub(crate) fn is_ring_request(&self, raw_data: &[u8]) -> bool {
        self.ring_request.is_some() && tracepoint_of(raw_data) == self.ring_request
    }

    /// Without any, the calls are followed only for what they do to descriptors.
    pub fn traces_any(&self) -> bool {
        self.table.iter().any(|call| call.is_traced)
    }

    /// The kernel's filter for the calls whose stacks are wanted, unless all are.
    pub fn filter_of_stacks(&self) -> Option<String> {
        self.filter(|call| call.is_traced)
    }

    /// The filter for entries and returns. A file's name is sure only if all closes are seen.
    pub fn filter_of_calls(&self) -> Option<String> {
        self.filter(|call| call.is_traced || self.names_files && call.kind.renames())
    }

    /// The filter for the returns that have just given a process the descriptor in their result,
    /// which is 0 for an exec. `None` if no traced call has a file.
    pub fn filter_of_openings(&self) -> Option<String> {
        let opens = |number: &Number| {
            let is_other = matches!(
                number.known_name(),
                Some("dup" | "dup2" | "dup3" | "execve")
            );
            !number.is_32_bit && (is_other || self.get(*number).kind == Kind::OpensFile)
        };
        let terms = Number::all()
            .filter(opens)
            .map(|n| format!("id=={}", n.value));
        let is_wanted = (self.table.iter()).any(|call| call.is_traced && call.kind.has_file());
        is_wanted.then(|| format!("({})&&ret>=0", Vec::from_iter(terms).join("||")))
    }

    /// A filter cannot tell the width of a process, so it takes the numbers of both.
    fn filter(&self, is_wanted: impl Fn(&SystemCall) -> bool) -> Option<String> {
        let by_value = (0..NUMBERS).zip(self.table.chunks(2));
        let wanted = by_value.filter(|(_, both)| both.iter().any(&is_wanted));
        let values = Vec::from_iter(wanted.map(|(value, _)| value));
        let terms = values.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("(id>={first}&&id<={last})"),
            _ => format!("id=={}", run[0]),
        });
        (!self.traces_all).then(|| Vec::from_iter(terms).join("||"))
    }
}

impl std::fmt::Debug for SystemCalls {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let filter = self.filter_of_stacks();
        write!(out, "SystemCalls({})", filter.as_deref().unwrap_or("all"))
    }
}

/// Why a system call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Errno(u16);

impl Errno {
    pub const BAD_DESCRIPTOR: Self = Self(nix::errno::Errno::EBADF as u16);

    pub fn in_result(result: i64) -> Option<Self> {
        (-LAST_ERROR..0)
            .contains(&result)
            .then(|| Self(-result as u16))
    }

    pub fn name(self) -> String {
        use nix::errno::Errno;
        match (self.0, Errno::from_raw(self.0.into())) {
            // A signal came. The kernel then repeats the call, or turns these into EINTR.
            (512, _) => "ERESTARTSYS".into(),
            (513, _) => "ERESTARTNOINTR".into(),
            (514, _) => "ERESTARTNOHAND".into(),
            (516, _) => "ERESTART_RESTARTBLOCK".into(),
            (number, Errno::UnknownErrno) => format!("errno_{number}"),
            (_, known) => format!("{known:?}"),
        }
    }
}
