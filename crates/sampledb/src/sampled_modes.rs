//! Whether an event samples user space, the kernel or both.

use std::fmt;

use profile::Event;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Modes {
    User,
    Kernel,
    Both,
}

impl Modes {
    pub fn of(event: &Event) -> Self {
        match (event.excludes_kernel, event.excludes_user) {
            (true, _) => Self::User,
            (_, true) => Self::Kernel,
            _ => Self::Both,
        }
    }

    /// A copy of `event` that has these modes.
    pub fn given_to(self, event: &Event) -> Event {
        Event {
            excludes_kernel: self == Self::User,
            excludes_user: self == Self::Kernel,
            ..event.clone()
        }
    }
}

impl fmt::Display for Modes {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::User => "user space only",
            Self::Kernel => "the kernel only",
            Self::Both => "user space and the kernel",
        })
    }
}
