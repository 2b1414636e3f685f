//! The running kernel as a source of records, set up as well as its age and our limits allow.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use decode::CgroupReader;
use host::{Cgroup, CgroupIds, Process, Thread};
use perf::{Extras, Features, Reading, Ring, Rings, SampleSource, Sampler, Stacks, Stream, Target};
use profile::Notice;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::cgroups::LiveCgroups;
use crate::kernel_rings::{KernelRing, RING, for_unwinding};
use crate::late_cpus::LateCpus;
use crate::setup::Setup;
use crate::wall_clock::{self, SwitchSampler};
use crate::{Error, NewCpus, Result, RingReader, RingSource, RunningProcess, Scope, Unwind};

pub(crate) struct KernelSource {
    sampler: Mutex<Sampler>,
    /// It is locked before `sampler`.
    late: Mutex<LateCpus>,
    switches: Option<SwitchSampler>,
    /// Why the cgroup, which was made again, is not sampled.
    cgroup_failure: Mutex<Option<perf::Error>>,
    /// What the user should know about how the plan is carried out.
    pub notices: Vec<Notice>,
    scope: Scope,
    is_wall_clock: bool,
    stacks: Stacks,
    features: Features,
    /// In a mutex only because a ring cannot be shared between threads.
    rings: Mutex<Vec<Ring>>,
}

impl KernelSource {
    pub fn open(setup: &Setup, unwind: Option<Unwind>, cpus: &[u32]) -> Result<Self> {
        let streams = setup.streams();
        let mut notices = Vec::new();
        let copying = |forced| for_unwinding(setup, cpus, forced);
        let unwinding = match unwind {
            None | Some(Unwind::FramePointers) => None,
            Some(Unwind::Dwarf) => Some(copying(true).map_err(Error::CannotUnwind)?),
            Some(Unwind::Auto) => (copying(false).inspect_err(|reason| {
                let evidence = format!(
                    "Call graphs follow frame pointers, because {reason}.\n\
                     Code built without them shows no callers"
                );
                notices.push(Notice::advice(evidence).with_cure("see --unwind."));
            }))
            .ok(),
        };
        let (stacks, features, mut rings) = match unwinding {
            Some(unwinding) => unwinding,
            None => {
                let stacks = unwind.map_or(Stacks::None, |_| Stacks::Chain);
                let features = Features::negotiate(&streams, stacks)?;
                (stacks, features, Rings::map(cpus, RING, features)?)
            }
        };
        let mut extras = Extras::offered(features);
        if setup.is_wall_clock && !extras.switches {
            return Err(Error::NoSwitchRecords);
        }
        extras.switches = setup.is_wall_clock;
        extras.cgroups &= CgroupIds::find().is_some();
        let mut open = |streams: &[Stream], rings: &mut [Ring], only_samples: bool| {
            let mut sampler = match &setup.scope {
                Scope::Cgroup(cgroup) => Sampler::confined_to(cgroup)?,
                _ => Sampler::default(),
            };
            (sampler.extras, sampler.only_samples) = (extras, only_samples);
            rings
                .iter_mut()
                .for_each(|r| r.has_cgroups = extras.cgroups);
            let add = |sampler: &mut Sampler, target| {
                sampler.add(target, streams, stacks, features, rings)
            };
            match setup.scope {
                Scope::Child { pid, from_exec } => {
                    add(&mut sampler, Target::Child { pid, from_exec })?;
                }
                Scope::Processes(ref pids) | Scope::ProcessTrees(ref pids) => {
                    let forbidden = sampler.add_processes(pids, || setup.scope.attached(), add)?;
                    notices.extend(forbidden_notice(&forbidden).filter(|_| !only_samples));
                }
                Scope::System | Scope::Cgroup(_) => add(&mut sampler, Target::System)?,
            }
            Ok(sampler)
        };
        let late = LateCpus::new(setup, stacks, features, &rings)?;
        let sampler = open(&streams, &mut rings.rings, false)?;
        let mut switches = None;
        if setup.is_wall_clock {
            let open = |streams: &_, rings: &mut _| open(streams, rings, true);
            switches = SwitchSampler::open(cpus, rings.size, features, open)?;
            notices.extend(wall_clock::notices(switches.is_some()));
        }
        Ok(Self {
            sampler: sampler.into(),
            late: late.into(),
            switches,
            cgroup_failure: Mutex::default(),
            notices,
            scope: setup.scope.clone(),
            is_wall_clock: setup.is_wall_clock,
            stacks,
            features,
            rings: rings.rings.into(),
        })
    }

