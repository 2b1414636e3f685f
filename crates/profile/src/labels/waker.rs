//! Who ended a wait, as the value of a label.

use std::fmt;

/// The kernel's code that runs on behalf of no thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Interrupt {
    /// A timer's or a device's handler.
    Hard,
    /// The work that handlers put off, such as that for a packet or a disk's reply.
    Soft,
}

impl Interrupt {
    fn name(self) -> &'static str {
        match self {
            Self::Hard => "[hard interrupt]",
            Self::Soft => "[soft interrupt]",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waker<'a> {
    /// Displayed as `janitor (pid 42) in rebuild_index`.
    Thread {
        name: &'a str,
        pid: u32,
        /// The program's own function that made the wake-up, if that was sampled.
        function: Option<&'a str>,
    },
    Interrupt(Interrupt),
}

impl<'a> Waker<'a> {
    /// `None` for a value that is unknown, or has been folded.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut interrupts = [Interrupt::Hard, Interrupt::Soft].into_iter();
        if let Some(interrupt) = interrupts.find(|interrupt| interrupt.name() == text) {
            return Some(Self::Interrupt(interrupt));
        }
        // A thread's name may itself look like what follows it.
        text.rmatch_indices(" (pid ").find_map(|(at, mark)| {
            let (pid, rest) = text[at + mark.len()..].split_once(')')?;
            let function = rest.strip_prefix(" in ");
            (rest.is_empty() || function.is_some()).then_some(Self::Thread {
                name: &text[..at],
                pid: pid.parse().ok()?,
                function,
            })
        })
    }
}

impl fmt::Display for Waker<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Thread {
                name,
                pid,
                function,
            } => {
                write!(out, "{name} (pid {pid})")?;
                function.map_or(Ok(()), |function| write!(out, " in {function}"))
            }
            Self::Interrupt(interrupt) => out.write_str(interrupt.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waker_is_read_back_whatever_its_name() {
        let thread = |name, function| Waker::Thread {
            name,
            pid: 42,
            function,
        };
        for waker in [
            thread("janitor", Some("Cache::rebuild(int)")),
            thread("a (pid 1) in b", None),
            thread("", None),
            Waker::Interrupt(Interrupt::Soft),
        ] {
            assert_eq!(Waker::parse(&waker.to_string()), Some(waker));
        }
        assert_eq!(Waker::parse("psql (pid <N>)"), None);
    }
}
