//! Filling in `perf_event_attr`, with only as much as this kernel understands.

use events::Encoding;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use record::SampleLayout;

use crate::descriptor::Descriptor;
use crate::{Error, Stream};

/// What a sample holds of its call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    None,
    /// The kernel follows frame pointers through its own stack and the user's.
    Chain,
    /// The kernel's own chain, then the user's registers in `mask` and the top of their stack.
    Copy {
        mask: u64,
        bytes: u32,
    },
}

/// The optional attributes that the kernel accepts. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Features {
    /// Linux 3.10.
    Basic,
    /// 3.16: mappings come with their inode, and an exec is told apart from a rename.
    ExecMarks,
    /// 4.1: times are `CLOCK_MONOTONIC`.
    MonotonicClock,
    /// 5.1: BPF programs are announced.
    KernelSymbols,
    /// 5.12: mappings come with their build-id.
    BuildIds,
    /// 6.0: losses can be read, also those that no later record reports.
    LossCounts,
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

    /// The layout of the records of events that are opened at this level.
    pub fn layout(self, stacks: Stacks) -> SampleLayout {
        SampleLayout {
            chain: stacks != Stacks::None,
            registers: match stacks {
                Stacks::Copy { mask, .. } => mask.count_ones() as usize,
                _ => 0,
            },
            marks_exec: self >= Self::ExecMarks,
        }
    }

    pub(crate) fn sampling(self, event: &Encoding, period: u64, stacks: Stacks) -> perf_event_attr {
        let mut attr = counting(event);
        attr.sample_period = period;
        if stacks != Stacks::None {
            // Recent kernels refuse their own chain to users who may not sample them.
            attr.set_exclude_callchain_kernel(event.exclude_kernel.into());
        }
        if let Stacks::Copy { mask, bytes } = stacks {
            attr.sample_regs_user = mask;
            attr.sample_stack_user = bytes;
            attr.set_exclude_callchain_user(1);
        }
        attr.sample_type = self.layout(stacks).sample_type();
        attr.read_format |= u64::from(sys::PERF_FORMAT_ID);
        attr.set_precise_ip(event.precise_ip.into());
        attr.set_sample_id_all(1);
        if self >= Self::MonotonicClock {
            attr.set_use_clockid(1);
            attr.clockid = libc::CLOCK_MONOTONIC;
        }
        if self >= Self::LossCounts {
            attr.read_format |= u64::from(sys::PERF_FORMAT_LOST);
        }
        attr
    }

    /// Makes the event report mappings, execs, forks and exits as well.
    pub(crate) fn track(self, attr: &mut perf_event_attr) {
        self.track_mappings(attr);
        attr.set_comm(1);
        attr.set_task(1);
        attr.set_comm_exec((self >= Self::ExecMarks).into());
        attr.set_ksymbol((self >= Self::KernelSymbols).into());
    }

    pub(crate) fn track_mappings(self, attr: &mut perf_event_attr) {
        attr.set_mmap(1);
        attr.set_mmap2((self >= Self::ExecMarks).into());
        attr.set_build_id((self >= Self::BuildIds).into());
    }

    /// An event that never samples. (`PERF_COUNT_SW_DUMMY` needs Linux 3.12.)
    pub(crate) fn silent(self) -> perf_event_attr {
        let event = Encoding {
            pmu: sys::PERF_TYPE_SOFTWARE,
            config: sys::PERF_COUNT_SW_EMULATION_FAULTS.into(),
            exclude_kernel: true,
            ..Encoding::default()
        };
        self.sampling(&event, 0, Stacks::None)
    }
}

/// A disabled counter of `event`.
pub(crate) fn counting(event: &Encoding) -> perf_event_attr {
    let mut attr = perf_event_attr {
        type_: event.pmu,
        size: size_of::<perf_event_attr>() as u32,
        config: event.config,
        read_format: (sys::PERF_FORMAT_TOTAL_TIME_ENABLED | sys::PERF_FORMAT_TOTAL_TIME_RUNNING)
            .into(),
        ..perf_event_attr::default()
    };
    attr.config1 = event.config1;
    attr.config2 = event.config2;
    attr.set_disabled(1);
    attr.set_exclude_kernel(event.exclude_kernel.into());
    attr.set_exclude_user(event.exclude_user.into());
    attr.set_exclude_guest(event.exclude_guest.into());
    attr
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
