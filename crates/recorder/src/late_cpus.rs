//! Opens a recording's events on the CPUs that come online after its start.

use std::collections::{HashMap, HashSet};

use decode::{Role, StackRoom};
use host::Process;
use perf::{CpuWatch, Error, Features, Ring, RingHandle, Rings, Sampler, Target};

use crate::kernel_rings::{Contents, KernelRing, MainRings, SharedAllowance, stack_room};
use crate::setup::Setup;
use crate::{NewCpus, Scope, clock};

pub(crate) struct LateCpus {
    pub watch: CpuWatch,
    pub events: LateEvents,
}

/// What a further CPU gets.
pub(crate) struct LateEvents {
    /// Nothing is opened during a pause. What is missed then is read from `/proc` afterwards.
    pub is_sampling: bool,
    is_per_cpu: bool,
    /// The command, or the processes that were named.
    first: Vec<Process>,
    /// The descendants that attached processes had before, if they are not sampled.
    pub left_out: Vec<Process>,
    stack_room: Option<StackRoom>,
    allowance: Option<SharedAllowance>,
    features: Features,
    ring_size: usize,
    /// A CPU that comes back writes to its old ring.
    rings: HashMap<u32, RingHandle>,
}

impl LateCpus {
    /// Must be called before the first events are opened on the `main` rings.
    pub fn new(setup: &Setup, main: &MainRings) -> Result<Self, Error> {
        let &MainRings {
            stacks,
            features,
            ref rings,
            ref allowance,
        } = main;
        let cpus = Vec::from_iter(rings.rings.iter().map(|ring| ring.cpu));
        let pids = match &setup.scope {
            Scope::Child { pid, .. } => &[*pid][..],
            Scope::Processes(pids) | Scope::ProcessTrees(pids) => pids,
            Scope::System | Scope::Cgroup(_) => &[],
        };
        let mut left_out = Vec::new();
        if let Scope::Processes(_) = setup.scope {
            left_out = host::ProcessList::now().descendants(|process| pids.contains(&process.pid));
            left_out.retain(|process| !pids.contains(&process.pid));
        }
        Ok(Self {
            watch: match setup.scope.is_per_cpu() {
                true => CpuWatch::for_cpus(&cpus)?,
                false => CpuWatch::for_tasks(&cpus),
            },
            events: LateEvents {
                is_sampling: matches!(
                    setup.scope,
                    Scope::Child {
                        from_exec: true,
                        ..
                    }
                ),
                is_per_cpu: setup.scope.is_per_cpu(),
                first: pids.iter().copied().filter_map(Process::find).collect(),
                left_out,
                stack_room: stack_room(stacks, features),
                allowance: allowance.clone(),
                features,
                ring_size: rings.size,
                rings: rings.rings.iter().map(|r| (r.cpu, r.handle())).collect(),
            },
        })
    }

    /// Extends the `samplers`, of which the first is the main one, to the CPUs that lack events, if
    /// there are any. `known` gives the processes that have been seen so far.
    pub fn follow(
        &mut self,
        samplers: &mut [&mut Sampler<Role>],
        known: &dyn Fn() -> Vec<u32>,
    ) -> Option<NewCpus> {
        if !self.events.is_sampling {
            self.watch.rest();
            return None;
        }
        let mut opened = Vec::new();
        self.watch.follow(|cpu| {
            let mut late = Vec::from_iter(samplers.iter().map(|sampler| sampler.for_late_cpu()));
            let ring = self.events.open(cpu, &mut late, known)?;
            opened.push((cpu, late, ring));
            Ok(())
        });
        if opened.is_empty() {
            return None;
        }
        // Sampling starts last, since until now these CPUs have run processes unseen.
        let (since, mut rings) = (clock::monotonic(), Vec::new());
        for (cpu, late, ring) in opened {
            for (sampler, mut late) in samplers.iter_mut().zip(late) {
                // The same request has just started their tracking.
                let _ = late.resume();
                sampler.take_over_cpu(cpu, late);
            }
            rings.extend(ring.map(|ring| {
                KernelRing::with_allowance(
                    ring,
                    Contents::Late,
                    self.events.stack_room,
                    self.events.allowance.clone(),
                )
            }));
        }
        Some(NewCpus { rings, since })
    }
}

impl LateEvents {
    /// Opens the events of `cpu` in each of `late`. Returns the CPU's ring if it is new.
    fn open(
        &mut self,
        cpu: u32,
        late: &mut [Sampler<Role>],
        known: &dyn Fn() -> Vec<u32>,
    ) -> Result<Option<Ring>, Error> {
        let (ring, handle) = match self.rings.get(&cpu) {
            Some(handle) => (None, handle.clone()),
            None => {
                let ring = self.new_ring(cpu, &late[0])?;
                let handle = ring.handle();
                (Some(ring), handle)
            }
        };
        // The id of a process that has ended may be a stranger's by now.
        for processes in [&mut self.first, &mut self.left_out] {
            processes.retain(|process| !process.has_ended());
        }
        let rings = [handle.clone()];
        for late in late {
            if self.is_per_cpu {
                late.add(Target::System, &rings)?;
            } else {
                late.add_processes(&[], || self.family(known), &rings)?;
            }
        }
        self.rings.insert(cpu, handle);
        Ok(ring)
    }

    fn new_ring(&self, cpu: u32, late: &Sampler<Role>) -> Result<Ring, Error> {
        // The PMUs of a hybrid CPU list only the cores that are online.
        if !late.can_sample(cpu) {
            let cause = std::io::Error::other("its kind of core was not known at the start");
            return Err(host::Error::System("choose the events of a CPU", cause).into());
        }
        Ok(Rings::map(&[cpu], self.ring_size, self.features)?
            .rings
            .remove(0))
    }

    /// The processes that have the recording's events: the first ones, and what they started.
    fn family(&self, known: &dyn Fn() -> Vec<u32>) -> Vec<u32> {
        let is_in = |set: &[Process], process: &Process| set.iter().any(|p| p.pid == process.pid);
        // Only the records tie an orphan to the recording.
        let below = host::ProcessList::now().descendants(|process| is_in(&self.first, process));
        let mut orphans = HashSet::<u32>::from_iter(known());
        below
            .iter()
            .for_each(|process| _ = orphans.remove(&process.pid));
        let family = host::ProcessList::now()
            .without(|process| is_in(&self.left_out, process) || process.pid == std::process::id())
            .descendants(|process| is_in(&self.first, process) || orphans.contains(&process.pid));
        family.iter().map(|process| process.pid).collect()
    }
}
