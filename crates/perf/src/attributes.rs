//! Filling in `perf_event_attr`, with only as much as this kernel understands.

use decode::SampleLayout;
use events::Encoding;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};

/// One event at one period on one PMU.
#[derive(Clone, Debug)]
pub struct Stream {
    pub encoding: Encoding,
    pub period: u64,
    /// The caller's number for the event. A hybrid CPU has two streams of one event.
    pub event: usize,
}

/// What a sample holds of its call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    None,
    /// The kernel follows frame pointers through its own stack and the user's.
    Chain,
    /// The kernel's chain, then the user's registers in `mask` and the top of their stack.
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
    /// 5.12: mappings [can](Self::has_build_ids) come with their build-id.
    BuildIds,
    /// 6.0: losses can be read, also those that no later record reports.
    LossCounts,
}

impl Features {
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
            // Where the copy ends, the unwinder goes on with the chain of frame pointers.
            let has_frame_pointers = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
            attr.set_exclude_callchain_user((!has_frame_pointers).into());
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
        attr.set_build_id(self.has_build_ids().into());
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
    // POWER under PowerVM, and Arm without VHE, count the hypervisor unless told not to. Every PMU
    // that can leave out the kernel takes or ignores this bit.
    attr.set_exclude_hv(event.exclude_kernel.into());
    attr.set_exclude_user(event.exclude_user.into());
    attr.set_exclude_guest(event.exclude_guest.into());
    attr
}
