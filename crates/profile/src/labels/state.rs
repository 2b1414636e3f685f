//! What a thread was doing, and what it waited for.

/// What a thread was doing, in a wall-clock profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum State {
    Running,
    /// Waiting for a CPU.
    Ready,
    /// Waiting for anything else.
    Blocked,
}

impl State {
    pub const ALL: [Self; 3] = [Self::Running, Self::Ready, Self::Blocked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Ready => "ready",
            Self::Blocked => "blocked",
        }
    }
}

/// What a blocked thread waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    /// A mutex, a condition variable, a semaphore or a file's lock.
    Lock,
    Disk,
    /// The other end of a socket or a pipe.
    Peer,
    /// Any of several descriptors.
    Poll,
    Sleep,
    Child,
    /// A page fault.
    Fault,
    /// A signal, a debugger or a cgroup's freezer had stopped the thread.
    Stopped,
    Other,
}

impl WaitKind {
    pub const ALL: [Self; 9] = [
        Self::Lock,
        Self::Disk,
        Self::Peer,
        Self::Poll,
        Self::Sleep,
        Self::Child,
        Self::Fault,
        Self::Stopped,
        Self::Other,
    ];
    pub(super) const NAMES: [&str; 9] = [
        "lock", "disk", "peer", "poll", "sleep", "child", "fault", "stopped", "other",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}
