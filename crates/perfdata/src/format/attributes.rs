//! The events that perf opened, and what their records therefore hold.

use std::collections::HashMap;
use std::mem::offset_of;

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};

use super::fields::{ByteOrder, Fields};
use crate::error::{Error, Result};

/// Positions among the bit-fields of `perf_event_attr`.
const EXCLUDE_USER: u32 = 4;
const EXCLUDE_KERNEL: u32 = 5;
const FREQ: u32 = 10;
const SAMPLE_ID_ALL: u32 = 18;
const COMM_EXEC: u32 = 24;

/// The part of an event's `perf_event_attr` that matters here, with perf's name for the event.
#[derive(Clone, Debug, Default)]
pub struct Attributes {
    pub name: Option<String>,
    /// The ids that its records carry, one for each CPU and thread that it was opened on.
    pub ids: Vec<u64>,
    /// The period that was asked for, unless a rate was.
    pub period: Option<u64>,
    pub excludes_user: bool,
    pub excludes_kernel: bool,
    /// Whether the kernel tells an exec from a change of name.
    pub marks_execs: bool,
    pub(super) sample_id_all: bool,
    pub(super) sample_type: u32,
    pub(super) branch_sample_type: u64,
    pub(super) user_registers: u64,
    pub(super) interrupt_registers: u64,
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
        Some(Self {
            name: None,
            ids: Vec::new(),
            period: word(offset_of!(perf_event_attr, config) + 8).filter(|_| !flag(FREQ)),
            excludes_user: flag(EXCLUDE_USER),
            excludes_kernel: flag(EXCLUDE_KERNEL),
            marks_execs: flag(COMM_EXEC),
            sample_id_all: flag(SAMPLE_ID_ALL),
            sample_type: word(offset_of!(perf_event_attr, sample_type))? as u32,
            branch_sample_type: word(offset_of!(perf_event_attr, branch_sample_type)).unwrap_or(0),
            user_registers: word(offset_of!(perf_event_attr, sample_regs_user)).unwrap_or(0),
            interrupt_registers: word(offset_of!(perf_event_attr, sample_regs_intr)).unwrap_or(0),
        })
    }

    /// Whether its samples hold a copy of the stack, as with `--call-graph dwarf`.
    pub fn copies_stacks(&self) -> bool {
        self.has(sys::PERF_SAMPLE_STACK_USER)
    }

    /// Whether its samples hold `field`, which is one of `PERF_SAMPLE_*`.
    pub fn has(&self, field: u32) -> bool {
        self.sample_type & field != 0
    }

    /// Where the time lies in a record.
    fn time_position(&self, is_sample: bool) -> Option<Position> {
        self.position(
            is_sample,
            sys::PERF_SAMPLE_TIME,
            sys::PERF_SAMPLE_IDENTIFIER | sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_TID,
            sys::PERF_SAMPLE_ID
                | sys::PERF_SAMPLE_STREAM_ID
                | sys::PERF_SAMPLE_CPU
                | sys::PERF_SAMPLE_IDENTIFIER,
        )
    }

    /// Where the event's id lies in a record.
    fn id_position(&self, is_sample: bool) -> Option<Position> {
        let identifier = self.position(is_sample, sys::PERF_SAMPLE_IDENTIFIER, 0, 0);
        identifier.or(self.position(
            is_sample,
            sys::PERF_SAMPLE_ID,
            sys::PERF_SAMPLE_IP
                | sys::PERF_SAMPLE_TID
                | sys::PERF_SAMPLE_TIME
                | sys::PERF_SAMPLE_ADDR,
            sys::PERF_SAMPLE_STREAM_ID | sys::PERF_SAMPLE_CPU,
        ))
    }

    /// In a sample, `field` follows the fields `before`. Other records end with it and the
    /// fields `after`.
    fn position(&self, is_sample: bool, field: u32, before: u32, after: u32) -> Option<Position> {
        let size = |fields: u32| (self.sample_type & fields).count_ones() as usize * 8;
        match is_sample {
            _ if !self.has(field) => None,
            true => Some(Position::FromStart(size(before))),
            false => (self.sample_id_all).then(|| Position::FromEnd(size(field | after))),
        }
    }
}

/// The distance in bytes of a field from one end of a record's body.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    FromStart(usize),
    FromEnd(usize),
}

impl Position {
    fn read(self, body: Fields) -> Option<u64> {
        let at = match self {
            Self::FromStart(at) => at,
            Self::FromEnd(back) => body.bytes.len().checked_sub(back)?,
        };
        body.order.fields(body.bytes.get(at..)?).u64()
    }
}

/// The events of a recording, of which there is at least one.
pub struct EventList {
    pub all: Vec<Attributes>,
    by_id: HashMap<u64, usize>,
}

impl EventList {
    pub(super) fn new(all: Vec<Attributes>) -> Result<Self> {
        if all.iter().any(|event| event.has(sys::PERF_SAMPLE_READ)) {
            return Err(Error::CounterValues);
        }
        let (first, others) = all.split_first().ok_or(Error::Damaged)?;
        // A record's id must be found before it is known which event wrote it.
        let positions = |event: &Attributes| [true, false].map(|kind| event.id_position(kind));
        let is_distinct = |event: &Attributes| {
            event.id_position(true).is_some() && positions(event) == positions(first)
        };
        let ids = all.iter().zip(0..);
        let ids = ids.flat_map(|(event, index)| event.ids.iter().map(move |&id| (id, index)));
        let by_id: HashMap<_, _> = ids.collect();
        if !others.iter().all(is_distinct) || (by_id.is_empty() && !others.is_empty()) {
            return Err(Error::IndistinctEvents);
        }
        Ok(Self { all, by_id })
    }

    /// The index of the event that wrote a record, or `None` if no event has the record's id.
    pub(super) fn writer_of(&self, body: Fields, is_sample: bool) -> Option<usize> {
        if self.all.len() == 1 {
            return Some(0);
        }
        let id = self.all[0].id_position(is_sample)?.read(body)?;
        self.by_id.get(&id).copied()
    }

    /// The time of a record. It is 0 in perf's own descriptions of what was running already.
    pub(super) fn time_of(&self, body: Fields, is_sample: bool) -> u64 {
        let event = &self.all[self.writer_of(body, is_sample).unwrap_or(0)];
        let time = event.time_position(is_sample).and_then(|at| at.read(body));
        time.unwrap_or(0)
    }
}
