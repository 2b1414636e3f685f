//! Decodes the kernel's records, whose layouts are those of perf_event_open(2).
//!
//! `record::Decoder` reads only the few layouts that operf asks for, in this machine's byte order.
//! perf may have asked for any, on any machine.

use perf_event_open_sys::bindings as sys;
use profile::{Offset, RuntimeAddr};
use record::{FileId, Mapped, Mode, SampleRecord, UserState};
use rustix::mm::ProtFlags;

use super::attributes::{Attributes, EventList};
use super::fields::{ByteOrder, Fields};
use super::framing::StoredRecord;

pub enum Decoded<'a> {
    /// The sample's `source` is its event's index.
    Sample {
        sample: SampleRecord<'a>,
        period: Option<u64>,
    },
    /// A sample with an id that none of the events has.
    StraySample,
    /// Executable memory of a process.
    Map(Mapped<'a>),
    /// The kernel's core or a module.
    KernelMap(Mapped<'a>),
    Exec {
        pid: u32,
    },
    Rename {
        pid: u32,
    },
    NewProcess {
        pid: u32,
        tid: u32,
        parent: u32,
    },
    Lost(u64),
    Throttled {
        event: usize,
    },
    /// Of no use to a profile. That includes exits, because perf does not list every thread.
    Other,
}

pub struct RecordDecoder<'a> {
    events: &'a EventList,
    order: ByteOrder,
    /// The registers that unwinding needs, or `None` if stacks cannot be unwound.
    needed_registers: Option<u64>,
    chain: Vec<u64>,
    registers: Vec<u64>,
}

impl<'a> RecordDecoder<'a> {
    pub fn new(events: &'a EventList, order: ByteOrder, needed_registers: Option<u64>) -> Self {
        Self {
            events,
            order,
            needed_registers,
            chain: Vec::new(),
            registers: Vec::new(),
        }
    }

    /// Returns `None` if the record is too short for its fields.
    pub fn decode<'b>(&'b mut self, record: &'b StoredRecord, time: u64) -> Option<Decoded<'b>> {
        let mut body = self.order.fields(&record.body);
        let misc = u32::from(record.misc);
        Some(match record.kind {
            sys::PERF_RECORD_SAMPLE => match self.events.writer_of(body, true) {
                Some(event) => self.sample(event, mode(misc), time, body)?,
                None => Decoded::StraySample,
            },
            sys::PERF_RECORD_MMAP | sys::PERF_RECORD_MMAP2 => mapping(record.kind, misc, body)?,
            sys::PERF_RECORD_COMM => match body.u32()? {
                pid if misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => Decoded::Exec { pid },
                pid => Decoded::Rename { pid },
            },
            sys::PERF_RECORD_FORK => {
                let (pid, parent, tid, _) = (body.u32()?, body.u32()?, body.u32()?, body.u32()?);
                // perf makes up forks without a time for the tasks that were running already.
                match pid != parent && body.u64()? != 0 {
                    true => Decoded::NewProcess { pid, tid, parent },
                    false => Decoded::Other,
                }
            }
            sys::PERF_RECORD_LOST => Decoded::Lost(body.words(2)?.last()?),
            sys::PERF_RECORD_THROTTLE => Decoded::Throttled {
                event: self.events.writer_of(body, false).unwrap_or(0),
            },
            _ => Decoded::Other,
        })
    }

    fn sample<'b>(
        &'b mut self,
        event: usize,
        mode: Mode,
        time: u64,
        mut body: Fields<'b>,
    ) -> Option<Decoded<'b>> {
        let attr = &self.events.all[event];
        let mut field = |field| body.group(if attr.has(field) { 8 } else { 0 });
        field(sys::PERF_SAMPLE_IDENTIFIER)?;
        let ip = field(sys::PERF_SAMPLE_IP)?.u64();
        let mut task = field(sys::PERF_SAMPLE_TID)?;
        field(sys::PERF_SAMPLE_TIME)?;
        field(sys::PERF_SAMPLE_ADDR)?;
        field(sys::PERF_SAMPLE_ID)?;
        field(sys::PERF_SAMPLE_STREAM_ID)?;
        let cpu = field(sys::PERF_SAMPLE_CPU)?.u32();
        let period = field(sys::PERF_SAMPLE_PERIOD)?.u64();
        self.chain.clear();
        if attr.has(sys::PERF_SAMPLE_CALLCHAIN) {
            let depth = body.u64()?;
            self.chain.extend(body.words(depth)?);
        }
        let user = match self.needed_registers.filter(|_| attr.copies_stacks()) {
            Some(needed) => user_state(attr, body, needed, &mut self.registers)?,
            None => None,
        };
        let sample = SampleRecord {
            time,
            source: event as u64,
            pid: task.u32().unwrap_or(u32::MAX),
            tid: task.u32().unwrap_or(u32::MAX),
            cpu: cpu.unwrap_or(0),
            mode,
            ip: RuntimeAddr(ip.unwrap_or(0)),
            chain: &self.chain,
            user,
        };
        let period = period.or(attr.period);
        Some(Decoded::Sample { sample, period })
    }
}

