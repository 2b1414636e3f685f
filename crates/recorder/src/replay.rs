//! A stand-in for the kernel, to run the whole recorder on scripted records.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use decode::Role;
use events::{Choice, Encoding, Host, Opener, Purpose};
use perf::{Features, Reading, SampleSource, Stacks};
use perf_event_open_sys::bindings as sys;
use profile::EventId;

use crate::{NewCpus, Result, RingReader, RingSource, RunningProcess};

/// A replay has sources for so many events, and each one's id is its position.
const EVENTS: u32 = 24;

/// The timer at `count` nanoseconds, or the default event of a machine without counters if
/// `count` is 0.
///
/// # Panics
/// If `count` is below the timer's minimum.
pub fn timer(count: u64) -> Choice {
    struct OnlySoftware;
    impl Opener for OnlySoftware {
        fn try_open(&self, encoding: &Encoding, _: Option<u64>) -> std::io::Result<()> {
            match encoding.pmu {
                sys::PERF_TYPE_SOFTWARE => Ok(()),
                _ => Err(rustix::io::Errno::NOENT.into()),
            }
        }
    }
    let specs = Vec::from_iter((count > 0).then(|| format!("TIMER:{count}")));
    let purpose = Purpose::Sample { callgraph: false };
    let chosen = events::choose(&specs, purpose, &Host::detect(), &OnlySoftware);
    chosen.expect("the count suits the timer").events.remove(0)
}

/// Records for one ring. Each method appends one, and takes its time first.
#[derive(Default)]
pub struct RingScript(Vec<u8>);

impl RingScript {
    /// A sample of the first event, in user space.
    pub fn sample(self, time: u64, pid: u32, address: u64) -> Self {
        self.sample_of(EventId(0), time, pid, address)
    }

    pub fn sample_of(self, event: EventId, time: u64, pid: u32, address: u64) -> Self {
        let fields = [
            address.to_ne_bytes(),
            pair(pid, pid),
            time.to_ne_bytes(),
            u64::from(event.0).to_ne_bytes(),
        ];
        self.record(
            sys::PERF_RECORD_SAMPLE,
            sys::PERF_RECORD_MISC_USER,
            fields.as_flattened(),
        )
    }

    /// A sample in user space for a kernel [with chains](Replay::with_chains). The addresses come
    /// innermost first.
    pub fn sample_with_chain(self, time: u64, pid: u32, addresses: &[u64]) -> Self {
        let ip = addresses.first().copied().unwrap_or(0);
        let (task, length) = (
            u64::from_ne_bytes(pair(pid, pid)),
            addresses.len() as u64 + 1,
        );
        let head = [ip, task, time, 0, length, sys::PERF_CONTEXT_USER];
        let fields = Vec::from_iter(head.iter().chain(addresses).flat_map(|w| w.to_ne_bytes()));
        self.record(sys::PERF_RECORD_SAMPLE, sys::PERF_RECORD_MISC_USER, &fields)
    }

    pub fn exec(self, time: u64, pid: u32) -> Self {
        let (kind, misc) = (sys::PERF_RECORD_COMM, sys::PERF_RECORD_MISC_COMM_EXEC);
        self.side_band(kind, misc, time, [pair(pid, pid), [0; 8]].as_flattened())
    }

    pub fn fork(self, time: u64, parent: u32, pid: u32) -> Self {
        let fields = [pair(pid, parent), pair(pid, parent), time.to_ne_bytes()];
        self.side_band(sys::PERF_RECORD_FORK, 0, time, fields.as_flattened())
    }

    /// A mapping of the start of the file at `path`, or of anonymous memory if that is `//anon`.
    pub fn map(self, time: u64, pid: u32, addresses: Range<u64>, path: impl AsRef<Path>) -> Self {
        let extent = [addresses.start, addresses.end - addresses.start, 0].map(u64::to_ne_bytes);
        let name = path.as_ref().as_os_str().as_bytes();
        let mut fields = [&pair(pid, pid), extent.as_flattened(), name].concat();
        fields.resize((fields.len() + 1).next_multiple_of(8), 0);
        self.side_band(
            sys::PERF_RECORD_MMAP,
            sys::PERF_RECORD_MISC_USER,
            time,
            &fields,
        )
    }

    pub fn exit(self, time: u64, pid: u32) -> Self {
        let fields = [pair(pid, 0), pair(pid, 0), time.to_ne_bytes()];
        self.side_band(sys::PERF_RECORD_EXIT, 0, time, fields.as_flattened())
    }

    fn side_band(self, kind: u32, misc: u32, time: u64, fields: &[u8]) -> Self {
        let trailer = [0, time, 0].map(u64::to_ne_bytes);
        self.record(kind, misc, &[fields, trailer.as_flattened()].concat())
    }

    fn record(mut self, kind: u32, misc: u32, body: &[u8]) -> Self {
        self.0.extend(kind.to_ne_bytes());
        self.0.extend(
            [misc as u16, 8 + body.len() as u16]
                .map(u16::to_ne_bytes)
                .as_flattened(),
        );
        self.0.extend(body);
        self
    }
}

fn pair(first: u32, second: u32) -> [u8; 8] {
    let ([a, b, c, d], [e, f, g, h]) = (first.to_ne_bytes(), second.to_ne_bytes());
    [a, b, c, d, e, f, g, h]
}

#[derive(Default)]
struct ReplayState {
    /// For each CPU, what each coming read of its ring returns.
    reads: Vec<VecDeque<Vec<u8>>>,
    /// The CPUs that have come online, and whose rings have not been taken.
    new_cpus: Vec<usize>,
    retired: Vec<Role>,
    reading: Reading,
    has_been_full: bool,
    has_chains: bool,
    now: u64,
    date: Option<u64>,
}

