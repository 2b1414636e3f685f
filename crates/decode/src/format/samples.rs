//! Decodes a sample, which holds the fields that its event asked for, in a fixed order. Each
//! function returns `None` if the sample is too short for its fields.

use std::num::NonZeroU64;

use perf_event_open_sys::bindings as sys;
use profile::RuntimeAddr;
use unwind::UserState;

use super::fields::Fields;
use super::layout::Layout;
use crate::sample::Sample;

/// Takes a field of 8 bytes, which is empty unless it is among `fields`.
#[inline(always)]
fn word<'a>(fields: u32, field: u32, body: &mut Fields<'a>) -> Option<Fields<'a>> {
    body.group(if fields & field != 0 { 8 } else { 0 })
}

/// Fills in those of the first fields of `sample` that are among `fields`, and returns the rest of
/// `body`. The sample keeps its CPU and its period unless the record has them.
#[inline(always)]
pub(super) fn read_head<'a>(
    sample: &mut Sample<'a>,
    fields: u32,
    mut body: Fields<'a>,
) -> Option<Fields<'a>> {
    word(fields, sys::PERF_SAMPLE_IDENTIFIER, &mut body)?;
    let ip = word(fields, sys::PERF_SAMPLE_IP, &mut body)?.u64();
    let mut thread = word(fields, sys::PERF_SAMPLE_TID, &mut body)?;
    let time = word(fields, sys::PERF_SAMPLE_TIME, &mut body)?.u64();
    word(fields, sys::PERF_SAMPLE_ADDR, &mut body)?;
    word(fields, sys::PERF_SAMPLE_ID, &mut body)?;
    word(fields, sys::PERF_SAMPLE_STREAM_ID, &mut body)?;
    let cpu = word(fields, sys::PERF_SAMPLE_CPU, &mut body)?.u32();
    let period = word(fields, sys::PERF_SAMPLE_PERIOD, &mut body)?.u64();
    sample.ip = RuntimeAddr(ip.unwrap_or(0));
    sample.pid = thread.u32().unwrap_or(Sample::NO_ID);
    sample.tid = thread.u32().unwrap_or(Sample::NO_ID);
    sample.time = time.unwrap_or(0);
    sample.cpu = cpu.unwrap_or(sample.cpu);
    sample.period = period.map_or(sample.period, |period| NonZeroU64::new(period.max(1)));
    Some(body)
}

/// Adds the fields after the head to `sample`. Its chain and its registers are put in `words`.
#[inline(always)]
pub(super) fn read_rest<'a>(
    sample: &mut Sample<'a>,
    layout: &Layout,
    unwinding_registers: Option<u64>,
    mut body: Fields<'a>,
    words: &'a mut Vec<u64>,
) -> Option<()> {
    words.clear();
    if layout.has(sys::PERF_SAMPLE_CALLCHAIN) {
        let depth = body.u64()?;
        words.extend(body.words(depth)?);
    }
    let depth = words.len();
    if layout.has(sys::PERF_SAMPLE_RAW) {
        let size = body.u32()?;
        sample.raw_data = body.take(size.into())?;
    }
    let mut copy = None;
    if layout.has(sys::PERF_SAMPLE_STACK_USER | sys::PERF_SAMPLE_CGROUP) {
        if layout.has(sys::PERF_SAMPLE_BRANCH_STACK) {
            skip_branches(layout, &mut body)?;
        }
        if layout.has(sys::PERF_SAMPLE_REGS_USER | sys::PERF_SAMPLE_STACK_USER) {
            copy = read_user_state(layout, unwinding_registers, &mut body, words)?;
        }
        if layout.has(sys::PERF_SAMPLE_CGROUP) {
            sample.cgroup = NonZeroU64::new(read_cgroup(layout, body)?);
        }
    }
    let (chain, registers) = words.split_at(depth);
    sample.chain = chain;
    sample.user = copy.map(|copy| UserState { registers, ..copy });
    Some(())
}

fn skip_branches(layout: &Layout, body: &mut Fields<'_>) -> Option<()> {
    let size_of = |field: u32| 8 * u64::from(layout.branch_fields & u64::from(field) != 0);
    let branch_size = 24 + size_of(sys::PERF_SAMPLE_BRANCH_COUNTERS);
    let branches = body.u64()?;
    body.take(size_of(sys::PERF_SAMPLE_BRANCH_HW_INDEX))?;
    body.take(branches.checked_mul(branch_size)?).map(drop)
}

/// Takes the user's registers and the copy of the stack, and appends the `needed` registers to
/// `words`. The inner result is `None` if there is nothing to unwind, as in a kernel thread.
#[inline(always)]
fn read_user_state<'a>(
    layout: &Layout,
    needed: Option<u64>,
    body: &mut Fields<'a>,
    words: &mut Vec<u64>,
) -> Option<Option<UserState<'a>>> {
    let abi = word(layout.fields, sys::PERF_SAMPLE_REGS_USER, body)?.u64();
    let abi = abi.filter(|&abi| abi != sys::PERF_SAMPLE_REGS_ABI_NONE.into());
    let recorded = abi.map_or(0, |_| layout.user_registers);
    let values = body.words(recorded.count_ones().into())?;
    let room = word(layout.fields, sys::PERF_SAMPLE_STACK_USER, body)?.u64();
    let copy = body.take(room.unwrap_or(0))?;
    let used = if copy.is_empty() { 0 } else { body.u64()? };

    let needed = needed.filter(|&needed| room.is_some() && recorded & needed == needed);
    let (Some(abi), Some(needed)) = (abi, needed) else {
        return Some(None);
    };
    if recorded == needed {
        words.extend(values);
    } else {
        let bits = (0..u64::BITS).filter(|bit| recorded >> bit & 1 == 1);
        let values = bits.zip(values).filter(|(bit, _)| needed >> bit & 1 == 1);
        words.extend(values.map(|(_, value)| value));
    }
    Some(Some(UserState {
        is_32_bit: abi == sys::PERF_SAMPLE_REGS_ABI_32.into(),
        registers: &[],
        stack: &copy[..used.min(copy.len() as u64) as usize],
    }))
}

/// The id of the cgroup, among the fields that follow the copy of the stack.
#[inline(always)]
fn read_cgroup(layout: &Layout, mut body: Fields<'_>) -> Option<u64> {
    const WEIGHT: u32 = sys::PERF_SAMPLE_WEIGHT | sys::PERF_SAMPLE_WEIGHT_STRUCT;
    const BEFORE_REGISTERS: [u32; 3] = [
        WEIGHT,
        sys::PERF_SAMPLE_DATA_SRC,
        sys::PERF_SAMPLE_TRANSACTION,
    ];
    const REGISTERS: u32 = sys::PERF_SAMPLE_REGS_INTR;
    let in_between = REGISTERS | sys::PERF_SAMPLE_PHYS_ADDR;
    if layout.has(BEFORE_REGISTERS.iter().fold(in_between, |all, f| all | f)) {
        for field in BEFORE_REGISTERS {
            word(layout.fields, field, &mut body)?;
        }
        let abi = word(layout.fields, REGISTERS, &mut body)?.u64();
        if abi.is_some_and(|abi| abi != sys::PERF_SAMPLE_REGS_ABI_NONE.into()) {
            body.take(8 * u64::from(layout.interrupt_registers.count_ones()))?;
        }
        word(layout.fields, sys::PERF_SAMPLE_PHYS_ADDR, &mut body)?;
    }
    body.u64()
}
