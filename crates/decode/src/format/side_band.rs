//! Decodes the records that are no samples. Each function returns `None` if the record is too short
//! for its fields.

use perf_event_open_sys::bindings as sys;
use profile::{Offset, RuntimeAddr};

use super::fields::Fields;
use super::layout::Dialect;
use super::raw::RawRecord;
use super::record::{KernelSymbol, Record};
use crate::change::{Change, ThreadId};
use crate::maps::{FileId, Mapped};
use crate::sample::{Mode, Role};

/// The same on every architecture.
const PROT_EXEC: u32 = 4;
/// The bindings are older than this record.
const PERF_RECORD_CALLCHAIN_DEFERRED: u32 = 22;

/// The circumstances in which a record was written.
pub(super) struct Writer {
    pub time: u64,
    /// The thread that ran, if the record tells.
    pub thread: Option<ThreadId>,
    pub role: Role,
    pub cpu: u32,
}

#[inline]
pub(super) fn mode(misc: u16) -> Mode {
    match u32::from(misc) & sys::PERF_RECORD_MISC_CPUMODE_MASK {
        sys::PERF_RECORD_MISC_CPUMODE_UNKNOWN => Mode::Unknown,
        sys::PERF_RECORD_MISC_KERNEL => Mode::Kernel,
        sys::PERF_RECORD_MISC_USER => Mode::User,
        _ => Mode::Guest,
    }
}

pub(super) fn decode<'a>(
    raw: RawRecord<'a>,
    writer: &Writer,
    dialect: &Dialect,
) -> Option<Record<'a>> {
    let mut body = dialect.order.fields(raw.body);
    let &Writer {
        time, role, cpu, ..
    } = writer;
    let has = |flag: u32| u32::from(raw.misc) & flag != 0;
    let change = |thread: ThreadId, change| match thread.tid {
        // The idle task has this id, and so has every task outside the recorder's pid namespace.
        0 => Record::Other,
        _ => Record::Change {
            time,
            thread,
            change,
        },
    };
    Some(match raw.kind {
        sys::PERF_RECORD_MMAP | sys::PERF_RECORD_MMAP2 => mapping(raw, time, dialect)?,
        sys::PERF_RECORD_COMM => {
            let thread = ThreadId::new(body.u32()?, body.u32()?);
            let name = String::from_utf8_lossy(body.name()).into();
            if has(sys::PERF_RECORD_MISC_COMM_EXEC) {
                return Some(change(thread, Change::Exec { name: Some(name) }));
            }
            // At the time 0, perf gives the names of the threads that were running already.
            let may_be_exec = !dialect.marks_execs && thread.is_main() && time != 0;
            change(thread, Change::Name { name, may_be_exec })
        }
        sys::PERF_RECORD_FORK | sys::PERF_RECORD_EXIT => {
            let [pid, parent_pid, tid, parent_tid] =
                [body.u32()?, body.u32()?, body.u32()?, body.u32()?];
            let (thread, parent) = (
                ThreadId::new(pid, tid),
                ThreadId::new(parent_pid, parent_tid),
            );
            // perf makes up forks without a time for the threads that were running already. Their
            // names and their mappings follow.
            match (raw.kind, body.u64()?) {
                (sys::PERF_RECORD_EXIT, _) => change(thread, Change::Exit),
                (_, 0) => Record::Other,
                _ => change(thread, Change::Fork { parent }),
            }
        }
        sys::PERF_RECORD_SWITCH | sys::PERF_RECORD_SWITCH_CPU_WIDE => {
            let is_preempted = has(sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
            let switch = match has(sys::PERF_RECORD_MISC_SWITCH_OUT) {
                true => Change::SwitchedOut { cpu, is_preempted },
                false => Change::SwitchedIn { cpu },
            };
            (writer.thread).map_or(Record::Other, |thread| change(thread, switch))
        }
        sys::PERF_RECORD_CGROUP => Record::Cgroup {
            id: body.u64()?,
            path: body.name(),
        },
        sys::PERF_RECORD_LOST => {
            let (_source, count) = (body.u64()?, body.u64()?);
            Record::Lost { count, role }
        }
        sys::PERF_RECORD_LOST_SAMPLES => Record::LostSamples(body.u64()?),
        sys::PERF_RECORD_THROTTLE => {
            let (_time, source) = (body.u64()?, body.u64()?);
            Record::Throttled {
                time,
                pid: writer.thread.map_or(0, |thread| thread.pid),
                source,
                role,
            }
        }
        sys::PERF_RECORD_KSYMBOL => Record::KernelSymbol(kernel_symbol(body, time)?),
        PERF_RECORD_CALLCHAIN_DEFERRED => {
            let (cookie, count) = (body.u64()?, body.u64()?);
            let entries = body.words(count)?.collect();
            Record::DeferredChain { cookie, entries }
        }
        kind if kind == RawRecord::DAMAGED.kind && raw.body.is_empty() => Record::Malformed,
        _ => Record::Other,
    })
}

fn mapping<'a>(raw: RawRecord<'a>, time: u64, dialect: &Dialect) -> Option<Record<'a>> {
    let mut body = dialect.order.fields(raw.body);
    let has = |flag: u32| u32::from(raw.misc) & flag != 0;
    let (pid, _tid) = (body.u32()?, body.u32()?);
    let (start, size, offset) = (body.u64()?, body.u64()?, body.u64()?);
    let (mut id, mut is_executable) = (FileId::Unknown, !has(sys::PERF_RECORD_MISC_MMAP_DATA));
    if raw.kind == sys::PERF_RECORD_MMAP2 {
        let file = body.group(24)?;
        id = match dialect.has_build_ids && has(sys::PERF_RECORD_MISC_MMAP_BUILD_ID) {
            true => build_id(file)?,
            false => inode(file)?,
        };
        let (protection, _flags) = (body.u32()?, body.u32()?);
        // Before Linux 4.10, memory without a file has no protection here, and only the flag tells.
        if protection != 0 {
            is_executable = protection & PROT_EXEC != 0;
        }
    }
    let mapped = Mapped {
        pid,
        start: RuntimeAddr(start),
        end: RuntimeAddr(start.saturating_add(size)),
        offset: Offset(offset),
        is_executable,
        id,
        name: body.name(),
    };
    Some(match mode(raw.misc) {
        // perf makes up the kernel's mappings, and gives them no protection.
        Mode::Kernel => Record::KernelMapped(mapped),
        Mode::User if is_executable => Record::Mapped { time, mapped },
        _ => Record::Other,
    })
}

fn inode(mut file: Fields<'_>) -> Option<FileId<'_>> {
    Some(FileId::Inode {
        device: (file.u32()?, file.u32()?),
        number: file.u64()?,
        generation: file.u64()?,
    })
}

fn build_id(mut file: Fields<'_>) -> Option<FileId<'_>> {
    let length = file.take(4)?[0];
    Some(match file.take(length.into())? {
        // A placeholder that the build never filled in tells no file from another.
        id if id.iter().all(|&byte| byte == 0) => FileId::Unknown,
        id => FileId::BuildId(id),
    })
}

fn kernel_symbol(mut body: Fields<'_>, time: u64) -> Option<KernelSymbol> {
    let (start, size) = (RuntimeAddr(body.u64()?), body.u32()?.into());
    let (_kind, flags) = (body.u16()?, body.u16()?);
    Some(KernelSymbol {
        time,
        start,
        size,
        name: String::from_utf8_lossy(body.name()).into_owned(),
        removed: u32::from(flags) & sys::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0,
    })
}
