//! The running kernel as a source of records, set up as well as its age and our limits allow.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};

use perf::{
    CgroupIds, Extras, Features, Process, Reading, Ring, Rings, SampleSource, Sampler, Stacks,
    Stream, Target, Thread,
};
use record::CgroupReader;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::cgroups::LiveCgroups;
use crate::setup::Setup;
use crate::wall_clock::{self, SwitchSampler};
use crate::{Error, Result, RingReader, RingSource, RunningProcess, Scope, Unwind};

/// What an ordinary user may lock for each CPU under the default `kernel.perf_event_mlock_kb`.
const RING: usize = 512 << 10;
const RING_FOR_UNWINDING: usize = 4 << 20;
const ALL_RINGS_FOR_UNWINDING: usize = 256 << 20;
/// The seconds of samples that a ring must hold, since draining can be late.
const RING_SECONDS: f64 = 0.05;
const HIGHEST_UNWINDING_HZ: f64 = 2200.0;
/// How much of the user's stack to copy: the most that the ring has room for.
const STACK_COPIES: [u32; 3] = [32 << 10, 16 << 10, 8 << 10];
/// The bytes of a sample's registers and kernel chain.
const SAMPLE_OVERHEAD: u32 = 512;

pub(crate) struct KernelSource {
    pub sampler: Sampler,
    switches: Option<SwitchSampler>,
    /// What the user should know about how the plan is carried out.
    pub notices: Vec<String>,
    scope: Scope,
    is_wall_clock: bool,
    stacks: Stacks,
    features: Features,
    /// In a mutex only because a ring cannot be shared between threads.
    rings: std::sync::Mutex<Vec<Ring>>,
}

impl KernelSource {
    pub fn open(setup: &Setup, unwind: Option<Unwind>) -> Result<Self> {
        perf::raise_descriptor_limit();
        let (streams, cpus) = (setup.streams(), perf::online_cpus()?);
        let mut notices = Vec::new();
        let copying = |forced| for_unwinding(&streams, &cpus, setup.nominal_hz(), forced);
        let unwinding = match unwind {
            None | Some(Unwind::FramePointers) => None,
            Some(Unwind::Dwarf) => Some(copying(true).map_err(Error::CannotUnwind)?),
            Some(Unwind::Auto) => (copying(false).inspect_err(|reason| {
                notices.push(format!(
                    "Call graphs follow frame pointers, because {reason}.\n\
                     Code built without them shows no callers; see --unwind."
                ));
            }))
            .ok(),
        };
        let (stacks, features, mut rings) = match unwinding {
            Some(unwinding) => unwinding,
            None => {
                let stacks = unwind.map_or(Stacks::None, |_| Stacks::Chain);
                let features = Features::negotiate(&streams, stacks)?;
                (stacks, features, Rings::map(&cpus, RING, features)?)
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
                    let descendants = matches!(setup.scope, Scope::ProcessTrees(_));
                    let forbidden = sampler.add_processes(pids, descendants, add)?;
                    notices.extend(forbidden_notice(&forbidden).filter(|_| !only_samples));
                }
                Scope::System | Scope::Cgroup(_) => add(&mut sampler, Target::System)?,
            }
            Ok(sampler)
        };
        let sampler = open(&streams, &mut rings.rings, false)?;
        let mut switches = None;
        if setup.is_wall_clock {
            let open = |streams: &_, rings: &mut _| open(streams, rings, true);
            switches = SwitchSampler::open(&cpus, rings.size, features, open)?;
            notices.extend(wall_clock::notices(switches.is_some()));
        }
        Ok(Self {
            sampler,
            switches,
            notices,
            scope: setup.scope.clone(),
            is_wall_clock: setup.is_wall_clock,
            stacks,
            features,
            rings: rings.rings.into(),
        })
    }

    fn samplers(&self) -> impl Iterator<Item = &Sampler> {
        let switches = self.switches.iter().map(|switches| &switches.sampler);
        [&self.sampler].into_iter().chain(switches)
    }
}

fn forbidden_notice(pids: &[u32]) -> Option<String> {
    let (first, more) = (pids.first()?, pids.len() - 1);
    let more = if more > 0 {
        format!(" and {more} more")
    } else {
        String::new()
    };
    Some(format!(
        "Not profiling the child process {first}{more}, which only root may attach to."
    ))
}

