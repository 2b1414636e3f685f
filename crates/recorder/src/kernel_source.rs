//! The running kernel as a source of records, set up as well as its age and our limits allow.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use decode::{CgroupReader, Role};
use host::{Cgroup, CgroupIds, Thread};
use perf::{Features, Reading, RingHandle, SampleSource, Sampler, SamplerConfig, Stacks, Turn};
use profile::Notice;

use crate::cgroups::LiveCgroups;
use crate::kernel_rings::{self, Contents, KernelRing, MainRings};
use crate::late_cpus::LateCpus;
use crate::mutex::lock;
use crate::opening::open_sampler;
use crate::setup::Setup;
use crate::tracing::TraceSamplers;
use crate::wall_clock::WaitSamplers;
use crate::{
    Error, NewCpus, Reach, Result, RingReader, RingSource, RunningProcess, Scope, Trace, Unwind,
};

pub(crate) struct KernelSource {
    sampler: Mutex<Sampler<Role>>,
    /// Must be locked before `sampler`.
    late: Mutex<LateCpus>,
    waits: WaitSamplers,
    traced: TraceSamplers,
    /// Why the cgroup, which was made again, is not sampled.
    cgroup_failure: Mutex<Option<perf::Error>>,
    /// What the user should know about how the plan is carried out.
    pub notices: Vec<Notice>,
    is_sampling: AtomicBool,
    scope: Scope,
    /// The processes of the scope that may not be sampled.
    forbidden: Vec<u32>,
    stacks: Stacks,
    features: Features,
    /// In a mutex only because a ring cannot be shared between threads.
    rings: Mutex<Vec<Box<dyn RingReader>>>,
    /// The rings of the CPUs that were online at the start.
    first_cpus: Vec<RingHandle>,
    may_change_unseen: bool,
    /// What each of those rings had been given when the last turn began.
    written_at_turn: Mutex<Vec<Option<u64>>>,
}

impl KernelSource {
    pub fn open(setup: &Setup, unwind: Option<Unwind>, cpus: &[u32]) -> Result<Self> {
        let mut notices = Vec::new();
        let mut main = main_rings(setup, unwind, cpus, &mut notices)?;
        if setup.follows_switches() && !main.features.switches {
            return Err(Error::NoSwitchRecords);
        }
        main.features.switches = setup.follows_switches();
        main.features.cgroups &= CgroupIds::find().is_some() && !setup.samples_in_blocks();
        let late = LateCpus::new(setup, &main)?;
        let MainRings {
            stacks,
            features,
            rings,
            allowance,
        } = main;
        let config = SamplerConfig {
            streams: setup.streams(),
            stacks,
            features,
            tracks: true,
            has_clocks: setup.needs_counters(),
            turn: setup.periods.as_ref().map(|periods| Turn {
                role: periods.role,
                period: periods.usual[0],
            }),
        };
        let (sampler, forbidden) = open_sampler(config.clone(), &setup.scope, &rings)?;
        notices.extend(forbidden_notice(&forbidden));

        let (waits, of_switches) = WaitSamplers::open(setup, &config, &rings, &mut notices)?;
        let first_cpus = rings.handles();
        let room = kernel_rings::stack_room(stacks, features);
        let mut readers = Vec::from_iter(
            rings
                .rings
                .into_iter()
                .map(|r| KernelRing::with_allowance(r, Contents::Main, room, allowance.clone())),
        );
        readers.extend(
            of_switches
                .into_iter()
                .map(|r| KernelRing::reader(r, Contents::Stacks, room)),
        );
        let open = |trace: &Trace| match TraceSamplers::open(trace, &setup.scope, &config, cpus) {
            // Waits can do without the closes of descriptors.
            Err(_) if !trace.counts_calls() => Ok(Default::default()),
            outcome => outcome,
        };
        let (traced, of_calls) = setup
            .trace
            .as_ref()
            .map(open)
            .transpose()?
            .unwrap_or_default();
        readers.extend(of_calls);
        Ok(Self {
            sampler: sampler.into(),
            traced,
            late: late.into(),
            waits,
            cgroup_failure: Mutex::default(),
            notices,
            is_sampling: matches!(
                setup.scope,
                Scope::Child {
                    from_exec: true,
                    ..
                }
            )
            .into(),
            scope: setup.scope.clone(),
            forbidden,
            stacks,
            features,
            rings: readers.into(),
            first_cpus,
            // The events of tasks outlast a CPU's time offline, so only a further CPU lacks them.
            may_change_unseen: setup.scope.is_per_cpu()
                || host::possible_cpus().is_none_or(|possible| possible != cpus),
            written_at_turn: Mutex::default(),
        })
    }