/// A kernel whose rings return what is written to them. Its clones are the same kernel.
#[derive(Clone)]
pub struct Replay {
    state: Arc<Mutex<ReplayState>>,
    /// Is notified whenever a ring has been read.
    has_read: Arc<Condvar>,
}

impl Replay {
    pub fn new(cpus: usize) -> Self {
        let state = ReplayState {
            reads: vec![VecDeque::new(); cpus],
            ..ReplayState::default()
        };
        Self {
            state: Arc::new(Mutex::new(state)),
            has_read: Arc::default(),
        }
    }

    /// Makes its samples have call chains.
    pub fn with_chains(self) -> Self {
        self.state().has_chains = true;
        self
    }

    /// Queues the records that one read of the ring of `cpu` will return. A pass reads each ring
    /// twice.
    pub fn write(&self, cpu: usize, script: impl FnOnce(RingScript) -> RingScript) {
        self.write_at_once([(cpu, script(RingScript::default()))]);
    }

    /// Queues reads for several CPUs, none of which happens before all are queued.
    pub fn write_at_once(&self, reads: impl IntoIterator<Item = (usize, RingScript)>) {
        let mut state = self.state();
        for (cpu, RingScript(bytes)) in reads {
            state.reads[cpu].push_back(bytes);
        }
    }

    /// Brings another CPU online, and returns its number.
    pub fn add_cpu(&self) -> usize {
        let mut state = self.state();
        let cpu = state.reads.len();
        state.reads.push(VecDeque::new());
        state.new_cpus.push(cpu);
        cpu
    }

    /// Returns when all that was written has been read.
    pub fn wait_until_read(&self) {
        let is_waiting = |state: &mut ReplayState| state.reads.iter().any(|r| !r.is_empty());
        drop(self.has_read.wait_while(self.state(), is_waiting));
    }

    /// Makes each event count `lost` samples as lost, with no record to tell of them.
    pub fn lose(&self, lost: u64, rings_were_full: bool) {
        let mut state = self.state();
        (state.reading.lost, state.has_been_full) = (lost, rings_were_full);
    }

    /// Adds nanoseconds for which each event was meant to count, and for which it had a counter.
    pub fn count_for(&self, enabled: u64, running: u64) {
        let reading = &mut self.state().reading;
        reading.enabled += enabled;
        reading.running += running;
    }

    /// Sets the clock of the records, which begins at 0, and the date, which begins as the real one.
    /// They stand still from then on.
    pub fn set_clocks(&self, now: u64, date: u64) {
        let mut state = self.state();
        (state.now, state.date) = (now, Some(date));
    }

    /// The roles that the recorder has retired.
    pub fn retired(&self) -> Vec<Role> {
        self.state().retired.clone()
    }

    fn ring(&self, cpu: usize) -> Box<dyn RingReader> {
        Box::new(ReplayRing {
            kernel: self.clone(),
            cpu,
        })
    }

    fn state(&self) -> MutexGuard<'_, ReplayState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RingSource for Replay {
    fn stacks(&self) -> Stacks {
        match self.state().has_chains {
            true => Stacks::Chain,
            false => Stacks::None,
        }
    }

    fn features(&self) -> Features {
        Features {
            exec_marks: true,
            monotonic_clock: true,
            ..Features::default()
        }
    }

    fn chain_limit(&self) -> usize {
        usize::MAX
    }

    fn sources(&self) -> Vec<SampleSource<Role>> {
        Vec::from_iter((0..EVENTS).map(|event| SampleSource {
            period: None,
            sees_strangers: false,
            id: event.into(),
            role: Role::Count(EventId(event)),
        }))
    }

    fn may_overlap(&self) -> bool {
        false
    }

    fn now(&self) -> u64 {
        self.state().now
    }

    fn date(&self) -> u64 {
        self.state().date.unwrap_or_else(crate::clock::wall)
    }

    fn cpus(&self) -> usize {
        self.state().reads.len()
    }

    fn take_rings(&mut self) -> Vec<Box<dyn RingReader>> {
        (0..self.cpus()).map(|cpu| self.ring(cpu)).collect()
    }

    fn follow_cpus(&self, _: &dyn Fn() -> Vec<u32>) -> Option<NewCpus> {
        let cpu = self.state().new_cpus.pop()?;
        Some(NewCpus {
            rings: vec![self.ring(cpu)],
            since: self.now(),
        })
    }

    fn resume(&self) -> Result<()> {
        Ok(())
    }

    fn pause(&self) -> Result<()> {
        Ok(())
    }

    fn retire(&self, role: Role) -> Result<()> {
        self.state().retired.push(role);
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        self.wait_until_read();
        Ok(())
    }

    fn read(&self, _: Role) -> Result<Reading> {
        Ok(self.state().reading)
    }

    fn running(&self, _: &[u32]) -> Vec<RunningProcess> {
        Vec::new()
    }

    fn has_gone(&self, _: u32) -> bool {
        false
    }
}

struct ReplayRing {
    kernel: Replay,
    cpu: usize,
}

impl RingReader for ReplayRing {
    fn cpu(&self) -> u32 {
        self.cpu as u32
    }

    fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn was_full(&self) -> bool {
        self.kernel.state().has_been_full
    }

    fn drain(&mut self, out: &mut Vec<u8>) {
        out.extend(
            self.kernel.state().reads[self.cpu]
                .pop_front()
                .unwrap_or_default(),
        );
        self.kernel.has_read.notify_all();
    }
}
