//! From raw records to values. The layouts are those of perf_event_open(2).

use std::num::NonZeroU64;

use perf_event_open_sys::bindings as sys;
use profile::{Offset, RuntimeAddr};

use crate::raw::{Fields, RawRecord};
use crate::throttling::Throttling;
use crate::{
    Change, FileId, KernelSymbol, Mapped, SampleDetails, SampleLayout, SampleRecord, ThreadChange,
};

/// A decoded record.
#[derive(Debug)]
pub enum Record<'a> {
    Sample(SampleRecord<'a>),
    /// It becomes a [`Change::Map`] once its code has been found.
    Mapped {
        time: u64,
        mapped: Mapped<'a>,
    },
    Change {
        time: u64,
        change: Change,
    },
    /// The number of records that the kernel had to drop.
    Lost(u64),
    Throttled {
        source: u64,
    },
    KernelSymbol(KernelSymbol),
    /// A record that a profile has no use for.
    Other,
    Malformed,
}

/// Decodes the records of events that were opened with one [`SampleLayout`].
#[derive(Debug)]
pub struct Decoder {
    layout: SampleLayout,
    has_cgroups: bool,
    has_build_ids: bool,
    /// The current sample's chain and registers, aligned.
    words: Vec<u64>,
    throttling: Throttling,
}

impl Decoder {
    pub fn new(layout: SampleLayout) -> Self {
        Self {
            layout,
            has_cgroups: false,
            has_build_ids: true,
            words: Vec::new(),
            throttling: Throttling::default(),
        }
    }

    /// Says whether the events were also asked for `PERF_SAMPLE_CGROUP`.
    pub fn with_cgroups(mut self, has_cgroups: bool) -> Self {
        self.has_cgroups = has_cgroups;
        self
    }

    /// Says whether the events were asked for build-ids. Many kernels leave the flag for one on the
    /// records of events that were not, if another program on the machine has asked.
    pub fn with_build_ids(mut self, has_build_ids: bool) -> Self {
        self.has_build_ids = has_build_ids;
        self
    }

    /// The cgroup's id is the last field of a sample.
    #[inline]
    pub(crate) fn details(&self, sample: RawRecord<'_>) -> SampleDetails {
        let id = sample.body.last_chunk().filter(|_| self.has_cgroups);
        SampleDetails {
            period: None,
            cgroup: id.and_then(|&id| NonZeroU64::new(u64::from_ne_bytes(id))),
        }
    }

    /// `raw` comes from the ring of `cpu`.
    #[inline]
    pub fn decode<'a>(&'a mut self, raw: RawRecord<'a>, cpu: u32) -> Record<'a> {
        let record = match raw.kind {
            sys::PERF_RECORD_SAMPLE => self.sample(raw, cpu).map(Record::Sample),
            _ => self.side_band(raw),
        };
        record.unwrap_or(Record::Malformed)
    }

    #[inline]
    pub(crate) fn sample<'a>(
        &'a mut self,
        raw: RawRecord<'a>,
        cpu: u32,
    ) -> Option<SampleRecord<'a>> {
        self.layout.sample(raw, cpu, &mut self.words)
    }

    fn side_band<'a>(&mut self, raw: RawRecord<'a>) -> Option<Record<'a>> {
        let (kind, misc) = (raw.kind, u32::from(raw.misc));
        let (mut body, time) = raw.fields_and_time()?;
        let change = |change| Record::Change { time, change };
        Some(match kind {
            sys::PERF_RECORD_MMAP | sys::PERF_RECORD_MMAP2 => Record::Mapped {
                time,
                mapped: mapped(body, kind, if self.has_build_ids { misc } else { 0 })?,
            },
            sys::PERF_RECORD_COMM => match (body.u32()?, body.u32()?) {
                (pid, _) if misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => {
                    change(Change::Exec { pid })
                }
                (pid, tid) if pid == tid && !self.layout.marks_exec => {
                    change(Change::Rename { pid })
                }
                _ => Record::Other,
            },
            sys::PERF_RECORD_FORK | sys::PERF_RECORD_EXIT => {
                let (pid, parent, tid) = (body.u32()?, body.u32()?, body.u32()?);
                change(match kind {
                    sys::PERF_RECORD_FORK => Change::Fork { pid, tid, parent },
                    _ => Change::Exit { pid, tid },
                })
            }
            sys::PERF_RECORD_LOST => Record::Lost(body.words(2)?.last()?),
            sys::PERF_RECORD_LOST_SAMPLES => Record::Lost(body.u64()?),
            sys::PERF_RECORD_THROTTLE => {
                let source = body.words(2)?.last()?;
                let ((pid, _), _) = raw.writer()?;
                match self.throttling.misses_work(source, pid, time) {
                    true => Record::Throttled { source },
                    false => Record::Other,
                }
            }
            sys::PERF_RECORD_KSYMBOL => {
                let (start, size) = (RuntimeAddr(body.u64()?), body.u32()?.into());
                let (_kind, flags) = (body.u16()?, body.u16()?);
                let name = String::from_utf8_lossy(body.name()?).into_owned();
                let removed = u32::from(flags) & sys::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0;
                Record::KernelSymbol(KernelSymbol {
                    time,
                    start,
                    size,
                    name,
                    removed,
                })
            }
            _ => Record::Other,
        })
    }
}