fn mode(misc: u32) -> Mode {
    match misc & sys::PERF_RECORD_MISC_CPUMODE_MASK {
        sys::PERF_RECORD_MISC_CPUMODE_UNKNOWN => Mode::Unknown,
        sys::PERF_RECORD_MISC_KERNEL => Mode::Kernel,
        sys::PERF_RECORD_MISC_USER => Mode::User,
        _ => Mode::Guest,
    }
}

/// Reads what follows a sample's call chain. The inner result is `None` for a kernel thread, and
/// if some of the `needed` registers were not recorded.
fn user_state<'a>(
    attr: &Attributes,
    mut body: Fields<'a>,
    needed: u64,
    registers: &'a mut Vec<u64>,
) -> Option<Option<UserState<'a>>> {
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
    let recorded = attr.user_registers;
    if !attr.has(sys::PERF_SAMPLE_REGS_USER) || recorded & needed != needed {
        return Some(None);
    }
    let abi = body.u64()?;
    if abi == sys::PERF_SAMPLE_REGS_ABI_NONE.into() {
        return Some(None);
    }
    let bits = (0..u64::BITS).filter(|bit| recorded >> bit & 1 == 1);
    let values = bits.zip(body.words(recorded.count_ones().into())?);
    registers.clear();
    registers.extend(values.filter_map(|(bit, value)| (needed >> bit & 1 == 1).then_some(value)));
    let reserved = body.u64()?;
    let copy = body.take(reserved)?;
    let used = if reserved == 0 { 0 } else { body.u64()? };
    Some(Some(UserState {
        is_32_bit: abi == sys::PERF_SAMPLE_REGS_ABI_32.into(),
        registers,
        stack: &copy[..used.min(reserved) as usize],
    }))
}

fn mapping(kind: u32, misc: u32, mut body: Fields<'_>) -> Option<Decoded<'_>> {
    let (pid, _tid) = (body.u32()?, body.u32()?);
    let (start, size, offset) = (body.u64()?, body.u64()?, body.u64()?);
    let (id, is_code) = if kind == sys::PERF_RECORD_MMAP2 {
        let id = file_id(misc, body.group(24)?)?;
        let (protection, _flags) = (body.u32()?, body.u32()?);
        (id, protection & ProtFlags::EXEC.bits() != 0)
    } else {
        (FileId::Unknown, misc & sys::PERF_RECORD_MISC_MMAP_DATA == 0)
    };
    let mapped = Mapped {
        pid,
        start: RuntimeAddr(start),
        end: RuntimeAddr(start.saturating_add(size)),
        offset: Offset(offset),
        id,
        name: body.name(),
    };
    Some(match mode(misc) {
        // perf makes up the kernel's mappings, and gives them no protection.
        Mode::Kernel => Decoded::KernelMap(mapped),
        Mode::User if is_code => Decoded::Map(mapped),
        _ => Decoded::Other,
    })
}

fn file_id(misc: u32, mut fields: Fields<'_>) -> Option<FileId<'_>> {
    if misc & sys::PERF_RECORD_MISC_MMAP_BUILD_ID == 0 {
        return Some(FileId::Inode {
            device: (fields.u32()?, fields.u32()?),
            number: fields.u64()?,
            generation: fields.u64()?,
        });
    }
    let length = fields.take(4)?[0];
    Some(match fields.take(length.into())? {
        // A placeholder that the build never filled in tells no file from another.
        id if id.iter().all(|&byte| byte == 0) => FileId::Unknown,
        id => FileId::BuildId(id),
    })
}