    pub fn sampler(&self) -> MutexGuard<'_, Sampler<Role>> {
        lock(&self.sampler)
    }

    /// The CPUs, in their order, whose rings have got nothing since the last call.
    fn cpus_without_new_records(&self) -> Vec<u32> {
        let written = Vec::from_iter(self.first_cpus.iter().map(RingHandle::written));
        let earlier = std::mem::replace(&mut *lock(&self.written_at_turn), written.clone());
        let rings = self.first_cpus.iter().zip(written.into_iter().zip(earlier));
        let quiet = rings.filter(|(_, (now, then))| now.is_some() && now == then);
        quiet.map(|(ring, _)| ring.cpu()).collect()
    }

    /// The events of a CPU stay off for good once it has been offline.
    fn close_whole_cpus_that_are_offline(&self) {
        let mut sampler = self.sampler();
        if sampler.sources().any(|source| source.sees_strangers)
            && let Ok(online) = host::online_cpus()
            && sampler.close_whole_cpus(&online)
        {
            // Such a CPU gets no samples until a turn has reached it.
            lock(&self.written_at_turn).clear();
        }
    }

    /// Collects what `act` gives for each sampler.
    fn each<T, All: FromIterator<T>>(&self, act: impl Fn(&mut Sampler<Role>) -> T) -> All {
        let all = [&self.sampler]
            .into_iter()
            .chain(self.waits.all())
            .chain(self.traced.all());
        all.map(|sampler| act(&mut lock(sampler))).collect()
    }
}

fn main_rings(
    setup: &Setup,
    unwind: Option<Unwind>,
    cpus: &[u32],
    notices: &mut Vec<Notice>,
) -> Result<MainRings> {
    let stacks = match unwind {
        None => match kernel_rings::for_interpreter(setup, cpus) {
            Some(rings) => return Ok(rings),
            None => Stacks::None,
        },
        Some(Unwind::FramePointers) => Stacks::Chain,
        Some(unwind) => match kernel_rings::for_unwinding(setup, cpus, unwind) {
            Ok(rings) => return Ok(rings),
            Err(reason) if unwind == Unwind::Dwarf => return Err(Error::CannotUnwind(reason)),
            Err(reason) => {
                let evidence = format!(
                    "Call graphs follow frame pointers, because {reason}.\n\
                     Code built without them shows no callers"
                );
                notices.push(Notice::advice(evidence).with_cure("see --unwind."));
                Stacks::Chain
            }
        },
    };
    Ok(kernel_rings::without_copies(setup, cpus, stacks)?)
}

fn forbidden_notice(pids: &[u32]) -> Option<Notice> {
    let (first, more) = (pids.first()?, pids.len() - 1);
    let more = if more > 0 {
        format!(" and {more} more")
    } else {
        String::new()
    };
    Some(Notice::advice(format!(
        "Not profiling the child process {first}{more}, which only root may attach to."
    )))
}

impl RingSource for KernelSource {
    fn stacks(&self) -> Stacks {
        self.stacks
    }

    fn features(&self) -> Features {
        self.features
    }

    fn chain_limit(&self) -> usize {
        // Before Linux 4.7 there is no setting, and a chain's two context markers count as frames.
        const FIXED_LIMIT: usize = 127 - 2;
        let setting = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_stack");
        let setting = setting.ok().and_then(|text| text.trim().parse().ok());
        setting.unwrap_or(FIXED_LIMIT)
    }

    fn sources(&self) -> Vec<SampleSource<Role>> {
        self.each::<_, Vec<_>>(|s| Vec::from_iter(s.sources()))
            .concat()
    }

    fn may_overlap(&self) -> bool {
        self.traced.probes_members() || self.each::<_, Vec<_>>(|s| s.may_overlap()).contains(&true)
    }

    fn cpus(&self) -> usize {
        self.first_cpus.len()
    }

    fn take_rings(&mut self) -> Vec<Box<dyn RingReader>> {
        std::mem::take(&mut lock(&self.rings))
    }

    /// The switches and the calls on a new CPU get their times, and no stacks of their own.
    fn follow_cpus(&self, known: &dyn Fn() -> Vec<u32>) -> Option<NewCpus> {
        self.close_whole_cpus_that_are_offline();
        // A group that is gone takes no events.
        if self.scope.cgroup().is_some_and(Cgroup::is_absent) {
            return None;
        }
        let mut late = lock(&self.late);
        let mut samplers = vec![self.sampler()];
        // The probes for a cgroup belong to its tasks, and must not be opened on a whole CPU.
        let of_calls = self.traced.of_calls.iter().map(lock);
        samplers.extend(of_calls.filter(|sampler| sampler.is_per_cpu() == self.scope.is_per_cpu()));
        late.follow(
            &mut Vec::from_iter(samplers.iter_mut().map(|s| &mut **s)),
            known,
        )
    }

    fn may_change_unseen(&self) -> bool {
        self.may_change_unseen
    }

    fn follow_cgroup(&self) -> bool {
        let Some(cgroup) = self.scope.cgroup() else {
            return false;
        };
        let outcomes: Vec<_> = self.each(|sampler| sampler.follow_cgroup(cgroup));
        let has_moved = outcomes.iter().any(|outcome| matches!(outcome, Ok(true)));
        *lock(&self.cgroup_failure) = outcomes.into_iter().find_map(|outcome| outcome.err());
        self.traced.follow_members(self.is_sampling()) || has_moved
    }