impl<'a> RawRecord<'a> {
    /// What it tells of a thread beside its [`Record`]: the time, the pid and tid, and the change.
    pub(crate) fn thread_change(&self, cpu: u32) -> Option<(u64, (u32, u32), ThreadChange)> {
        let (mut body, time) = self.fields_and_time()?;
        match self.kind {
            sys::PERF_RECORD_COMM => {
                let task = (body.u32()?, body.u32()?);
                let name = String::from_utf8_lossy(body.name()?).into();
                Some((time, task, ThreadChange::Named(name)))
            }
            sys::PERF_RECORD_FORK => {
                let (pid, parent, tid) = (body.u32()?, body.u32()?, body.u32()?);
                let creator = body.u32()?;
                Some((time, (pid, tid), ThreadChange::Born { parent, creator }))
            }
            sys::PERF_RECORD_SWITCH | sys::PERF_RECORD_SWITCH_CPU_WIDE => {
                let has = |flag| u32::from(self.misc) & flag != 0;
                let is_preempted = has(sys::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
                let change = match has(sys::PERF_RECORD_MISC_SWITCH_OUT) {
                    true => ThreadChange::SwitchedOut { cpu, is_preempted },
                    false => ThreadChange::SwitchedIn { cpu },
                };
                Some((time, self.writer()?.0, change))
            }
            _ => None,
        }
    }

    /// The id and the path of the cgroup whose making it reports.
    pub(crate) fn new_cgroup(&self) -> Option<(u64, &'a [u8])> {
        let is_cgroup = self.kind == sys::PERF_RECORD_CGROUP;
        let (mut body, _) = self.fields_and_time().filter(|_| is_cgroup)?;
        Some((body.u64()?, body.name()?))
    }
}

fn mapped(mut body: Fields<'_>, kind: u32, misc: u32) -> Option<Mapped<'_>> {
    let (pid, _tid) = (body.u32()?, body.u32()?);
    let (start, len, offset) = (body.u64()?, body.u64()?, Offset(body.u64()?));
    let mut id = FileId::Unknown;
    if kind == sys::PERF_RECORD_MMAP2 {
        let mut file = Fields(body.take(32)?);
        id = if misc & sys::PERF_RECORD_MISC_MMAP_BUILD_ID != 0 {
            let len = file.take(4)?[0];
            match file.take(20)?.get(..len.into())? {
                // A placeholder that the build never filled in tells no file from another.
                id if id.iter().all(|&byte| byte == 0) => FileId::Unknown,
                id => FileId::BuildId(id),
            }
        } else {
            let device = (file.u32()?, file.u32()?);
            FileId::Inode {
                device,
                number: file.u64()?,
                generation: file.u64()?,
            }
        };
    }
    let (start, end) = (RuntimeAddr(start), RuntimeAddr(start.saturating_add(len)));
    Some(Mapped {
        pid,
        start,
        end,
        offset,
        id,
        name: body.name()?,
    })
}
