//! Finds out what this kernel takes, by trying it.

use std::io;

use events::{Encoding, Opener};

use crate::descriptor::Descriptor;
use crate::{Error, Features, Stacks, Stream, attributes};

/// Asks the running kernel whether it takes an event.
pub struct Probe;

impl Opener for Probe {
    fn try_open(&self, encoding: &Encoding, period: Option<u64>) -> io::Result<()> {
        let attr = match period {
            Some(period) => Features::Basic.sampling(encoding, period, Stacks::None),
            None => attributes::counting(encoding),
        };
        Descriptor::open_raw(attr, Some(0), None).map(drop)
    }
}

impl Features {
    /// The highest level at which all `streams` open.
    pub fn negotiate(streams: &[Stream], stacks: Stacks) -> Result<Self, Error> {
        Self::highest(|level| {
            streams.iter().try_for_each(|stream| {
                let mut attr = level.sampling(&stream.encoding, stream.period, stacks);
                level.track(&mut attr);
                Descriptor::open(attr, Some(0), None).map(drop)
            })
        })
    }

    fn highest(try_level: impl Fn(Self) -> Result<(), Error>) -> Result<Self, Error> {
        use Features::*;
        let unknown = [libc::EINVAL, libc::EOPNOTSUPP, libc::E2BIG].map(Some);
        for level in [
            LossCounts,
            BuildIds,
            KernelSymbols,
            MonotonicClock,
            ExecMarks,
        ] {
            match try_level(level) {
                Err(Error::Open(error)) if unknown.contains(&error.raw_os_error()) => {}
                outcome => return outcome.map(|()| level),
            }
        }
        try_level(Basic).map(|()| Basic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kernel(knows: Option<Features>, errno: i32) -> Result<Features, Error> {
        let refusal = || Error::Open(std::io::Error::from_raw_os_error(errno));
        Features::highest(|level| {
            if Some(level) <= knows {
                Ok(())
            } else {
                Err(refusal())
            }
        })
    }

    #[test]
    fn an_old_kernel_gets_the_attributes_it_knows() {
        for level in [
            Features::Basic,
            Features::MonotonicClock,
            Features::LossCounts,
        ] {
            assert_eq!(kernel(Some(level), libc::EINVAL).unwrap(), level);
        }
        assert!(kernel(None, libc::EINVAL).is_err());
    }

    #[test]
    fn a_lack_of_permission_is_not_taken_for_age() {
        assert!(kernel(Some(Features::Basic), libc::EACCES).is_err());
    }
}
