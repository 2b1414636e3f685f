//! Which fields an event's records hold, and where they lie.

use std::num::NonZeroU64;

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};

use super::fields::{ByteOrder, Fields};

/// What all records of one recording have in common.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    pub order: ByteOrder,
    /// Whether the kernel tells an exec from a change of name.
    pub marks_execs: bool,
    /// Whether to believe a mapping's flag for a build-id. Many kernels leave that flag on the
    /// records of events that did not ask for build-ids, if another program has asked.
    pub has_build_ids: bool,
    /// The registers that unwinding needs, or `None` if copied stacks cannot be unwound.
    pub unwinding_registers: Option<u64>,
}

/// The dialect of a recent kernel on this machine.
impl Default for Dialect {
    fn default() -> Self {
        Self {
            order: ByteOrder::NATIVE,
            marks_execs: true,
            has_build_ids: true,
            unwinding_registers: unwind::register_mask(),
        }
    }
}

/// The attributes of an event that shape its records.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// The flags `PERF_SAMPLE_*`, one for each field of a sample.
    pub fields: u32,
    /// Whether the other records end with the thread, the time and the id, as far as samples have
    /// those. The attribute is called `sample_id_all`.
    pub has_trailers: bool,
    /// The number of events between two samples, unless a rate was asked for.
    pub period: Option<NonZeroU64>,
    /// The flags `PERF_SAMPLE_BRANCH_*`.
    pub branch_fields: u64,
    /// A bit for each register of the user's that a sample holds.
    pub user_registers: u64,
    /// A bit for each register of the interrupted code that a sample holds.
    pub interrupt_registers: u64,
}

impl From<&perf_event_attr> for Layout {
    fn from(attr: &perf_event_attr) -> Self {
        Self {
            fields: attr.sample_type as u32,
            has_trailers: attr.sample_id_all() == 1,
            period: NonZeroU64::new(attr.sample_period).filter(|_| attr.freq() == 0),
            branch_fields: attr.branch_sample_type,
            user_registers: attr.sample_regs_user,
            interrupt_registers: attr.sample_regs_intr,
        }
    }
}

/// The fields of 8 bytes that a sample can begin with, in their order.
const HEAD: [u32; 9] = [
    sys::PERF_SAMPLE_IDENTIFIER,
    sys::PERF_SAMPLE_IP,
    sys::PERF_SAMPLE_TID,
    sys::PERF_SAMPLE_TIME,
    sys::PERF_SAMPLE_ADDR,
    sys::PERF_SAMPLE_ID,
    sys::PERF_SAMPLE_STREAM_ID,
    sys::PERF_SAMPLE_CPU,
    sys::PERF_SAMPLE_PERIOD,
];

/// The fields of 8 bytes that any other record can end with, the last one first.
const TRAILER: [u32; 6] = [
    sys::PERF_SAMPLE_IDENTIFIER,
    sys::PERF_SAMPLE_CPU,
    sys::PERF_SAMPLE_STREAM_ID,
    sys::PERF_SAMPLE_ID,
    sys::PERF_SAMPLE_TIME,
    sys::PERF_SAMPLE_TID,
];

impl Layout {
    /// The fields that every sample of operf's begins with. Samples that begin just so, in this
    /// machine's byte order, are decoded fastest.
    pub const USUAL_HEAD: u32 =
        sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME | sys::PERF_SAMPLE_ID;

    /// The layout of operf's events whose samples have `further_fields` after the usual head.
    pub fn usual(further_fields: u32) -> Self {
        Self {
            fields: Self::USUAL_HEAD | further_fields,
            has_trailers: true,
            ..Self::default()
        }
    }

    /// Whether samples hold `field`, which is one of `PERF_SAMPLE_*`.
    #[inline]
    pub fn has(&self, field: u32) -> bool {
        self.fields & field != 0
    }

    pub(super) fn has_usual_head(&self) -> bool {
        let is_usual = |&field: &u32| self.has(field) == (Self::USUAL_HEAD & field != 0);
        HEAD.iter().all(is_usual)
    }

    /// Where records hold `field`, which is the thread, the time or an id.
    pub(super) fn position_of(&self, field: u32) -> Position {
        let bytes_before = |order: &[u32]| {
            let before = order.iter().take_while(|&&other| other != field);
            8 * before.filter(|&&other| self.has(other)).count()
        };
        let is_in_trailers = self.has(field) && self.has_trailers;
        Position {
            in_sample: self.has(field).then(|| bytes_before(&HEAD)),
            from_end_of_others: is_in_trailers.then(|| bytes_before(&TRAILER) + 8),
        }
    }

    /// Where records hold the id of their source.
    pub(super) fn id_position(&self) -> Position {
        match self.has(sys::PERF_SAMPLE_IDENTIFIER) {
            true => self.position_of(sys::PERF_SAMPLE_IDENTIFIER),
            false => self.position_of(sys::PERF_SAMPLE_ID),
        }
    }
}

/// Where a field lies in the body of a record, in bytes. It is `None` in records that lack it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    pub in_sample: Option<usize>,
    from_end_of_others: Option<usize>,
}

impl Position {
    /// The rest of a sample's `body`, from the field on.
    #[inline]
    pub fn in_sample<'a>(&self, body: Fields<'a>) -> Option<Fields<'a>> {
        Some(body.order.fields(body.bytes.get(self.in_sample?..)?))
    }

    /// The rest of another record's `body`, from the field on.
    #[inline]
    pub fn in_trailer<'a>(&self, body: Fields<'a>) -> Option<Fields<'a>> {
        let start = body.bytes.len().checked_sub(self.from_end_of_others?)?;
        Some(body.order.fields(&body.bytes[start..]))
    }
}