    fn warnings(&self) -> Vec<Notice> {
        let mut warnings = lock(&self.late).watch.warnings("sampled");
        warnings.extend(self.traced.warnings());
        warnings.extend(lock(&self.cgroup_failure).iter().map(|cause| {
            Notice::warning(format!(
                "the cgroup was made again, and the new one was not sampled: {cause}"
            ))
        }));
        warnings
    }

    fn resume(&self) -> Result<()> {
        self.is_sampling.store(true, Ordering::Relaxed);
        lock(&self.late).events.is_sampling = true;
        let samplers = [&self.sampler].into_iter().chain(&self.waits.every_switch);
        samplers
            .chain(self.traced.all())
            .try_for_each(|sampler| Ok(lock(sampler).resume()?))
    }

    fn pause(&self) -> Result<()> {
        self.is_sampling.store(false, Ordering::Relaxed);
        lock(&self.late).events.is_sampling = false;
        self.each(|s| Ok(s.pause()?))
    }

    fn is_sampling(&self) -> bool {
        self.is_sampling.load(Ordering::Relaxed)
    }

    fn take_turn(&self, period: u64, reach: Reach) -> Result<()> {
        let mut spared = self.cpus_without_new_records();
        spared.retain(|_| reach == Reach::BusyCpus);
        Ok(self.sampler().take_turn(period, &spared)?)
    }

    fn take_stack_turn(&self, period: u64) -> Result<()> {
        (self.traced.of_stacks.iter())
            .try_for_each(|sampler| Ok(lock(sampler).take_turn(period, &[])?))
    }

    fn open_whole_cpus(&self, processes: &[u32]) -> Result<()> {
        let online = host::online_cpus()?;
        let is_used = |cpu| processes.iter().any(|&pid| host::may_run_on(pid, cpu));
        let mut rings = self.first_cpus.clone();
        rings.retain(|ring| online.contains(&ring.cpu()) && is_used(ring.cpu()));
        Ok(self.sampler().open_whole_cpus(&rings)?)
    }

    fn close_whole_cpus(&self) {
        self.sampler().close_whole_cpus(&[]);
    }

    fn retire(&self, role: Role) -> Result<()> {
        self.each(|s| Ok(s.retire(role)?))
    }

    fn revive(&self, role: Role) -> Result<()> {
        self.each(|s| Ok(s.revive(role)?))
    }

    fn stop(&self) -> Result<()> {
        lock(&self.late).events.is_sampling = false;
        self.each(|s| Ok(s.stop()?))
    }

    fn read(&self, role: Role) -> Result<Reading> {
        match role.traces() {
            true => self.traced.all().map(|s| Ok(lock(s).read(role)?)).sum(),
            false => Ok(self.sampler().read(role)?),
        }
    }

    /// Children that were forked during an attach have inherited the events, and no record tells
    /// of their birth. So all descendants are read, but for those that are known not to be sampled.
    fn running(&self, known: &[u32]) -> Vec<RunningProcess> {
        let with_descendants = |roots: &[u32]| {
            let roots: HashSet<_> = known.iter().chain(roots).collect();
            let mut left_out = lock(&self.late).events.left_out.clone();
            left_out.retain(|process| !process.has_ended());
            let is_barred = |process: &host::Process| {
                self.forbidden.contains(&process.pid)
                    || left_out.iter().any(|out| out.pid == process.pid)
            };
            let family = host::ProcessList::now()
                .without(is_barred)
                .descendants(|process| roots.contains(&process.pid));
            family.iter().map(|process| process.pid).collect()
        };
        let pids = match &self.scope {
            Scope::Child { pid, .. } => with_descendants(&[*pid]),
            Scope::Processes(pids) | Scope::ProcessTrees(pids) => with_descendants(pids),
            Scope::System | Scope::Cgroup(_) => host::all_processes(),
        };
        pids.into_iter().filter_map(RunningProcess::read).collect()
    }

    fn attached(&self) -> Option<Vec<u32>> {
        let mut pids = self.scope.attached();
        pids.retain(|pid| !self.forbidden.contains(pid));
        (!self.scope.is_per_cpu()).then_some(pids)
    }

    fn has_gone(&self, pid: u32) -> bool {
        !host::Process::exists(pid)
    }

    fn thread(&self, pid: u32, tid: u32) -> Option<Thread> {
        Thread::find(pid, tid)
    }

    fn is_live(&self) -> bool {
        true
    }

    fn cgroup_reader(&self) -> Option<Box<dyn CgroupReader>> {
        // Switch records come from all tasks, even where samples do not.
        let only = match &self.scope {
            Scope::Cgroup(only)
                if self.features.switches
                    || self.traced.probes_members()
                    || !only.is_filtered_by_kernel() =>
            {
                Some(only)
            }
            _ => None,
        };
        Some(Box::new(LiveCgroups::new(only.cloned())?))
    }
}
