//! The events that perf opened, and what their records therefore hold.

use std::mem::offset_of;
use std::num::NonZeroU64;

use decode::{ByteOrder, Fields, Layout};
use perf_event_open_sys::bindings::{PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT, perf_event_attr};

/// Positions among the bit-fields of `perf_event_attr`.
const EXCLUDE_USER: u32 = 4;
const EXCLUDE_KERNEL: u32 = 5;
const FREQ: u32 = 10;
const SAMPLE_ID_ALL: u32 = 18;
const COMM_EXEC: u32 = 24;
const USE_CLOCKID: u32 = 25;

/// The part of an event's `perf_event_attr` that matters here, with perf's name for the event.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub name: Option<String>,
    /// The ids that its records carry, one for each CPU and thread that it was opened on.
    pub ids: Vec<u64>,
    pub layout: Layout,
    /// Whether the event comes from a PMU, and not from the kernel's own code.
    pub is_hardware: bool,
    pub is_tracepoint: bool,
    pub excludes_user: bool,
    pub excludes_kernel: bool,
    /// Whether the kernel tells an exec from a change of name.
    pub marks_execs: bool,
    /// Whether the records' times are not on the kernel's default clock, as with `perf record -k`.
    pub has_chosen_clock: bool,
}

impl Attributes {
    /// `attr` may be of any version of the structure. The fields that it lacks are zero.
    pub(super) fn parse(attr: Fields) -> Option<Self> {
        let word = |at: usize| attr.order.fields(attr.bytes.get(at..)?).u64();
        let flags = word(offset_of!(perf_event_attr, read_format) + 8)?;
        // A big-endian machine allocates bit-fields from the other end.
        let flag = |bit: u32| match attr.order {
            ByteOrder::Little => flags >> bit & 1 == 1,
            ByteOrder::Big => flags.reverse_bits() >> bit & 1 == 1,
        };
        let period = word(offset_of!(perf_event_attr, config) + 8).filter(|_| !flag(FREQ));
        let layout = Layout {
            fields: word(offset_of!(perf_event_attr, sample_type))? as u32,
            has_trailers: flag(SAMPLE_ID_ALL),
            period: period.and_then(|period| NonZeroU64::new(period.max(1))),
            branch_fields: word(offset_of!(perf_event_attr, branch_sample_type)).unwrap_or(0),
            user_registers: word(offset_of!(perf_event_attr, sample_regs_user)).unwrap_or(0),
            interrupt_registers: word(offset_of!(perf_event_attr, sample_regs_intr)).unwrap_or(0),
        };
        let kind = attr.order.fields(attr.bytes).u32()?;
        Some(Self {
            is_hardware: ![PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT].contains(&kind),
            is_tracepoint: kind == PERF_TYPE_TRACEPOINT,
            name: None,
            ids: Vec::new(),
            layout,
            excludes_user: flag(EXCLUDE_USER),
            excludes_kernel: flag(EXCLUDE_KERNEL),
            marks_execs: flag(COMM_EXEC),
            has_chosen_clock: flag(USE_CLOCKID),
        })
    }
}
