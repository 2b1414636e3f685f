//! Filling in `perf_event_attr`, with only as much as this kernel understands.

use events::Encoding;
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};

/// One event at one period on one PMU.
#[derive(Clone, Debug)]
pub struct Stream<Role> {
    pub encoding: Encoding,
    pub period: u64,
    /// What the caller wants the samples for. A hybrid CPU has two streams with one role.
    pub role: Role,
}

/// What a sample holds of its call stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    None,
    /// No callers, but the user's registers in `mask` and the innermost frame, which tells what an
    /// interpreter runs.
    Innermost {
        mask: u64,
        bytes: u32,
    },
    /// The kernel follows frame pointers through its own stack and the user's.
    Chain,
    /// The kernel's chain, then the user's registers in `mask` and the top of their stack.
    Copy {
        mask: u64,
        bytes: u32,
    },
}

impl Stacks {
    pub fn has_callers(self) -> bool {
        matches!(self, Self::Chain | Self::Copy { .. })
    }
}

/// The optional attributes that events are opened with. The default has none, and suits Linux 3.0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    /// A chain can leave out the kernel's frames (Linux 3.7). Older kernels need not be told.
    pub partial_chains: bool,
    /// Mappings come with their inode, and an exec is told apart from a rename (3.16).
    pub exec_marks: bool,
    /// Times are `CLOCK_MONOTONIC` (4.1).
    pub monotonic_clock: bool,
    /// A record is written whenever a task leaves or gets a CPU (4.3, and RHEL 7.3).
    pub switches: bool,
    /// BPF programs are announced (5.1).
    pub kernel_symbols: bool,
    /// Each sample has the id of its cgroup, and a new cgroup is announced (5.7).
    pub cgroups: bool,
    /// Mappings come with their build-id (5.12). If not, a record's flag for a build-id is another
    /// program's, and must be ignored.
    pub build_ids: bool,
    /// Losses can be read, also those that no later record reports (6.0).
    pub loss_counts: bool,
}

impl Features {
    /// The attributes of an event that samples.
    ///
    /// The samples of all events begin with the same fields, so that the id can be found before
    /// the event is known. (`PERF_SAMPLE_IDENTIFIER` would allow others, but needs Linux 3.12.)
    pub fn sampling(self, event: &Encoding, period: u64, stacks: Stacks) -> perf_event_attr {
        let mut attr = counting(event);
        attr.sample_period = period;
        let mut fields = sys::PERF_SAMPLE_IP
            | sys::PERF_SAMPLE_TID
            | sys::PERF_SAMPLE_TIME
            | sys::PERF_SAMPLE_ID;
        if self.cgroups {
            fields |= sys::PERF_SAMPLE_CGROUP;
        }
        if event.pmu == sys::PERF_TYPE_TRACEPOINT {
            fields |= sys::PERF_SAMPLE_RAW;
        }
        if stacks.has_callers() {
            fields |= sys::PERF_SAMPLE_CALLCHAIN;
            // Recent kernels refuse their own chain to users who may not sample them.
            attr.set_exclude_callchain_kernel((event.exclude_kernel && self.partial_chains).into());
        }
        if let Stacks::Copy { mask, bytes } | Stacks::Innermost { mask, bytes } = stacks {
            fields |= sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER;
            attr.sample_regs_user = mask;
            attr.sample_stack_user = bytes;
            // Where the copy ends, the unwinder goes on with the chain of frame pointers.
            let has_frame_pointers = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));
            attr.set_exclude_callchain_user((!has_frame_pointers).into());
        }
        attr.sample_type = fields.into();
        attr.read_format |= u64::from(sys::PERF_FORMAT_ID);
        attr.set_precise_ip(event.precise_ip.into());
        attr.set_sample_id_all(1);
        if self.monotonic_clock {
            attr.set_use_clockid(1);
            attr.clockid = libc::CLOCK_MONOTONIC;
        }
        if self.loss_counts {
            attr.read_format |= u64::from(sys::PERF_FORMAT_LOST);
        }
        attr
    }

    /// Makes the event report mappings, execs, forks and exits as well.
    pub(crate) fn track(self, attr: &mut perf_event_attr) {
        self.track_mappings(attr);
        attr.set_comm(1);
        attr.set_task(1);
        attr.set_comm_exec(self.exec_marks.into());
        attr.set_ksymbol(self.kernel_symbols.into());
        attr.set_cgroup(self.cgroups.into());
        attr.set_context_switch(self.switches.into());
    }

    fn track_mappings(self, attr: &mut perf_event_attr) {
        attr.set_mmap(1);
        attr.set_mmap2(self.exec_marks.into());
        attr.set_build_id(self.build_ids.into());
    }

    /// An event that reports mappings, and nothing else.
    pub fn tracking_mappings(self) -> perf_event_attr {
        let mut attr = self.silent();
        self.track_mappings(&mut attr);
        attr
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
