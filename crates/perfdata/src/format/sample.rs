//! Decodes a sample, which holds the fields that its event asked for, in a fixed order.

use std::num::NonZeroU64;

use decode::{SampleDetails, SampleRecord};
use perf_event_open_sys::bindings as sys;
use profile::RuntimeAddr;
use unwind::UserState;

use super::attributes::Attributes;
use super::fields::Fields;

pub struct SampleDecoder {
    /// The registers that unwinding needs, or `None` if stacks cannot be unwound.
    needed_registers: Option<u64>,
    chain: Vec<u64>,
    registers: Vec<u64>,
}

impl SampleDecoder {
    pub fn new(needed_registers: Option<u64>) -> Self {
        Self {
            needed_registers,
            chain: Vec::new(),
            registers: Vec::new(),
        }
    }

    /// Leaves the time, the source and the mode to the caller. Returns `None` if `body` is too
    /// short for its fields.
    pub fn decode<'a>(
        &'a mut self,
        attr: &Attributes,
        mut body: Fields<'a>,
    ) -> Option<(SampleRecord<'a>, SampleDetails)> {
        let mut field = |field| word(attr, field, &mut body);
        field(sys::PERF_SAMPLE_IDENTIFIER)?;
        let ip = field(sys::PERF_SAMPLE_IP)?.u64();
        let mut task = field(sys::PERF_SAMPLE_TID)?;
        field(sys::PERF_SAMPLE_TIME)?;
        field(sys::PERF_SAMPLE_ADDR)?;
        field(sys::PERF_SAMPLE_ID)?;
        field(sys::PERF_SAMPLE_STREAM_ID)?;
        let cpu = field(sys::PERF_SAMPLE_CPU)?.u32();
        let period = field(sys::PERF_SAMPLE_PERIOD)?.u64().or(attr.period);
        let mut details = SampleDetails {
            period: period.and_then(|period| NonZeroU64::new(period.max(1))),
            ..Default::default()
        };
        self.chain.clear();
        if attr.has(sys::PERF_SAMPLE_CALLCHAIN) {
            let depth = body.u64()?;
            self.chain.extend(body.words(depth)?);
        }

        let needed = (self.needed_registers)
            .filter(|&needed| attr.copies_stacks() && attr.user_registers & needed == needed);
        let mut user = None;
        if needed.is_some() || attr.has(sys::PERF_SAMPLE_CGROUP) {
            skip_raw_data_and_branches(attr, &mut body)?;
            let state = user_state(attr, &mut body, needed.unwrap_or(0), &mut self.registers)?;
            user = needed.and(state);
        }
        if attr.has(sys::PERF_SAMPLE_CGROUP) {
            details.cgroup = NonZeroU64::new(cgroup(attr, body)?);
        }
        let sample = SampleRecord {
            pid: task.u32().unwrap_or(u32::MAX),
            tid: task.u32().unwrap_or(u32::MAX),
            cpu: cpu.unwrap_or(0),
            ip: RuntimeAddr(ip.unwrap_or(0)),
            chain: &self.chain,
            user,
            ..SampleRecord::default()
        };
        Some((sample, details))
    }
}

/// Takes a field of 8 bytes. It is empty if the event did not ask for it.
fn word<'a>(attr: &Attributes, field: u32, body: &mut Fields<'a>) -> Option<Fields<'a>> {
    body.group(if attr.has(field) { 8 } else { 0 })
}

fn skip_raw_data_and_branches(attr: &Attributes, body: &mut Fields) -> Option<()> {
    if attr.has(sys::PERF_SAMPLE_RAW) {
        let size = body.u32()?;
        body.take(size.into())?;
    }
    if attr.has(sys::PERF_SAMPLE_BRANCH_STACK) {
        let has = |field: u32| u64::from(attr.branch_sample_type & u64::from(field) != 0);
        let branch_size = 24 + 8 * has(sys::PERF_SAMPLE_BRANCH_COUNTERS);
        let branches = body.u64()?;
        body.take(8 * has(sys::PERF_SAMPLE_BRANCH_HW_INDEX))?;
        body.take(branches.checked_mul(branch_size)?)?;
    }
    Some(())
}

/// Takes the user's registers, of which the `needed` ones are kept, and the copy of the stack. The
/// inner result is `None` without registers, as in a kernel thread.
fn user_state<'a>(
    attr: &Attributes,
    body: &mut Fields<'a>,
    needed: u64,
    registers: &'a mut Vec<u64>,
) -> Option<Option<UserState<'a>>> {
    let abi = word(attr, sys::PERF_SAMPLE_REGS_USER, body)?.u64();
    let abi = abi.filter(|&abi| abi != sys::PERF_SAMPLE_REGS_ABI_NONE.into());
    let recorded = abi.map_or(0, |_| attr.user_registers);
    let bits = (0..u64::BITS).filter(|bit| recorded >> bit & 1 == 1);
    let values = bits.zip(body.words(recorded.count_ones().into())?);
    registers.clear();
    registers.extend(values.filter_map(|(bit, value)| (needed >> bit & 1 == 1).then_some(value)));

    let reserved = word(attr, sys::PERF_SAMPLE_STACK_USER, body)?.u64();
    let copy = body.take(reserved.unwrap_or(0))?;
    let used = if copy.is_empty() { 0 } else { body.u64()? };
    Some(abi.map(|abi| UserState {
        is_32_bit: abi == sys::PERF_SAMPLE_REGS_ABI_32.into(),
        registers,
        stack: &copy[..used.min(copy.len() as u64) as usize],
    }))
}

/// The id of the cgroup, among the fields that follow the copy of the stack.
fn cgroup(attr: &Attributes, mut body: Fields) -> Option<u64> {
    let mut field = |field| word(attr, field, &mut body);
    field(sys::PERF_SAMPLE_WEIGHT | sys::PERF_SAMPLE_WEIGHT_STRUCT)?;
    field(sys::PERF_SAMPLE_DATA_SRC)?;
    field(sys::PERF_SAMPLE_TRANSACTION)?;
    let abi = field(sys::PERF_SAMPLE_REGS_INTR)?.u64();
    if abi.is_some_and(|abi| abi != sys::PERF_SAMPLE_REGS_ABI_NONE.into()) {
        body.take(8 * u64::from(attr.interrupt_registers.count_ones()))?;
    }
    word(attr, sys::PERF_SAMPLE_PHYS_ADDR, &mut body)?;
    body.u64()
}
