//! The layout of a sample: which fields the kernel is asked for, and where they then lie.
//!
//! All events that share a ring get the same layout, so a record can be parsed before its event
//! is known. (`PERF_SAMPLE_IDENTIFIER` would allow others, but needs Linux 3.12.)

mod unused_stack;

use perf_event_open_sys::bindings as sys;
use profile::RuntimeAddr;

pub use self::unused_stack::copy_without_unused_stack;
use crate::raw::{Fields, RawRecord};
use crate::{Mode, SampleRecord};
use unwind::UserState;

/// What the events were asked to put in their records. Every sample starts with its address, its
/// pid and tid, its time and its event's id. Every other record ends with the last three of these.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleLayout {
    /// Whether the kernel's call chain follows.
    pub chain: bool,
    /// The number of the user's registers that follow. If it is not 0, the user's stack comes last.
    pub registers: usize,
    /// Whether the kernel tells an exec from a change of name.
    pub marks_exec: bool,
}

impl SampleLayout {
    /// The value of `perf_event_attr.sample_type` that gives this layout.
    pub fn sample_type(&self) -> u64 {
        let mut fields = sys::PERF_SAMPLE_IP
            | sys::PERF_SAMPLE_TID
            | sys::PERF_SAMPLE_TIME
            | sys::PERF_SAMPLE_ID;
        if self.chain {
            fields |= sys::PERF_SAMPLE_CALLCHAIN;
        }
        if self.registers > 0 {
            fields |= sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER;
        }
        fields.into()
    }

    /// Reads a sample from the ring of `cpu`. Its chain and registers are aligned in `words`.
    #[inline]
    pub(crate) fn sample<'a>(
        &self,
        raw: RawRecord<'a>,
        cpu: u32,
        words: &'a mut Vec<u64>,
    ) -> Option<SampleRecord<'a>> {
        let mut body = Fields(raw.body);
        let (ip, pid, tid) = (RuntimeAddr(body.u64()?), body.u32()?, body.u32()?);
        let (time, source) = (body.u64()?, body.u64()?);
        let mode = match u32::from(raw.misc) & sys::PERF_RECORD_MISC_CPUMODE_MASK {
            sys::PERF_RECORD_MISC_CPUMODE_UNKNOWN => Mode::Unknown,
            sys::PERF_RECORD_MISC_KERNEL => Mode::Kernel,
            sys::PERF_RECORD_MISC_USER => Mode::User,
            _ => Mode::Guest,
        };
        words.clear();
        if self.chain {
            let depth = body.len()?;
            words.extend(body.words(depth)?);
        }
        let depth = words.len();
        let no_registers = sys::PERF_SAMPLE_REGS_ABI_NONE.into();
        let abi = if self.registers > 0 {
            body.u64()?
        } else {
            no_registers
        };
        let mut stack = None;
        if abi != no_registers {
            words.extend(body.words(self.registers)?);
            let reserved = body.len()?;
            let copy = body.take(reserved)?;
            stack = Some(if reserved == 0 {
                copy
            } else {
                copy.get(..body.len()?)?
            });
        }
        let (chain, registers) = words.split_at(depth);
        let user = stack.map(|stack| UserState {
            is_32_bit: abi == sys::PERF_SAMPLE_REGS_ABI_32.into(),
            registers,
            stack,
        });
        Some(SampleRecord {
            time,
            source,
            pid,
            tid,
            cpu,
            mode,
            ip,
            chain,
            user,
        })
    }
}

impl<'a> RawRecord<'a> {
    /// `None` for everything but a sample.
    #[inline]
    pub fn sample_time(&self) -> Option<u64> {
        let is_sample = self.kind == sys::PERF_RECORD_SAMPLE;
        Fields(self.body.get(16..).filter(|_| is_sample)?).u64()
    }

    /// This record's address and time, if it is a sample without a stack that differs from
    /// `sample` in nothing else.
    #[inline]
    pub(crate) fn address_and_time_if_like(&self, sample: &Self) -> Option<(RuntimeAddr, u64)> {
        // All that may follow the id is the cgroup.
        let fields = |body: &'a [u8]| match *body.as_chunks::<8>().0 {
            [ip, task, time, source] => Some((ip, time, [task, source, [0; 8]])),
            [ip, task, time, source, cgroup] => Some((ip, time, [task, source, cgroup])),
            _ => None,
        };
        let ((ip, time, rest), (.., same_rest)) = (fields(self.body)?, fields(sample.body)?);
        let is_like = (self.kind, self.misc, rest) == (sample.kind, sample.misc, same_rest);
        is_like.then(|| {
            (
                RuntimeAddr(u64::from_ne_bytes(ip)),
                u64::from_ne_bytes(time),
            )
        })
    }

    /// The pid and tid of the task that ran when a record that is not a sample was written, and the
    /// id of the event that wrote it.
    pub(crate) fn writer(&self) -> Option<((u32, u32), u64)> {
        let mut trailer = Fields(self.body.last_chunk::<24>()?);
        Some(((trailer.u32()?, trailer.u32()?), trailer.words(2)?.last()?))
    }

    /// The own fields and the time of a record that is not a sample.
    pub(crate) fn fields_and_time(&self) -> Option<(Fields<'a>, u64)> {
        let (fields, trailer) = self.body.split_last_chunk::<24>()?;
        Some((Fields(fields), Fields(&trailer[8..]).u64()?))
    }
}
