//! Turns perf's records into the recorder's.

use std::collections::HashSet;

use linux_perf_data::PerfFile;
use linux_perf_data::linux_perf_event_reader::{
    AttrFlags, CpuMode, EventRecord, Mmap2FileId, Regs, SampleRecord,
};
use profile::{Offset, RuntimeAddr};
use record::{Batch, Change, FileId, Mapped, Mode, Options, Recorder, Sample, UserState};

use crate::binaries::Binaries;
use crate::events::Sampled;
use crate::file::Source;
use crate::kernel;

const PROT_EXEC: u32 = libc::PROT_EXEC as u32;

pub struct Replay {
    recorder: Recorder,
    binaries: Binaries,
    kernel: kernel::Recorded,
    /// The processes whose program has been, or is being, mapped.
    known: HashSet<u32>,
    /// Whether the kernel told an exec from a change of name.
    marks_execs: bool,
    /// The registers that unwinding needs, if the file is of this machine's architecture.
    registers: Option<u64>,
    lost: u64,
}

pub struct Replayed {
    pub batch: Batch,
    pub kernel: kernel::Recorded,
    pub lost: u64,
}

impl Replay {
    pub fn new(header: &PerfFile, sampled: &[Sampled], binaries: Binaries) -> Self {
        let events = sampled.iter().map(|sampled| sampled.event.clone());
        let sources = sampled
            .iter()
            .zip(0..)
            .map(|(s, event)| (s.index as u64, event));
        let mut attributes = header.event_attributes().iter();
        let system = rustix::system::uname();
        let is_native = header.arch().ok().flatten() == system.machine().to_str().ok();
        Self {
            recorder: Recorder::new(events.collect(), sources, Options::default()),
            binaries,
            kernel: kernel::Recorded::default(),
            known: HashSet::new(),
            marks_execs: attributes.any(|event| event.attr.flags.contains(AttrFlags::COMM_EXEC)),
            registers: record::register_mask().filter(|_| is_native),
            lost: 0,
        }
    }

    /// Exits are left out. They only free memory, and perf does not list every thread.
    pub fn record(&mut self, source: Source, record: EventRecord) {
        let time = source.time;
        match record {
            EventRecord::Sample(sample) => self.sample(source, &sample),
            EventRecord::Comm(comm) if comm.is_execve => self.exec(time, comm.pid as u32),
            EventRecord::Comm(comm) if !self.marks_execs && time != 0 => {
                let pid = comm.pid as u32;
                self.recorder.change(time, Change::Rename { pid });
            }
            EventRecord::Fork(fork) if fork.pid != fork.ppid && fork.timestamp != 0 => {
                let [pid, tid, parent] = [fork.pid, fork.tid, fork.ppid].map(|id| id as u32);
                match self.known.contains(&parent) {
                    true => self.known.insert(pid),
                    false => self.known.remove(&pid),
                };
                self.recorder
                    .change(time, Change::Fork { pid, tid, parent });
            }
            EventRecord::Mmap(map) if map.is_executable => {
                let (name, extent) = (
                    map.path.as_slice(),
                    [map.address, map.length, map.page_offset],
                );
                self.map(
                    time,
                    map.cpu_mode,
                    &mapped(map.pid, extent, FileId::Unknown, &name),
                );
            }
            EventRecord::Mmap2(map)
                if map.protection & PROT_EXEC != 0 || map.cpu_mode == CpuMode::Kernel =>
            {
                let id = match &map.file_id {
                    Mmap2FileId::BuildId(id) => FileId::BuildId(id),
                    Mmap2FileId::InodeAndVersion(file) => FileId::Inode {
                        device: (file.major, file.minor),
                        number: file.inode,
                        generation: file.inode_generation,
                    },
                };
                let (name, extent) = (
                    map.path.as_slice(),
                    [map.address, map.length, map.page_offset],
                );
                self.map(time, map.cpu_mode, &mapped(map.pid, extent, id, &name));
            }
            EventRecord::Lost(lost) => self.lost = self.lost.saturating_add(lost.count),
            EventRecord::Throttle(_) => self.recorder.throttled(source.event as u64),
            _ => {}
        }
        // They come in order already.
        self.recorder.settle(u64::MAX);
    }

    pub fn finish(mut self) -> Replayed {
        Replayed {
            batch: self.recorder.take_batch(),
            kernel: self.kernel,
            lost: self.lost,
        }
    }

    fn exec(&mut self, time: u64, pid: u32) {
        self.known.insert(pid);
        self.recorder.change(time, Change::Exec { pid });
        self.recorder.settle(u64::MAX);
    }

    fn map(&mut self, time: u64, mode: CpuMode, mapped: &Mapped) {
        match mode {
            CpuMode::Kernel => self.kernel.add(mapped, &self.binaries),
            CpuMode::User => {
                let pid = mapped.pid;
                // Of a process that was running already, too, the first mapping is the program.
                if !self.known.contains(&pid) {
                    self.exec(time, pid);
                }
                let mapping = mapped.of(self.binaries.code(mapped));
                self.recorder.change(time, Change::Map { pid, mapping });
            }
            _ => {}
        }
    }

    fn sample(&mut self, source: Source, sample: &SampleRecord) {
        let chain = sample
            .callchain
            .iter()
            .flat_map(|chain| (0..).map_while(|i| chain.get(i)));
        let chain: Vec<_> = chain.collect();
        let registers = sample
            .user_regs
            .as_ref()
            .and_then(|all| self.needed_of(all));
        let stack = sample
            .user_stack
            .map(|(stack, used)| (stack.as_slice(), used as usize));
        let user = registers.as_ref().zip(stack.as_ref());
        self.recorder.sample(&Sample {
            time: source.time,
            source: source.event as u64,
            pid: sample.pid.unwrap_or(-1) as u32,
            tid: sample.tid.unwrap_or(-1) as u32,
            cpu: sample.cpu.unwrap_or(0),
            mode: match sample.cpu_mode {
                CpuMode::Kernel => Mode::Kernel,
                CpuMode::User => Mode::User,
                CpuMode::Unknown => Mode::Unknown,
                _ => Mode::Guest,
            },
            ip: RuntimeAddr(sample.ip.unwrap_or(0)),
            chain: &chain,
            user: user.map(|(registers, (stack, used))| UserState {
                is_32_bit: false,
                registers,
                stack: &stack[..stack.len().min(*used)],
            }),
        });
    }

    fn needed_of(&self, all: &Regs) -> Option<Vec<u64>> {
        let mask = self.registers?;
        let needed = (0..u64::BITS).filter(|bit| mask >> bit & 1 == 1);
        needed.map(|bit| all.get(bit.into())).collect()
    }
}

fn mapped<'a>(
    pid: i32,
    [start, size, offset]: [u64; 3],
    id: FileId<'a>,
    name: &'a [u8],
) -> Mapped<'a> {
    Mapped {
        pid: pid as u32,
        start: RuntimeAddr(start),
        end: RuntimeAddr(start.saturating_add(size)),
        offset: Offset(offset),
        id,
        name,
    }
}
