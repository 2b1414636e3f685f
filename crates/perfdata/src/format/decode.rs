//! Decodes the kernel's records, whose layouts are those of perf_event_open(2).
//!
//! `decode::Decoder` reads only the few layouts that operf asks for, in this machine's byte order.
//! perf may have asked for any, on any machine.

use decode::{FileId, Mapped, Mode, SampleDetails, SampleRecord};
use perf_event_open_sys::bindings as sys;
use profile::{Offset, RuntimeAddr};
use rustix::mm::ProtFlags;

use super::attributes::EventList;
use super::fields::{ByteOrder, Fields};
use super::framing::StoredRecord;
use super::sample::SampleDecoder;

pub enum Decoded<'a> {
    /// The sample's `source` is its event's index.
    Sample(SampleRecord<'a>, SampleDetails),
    /// A sample with an id that none of the events has.
    StraySample,
    /// Executable memory of a process.
    Map(Mapped<'a>),
    /// The kernel's core or a module.
    KernelMap(Mapped<'a>),
    /// A thread has a new name.
    Comm {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        is_exec: bool,
    },
    /// The thread `creator` of the process `parent` has made a thread or a process.
    Fork {
        pid: u32,
        tid: u32,
        parent: u32,
        creator: u32,
        /// perf makes up forks for the tasks that were running already.
        is_made_up: bool,
    },
    Cgroup {
        id: u64,
        path: &'a [u8],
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
    samples: SampleDecoder,
}

impl<'a> RecordDecoder<'a> {
    pub fn new(events: &'a EventList, order: ByteOrder, samples: SampleDecoder) -> Self {
        Self {
            events,
            order,
            samples,
        }
    }

    /// Returns `None` if the record is too short for its fields.
    pub fn decode<'b>(&'b mut self, record: &'b StoredRecord, time: u64) -> Option<Decoded<'b>> {
        let mut body = self.order.fields(&record.body);
        let misc = u32::from(record.misc);
        Some(match record.kind {
            sys::PERF_RECORD_SAMPLE => match self.events.writer_of(body, true) {
                Some(event) => {
                    let (sample, details) = self.samples.decode(&self.events.all[event], body)?;
                    let (source, mode) = (event as u64, mode(misc));
                    Decoded::Sample(
                        SampleRecord {
                            time,
                            source,
                            mode,
                            ..sample
                        },
                        details,
                    )
                }
                None => Decoded::StraySample,
            },
            sys::PERF_RECORD_MMAP | sys::PERF_RECORD_MMAP2 => mapping(record.kind, misc, body)?,
            sys::PERF_RECORD_COMM => Decoded::Comm {
                pid: body.u32()?,
                tid: body.u32()?,
                name: body.name(),
                is_exec: misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0,
            },
            sys::PERF_RECORD_FORK => Decoded::Fork {
                pid: body.u32()?,
                parent: body.u32()?,
                tid: body.u32()?,
                creator: body.u32()?,
                is_made_up: body.u64()? == 0,
            },
            sys::PERF_RECORD_CGROUP => Decoded::Cgroup {
                id: body.u64()?,
                path: body.name(),
            },
            sys::PERF_RECORD_LOST => Decoded::Lost(body.words(2)?.last()?),
            sys::PERF_RECORD_THROTTLE => Decoded::Throttled {
                event: self.events.writer_of(body, false).unwrap_or(0),
            },
            _ => Decoded::Other,
        })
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