    pub fn sampler(&self) -> MutexGuard<'_, Sampler> {
        lock(&self.sampler)
    }

    /// Collects what `act` gives for each sampler.
    fn each<T, All: FromIterator<T>>(&self, act: impl Fn(&mut Sampler) -> T) -> All {
        let switches = self.switches.iter().map(|switches| &switches.sampler);
        let all = [&self.sampler].into_iter().chain(switches);
        all.map(|sampler| act(&mut lock(sampler))).collect()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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

    fn extras(&self) -> Extras {
        self.sampler().extras
    }

    fn chain_limit(&self) -> usize {
        // Before Linux 4.7 there is no setting, and a chain's two context markers count as frames.
        const FIXED_LIMIT: usize = 127 - 2;
        let setting = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_stack");
        let setting = setting.ok().and_then(|text| text.trim().parse().ok());
        setting.unwrap_or(FIXED_LIMIT)
    }

    fn sources(&self) -> Vec<SampleSource> {
        self.each::<_, Vec<_>>(|s| Vec::from_iter(s.sources()))
            .concat()
    }

    fn may_overlap(&self) -> bool {
        self.each::<_, Vec<_>>(|s| s.may_overlap).contains(&true)
    }

    fn cpus(&self) -> usize {
        lock(&self.rings).len()
    }

    fn take_rings(&mut self) -> Vec<Box<dyn RingReader>> {
        let rings = self.rings.get_mut().map(std::mem::take).unwrap_or_default();
        let of_switches = self.switches.iter_mut().flat_map(SwitchSampler::take_rings);
        let all = (rings.into_iter().map(|r| (r, true))).chain(of_switches.map(|r| (r, false)));
        all.map(|(ring, losses_matter)| KernelRing::boxed(ring, self.stacks, losses_matter))
            .collect()
    }

    /// The switches on a new CPU get their times, and no stacks of their own.
    fn follow_cpus(&self, known: &dyn Fn() -> Vec<u32>) -> Option<NewCpus> {
        // A group that is gone takes no events.
        if self.scope.cgroup().is_some_and(Cgroup::is_absent) {
            return None;
        }
        lock(&self.late).follow(&mut self.sampler(), known)
    }

    fn follow_cgroup(&self) -> bool {
        let Some(cgroup) = self.scope.cgroup() else {
            return false;
        };
        let outcomes: Vec<_> = self.each(|sampler| sampler.follow_cgroup(cgroup));
        let has_moved = outcomes.iter().any(|outcome| matches!(outcome, Ok(true)));
        *lock(&self.cgroup_failure) = outcomes.into_iter().find_map(|outcome| outcome.err());
        has_moved
    }

    fn warnings(&self) -> Vec<Notice> {
        let mut warnings = lock(&self.late).watch.warnings("sampled");
        warnings.extend(lock(&self.cgroup_failure).iter().map(|cause| {
            Notice::warning(format!(
                "the cgroup was made again, and the new one was not sampled: {cause}"
            ))
        }));
        warnings
    }

    fn set_sampling(&self, is_on: bool) -> Result<()> {
        let switch = if is_on {
            Sampler::resume
        } else {
            Sampler::pause
        };
        lock(&self.late).events.is_sampling = is_on;
        self.each(|s| Ok(switch(s)?))
    }

    fn retire(&self, event: usize) -> Result<()> {
        lock(&self.late)
            .events
            .streams
            .retain(|stream| stream.event != event);
        self.each(|s| Ok(s.retire(event)?))
    }

    fn revive(&self, event: usize) -> Result<()> {
        self.each(|s| Ok(s.revive(event)?))
    }

    fn stop(&self) -> Result<()> {
        lock(&self.late).events.is_sampling = false;
        self.each(|s| Ok(s.stop()?))
    }

    fn read(&self, event: usize) -> Result<Reading> {
        Ok(self.sampler().read(event)?)
    }

    /// Children that were forked during an attach have inherited the events, and no record tells
    /// of their birth. So all descendants are read.
    fn running(&self, known: &[u32]) -> Vec<RunningProcess> {
        let with_descendants = |roots: &[u32]| {
            let roots: HashSet<_> = known.iter().chain(roots).collect();
            let family = Process::descendants(|process| roots.contains(&process.pid));
            family.iter().map(|process| process.pid).collect()
        };
        let pids = match &self.scope {
            Scope::Child { pid, .. } => with_descendants(&[*pid]),
            Scope::Processes(pids) | Scope::ProcessTrees(pids) => with_descendants(pids),
            Scope::System | Scope::Cgroup(_) => host::all_processes(),
        };
        pids.into_iter().filter_map(RunningProcess::read).collect()
    }

    fn has_gone(&self, pid: u32) -> bool {
        Pid::from_raw(pid.cast_signed())
            .is_some_and(|pid| test_kill_process(pid) == Err(Errno::SRCH))
    }

    fn thread(&self, pid: u32, tid: u32) -> Option<Thread> {
        Thread::find(pid, tid)
    }

    fn cgroup_reader(&self) -> Option<Box<dyn CgroupReader>> {
        // Switch records come from all tasks, even where samples do not.
        let only = match &self.scope {
            Scope::Cgroup(only) if self.is_wall_clock || !only.is_filtered_by_kernel() => {
                Some(only)
            }
            _ => None,
        };
        Some(Box::new(LiveCgroups::new(only.cloned())?))
    }
}