/// The set-up for copying stacks, or the reason that there is none. `forced` accepts a rate at
/// which samples may be lost.
fn for_unwinding(
    streams: &[Stream],
    cpus: &[u32],
    hz: Option<f64>,
    forced: bool,
) -> Result<(Stacks, Features, Rings), &'static str> {
    let mask = record::register_mask().ok_or("stacks cannot be unwound on this architecture")?;
    let hz = match hz {
        Some(hz) if forced || hz <= HIGHEST_UNWINDING_HZ => hz,
        None if forced => HIGHEST_UNWINDING_HZ,
        Some(_) => return Err("unwinding takes a rate of at most 2,000 samples a second"),
        None => return Err("the rate of these events may be too high for unwinding"),
    };
    let [.., smallest] = STACK_COPIES;
    let features = Features::negotiate(
        streams,
        Stacks::Copy {
            mask,
            bytes: smallest,
        },
    )
    .map_err(|_| "the kernel cannot copy user stacks with these events")?;
    let wanted =
        (ALL_RINGS_FOR_UNWINDING / cpus.len().next_power_of_two()).clamp(RING, RING_FOR_UNWINDING);
    let too_small = "the locked-memory limit (ulimit -l) leaves no room for unwinding";
    let rings = Rings::map(cpus, wanted, features).map_err(|_| too_small)?;
    let fits =
        |&bytes: &u32| f64::from(bytes + SAMPLE_OVERHEAD) * hz * RING_SECONDS <= rings.size as f64;
    let holds_a_few = rings.size >= 4 * smallest as usize;
    let bytes = STACK_COPIES
        .into_iter()
        .find(fits)
        .or(forced.then_some(smallest));
    Ok((
        Stacks::Copy {
            mask,
            bytes: bytes.filter(|_| holds_a_few).ok_or(too_small)?,
        },
        features,
        rings,
    ))
}

impl RingSource for KernelSource {
    fn stacks(&self) -> Stacks {
        self.stacks
    }

    fn features(&self) -> Features {
        self.features
    }

    fn extras(&self) -> Extras {
        self.sampler.extras
    }

    fn chain_limit(&self) -> usize {
        // Before Linux 4.7 there is no setting, and a chain's two context markers count as frames.
        const FIXED_LIMIT: usize = 127 - 2;
        let setting = std::fs::read_to_string("/proc/sys/kernel/perf_event_max_stack");
        let setting = setting.ok().and_then(|text| text.trim().parse().ok());
        setting.unwrap_or(FIXED_LIMIT)
    }

    fn sources(&self) -> Vec<SampleSource> {
        self.samplers().flat_map(Sampler::sources).collect()
    }

    fn may_overlap(&self) -> bool {
        self.samplers().any(|sampler| sampler.may_overlap)
    }

    fn take_rings(&mut self) -> Vec<Box<dyn RingReader>> {
        let rings = self.rings.get_mut().map(std::mem::take).unwrap_or_default();
        let of_switches = self.switches.iter_mut().flat_map(SwitchSampler::take_rings);
        let all = (rings.into_iter().map(|r| (r, true))).chain(of_switches.map(|r| (r, false)));
        let reader = |(ring, losses_matter)| KernelRing {
            ring,
            stacks: self.stacks,
            losses_matter,
        };
        all.map(|ring| Box::new(reader(ring)) as _).collect()
    }

    fn set_sampling(&self, is_on: bool) -> Result<()> {
        let switch = if is_on {
            Sampler::resume
        } else {
            Sampler::pause
        };
        Ok(self.samplers().try_for_each(switch)?)
    }

    fn retire(&self, event: usize) -> Result<()> {
        Ok(self.samplers().try_for_each(|s| s.retire(event))?)
    }

    fn revive(&self, event: usize) -> Result<()> {
        Ok(self.samplers().try_for_each(|s| s.revive(event))?)
    }

    fn stop(&self) -> Result<()> {
        Ok(self.samplers().try_for_each(Sampler::stop)?)
    }

    fn read(&self, event: usize) -> Result<Reading> {
        Ok(self.sampler.read(event)?)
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
            Scope::System | Scope::Cgroup(_) => perf::all_processes(),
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

struct KernelRing {
    ring: Ring,
    stacks: Stacks,
    losses_matter: bool,
}

impl RingReader for KernelRing {
    fn cpu(&self) -> u32 {
        self.ring.cpu
    }

    fn size(&self) -> usize {
        self.ring.size()
    }

    fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        Some(self.ring.as_fd())
    }

    fn has_been_full(&self) -> bool {
        self.losses_matter && self.ring.has_been_full()
    }

    fn drain(&mut self, out: &mut Vec<u8>) {
        self.ring.drain(self.stacks, out);
    }
}
