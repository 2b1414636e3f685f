//! Opens the events that tell of traced calls.
//!
//! Entries and returns have rings of their own, and so have the stacks. A burst of stacks can then
//! cost some calls their stacks, but no call its count or its time.

use std::sync::Mutex;

use decode::{Role, SystemCalls};
use perf::{Rings, Sampler, SamplerConfig, Stacks, Stream, Turn};
use profile::Notice;

use super::plan::{Trace, call_stream, kernel_filter, stack_streams, stacks_of_calls};
use super::probed_tasks::{ProbeSamplers, ProbedTasks};
use super::stack_rate::EVERY_CALL;
use crate::kernel_rings::{Contents, KernelRing, stack_room};
use crate::opening::add_scope;
use crate::{Error, Result, RingReader, Scope};

/// A ring holds 150,000 system calls, or 2,000 stacks.
const RING: usize = 32 << 20;
/// For the calls that close descriptors, if no others are wanted.
const RING_OF_CLOSES: usize = 512 << 10;
const ALL_RINGS_OF_A_KIND: usize = 256 << 20;

#[derive(Default)]
pub(crate) struct TraceSamplers {
    pub of_calls: Vec<Mutex<Sampler<Role>>>,
    pub of_stacks: Vec<Mutex<Sampler<Role>>>,
    /// With this, the last sampler of each kind is that of the probes.
    probed: Option<ProbedTasks>,
}

/// Tracepoints that are opened alike.
struct Group<'a> {
    scope: &'a Scope,
    /// The tracepoints at which stacks are taken, and the others.
    entries: &'a [u64],
    returns: &'a [u64],
    filter_of_calls: Option<String>,
    filter_of_stacks: Option<String>,
}

impl TraceSamplers {
    /// `main` is what the sampled events are opened with. Also returns the new rings.
    pub fn open(
        trace: &Trace,
        scope: &Scope,
        main: &SamplerConfig<Role>,
        cpus: &[u32],
    ) -> Result<(Self, Vec<Box<dyn RingReader>>)> {
        if !main.features.monotonic_clock {
            return Err(Error::NoClockForTracing);
        }
        let size = RING.min(ALL_RINGS_OF_A_KIND / cpus.len().next_power_of_two());
        let shapes = match trace.counts_calls() {
            true => [(cpus, size); 2],
            false => [(cpus, RING_OF_CLOSES), (&[][..], 0)],
        };
        let [of_calls, of_stacks] =
            shapes.map(|(cpus, size)| Rings::map(cpus, size, main.features));
        let (mut samplers, rings) = (Self::default(), [of_calls?, of_stacks?]);
        if let Some(calls) = &trace.system_calls {
            let points = [calls.entry.id, calls.exit.id];
            let (entries, returns) = points.split_at(calls.traces_any().into());
            let group = Group {
                scope,
                entries,
                returns,
                filter_of_calls: calls.filter_of_calls(),
                filter_of_stacks: calls.filter_of_stacks(),
            };
            samplers.add(group, main, &rings)?;
            if let Some(request) = calls.ring_request.filter(|_| calls.names_files) {
                let group = Group {
                    scope,
                    entries: &[],
                    returns: &[request],
                    filter_of_calls: Some(SystemCalls::FILTER_OF_RING_REQUESTS.into()),
                    filter_of_stacks: None,
                };
                samplers.add(group, main, &rings)?;
            }
        }
        if !trace.probes.entries.is_empty() {
            // The event of a cgroup would plant its probes in every process that maps their file.
            // So its members are added one by one.
            let members = (scope.cgroup()).map(|_| Scope::Processes(Vec::new()));
            let group = Group {
                scope: members.as_ref().unwrap_or(scope),
                entries: &trace.probes.entries,
                returns: &trace.probes.returns,
                filter_of_calls: None,
                filter_of_stacks: None,
            };
            samplers.add(group, main, &rings)?;
            let probed =
                ProbedTasks::start(&trace.probes, scope, samplers.last(), &rings, main.features)?;
            samplers.probed = Some(probed);
        }
        let room = stack_room(stacks_of_calls(main.stacks), main.features);
        let kinds = [(Contents::Calls, None), (Contents::Stacks, room)];
        let readers = rings
            .into_iter()
            .zip(kinds)
            .flat_map(|(rings, (contents, room))| {
                (rings.rings.into_iter()).map(move |ring| KernelRing::reader(ring, contents, room))
            });
        Ok((samplers, readers.collect()))
    }

    fn add(
        &mut self,
        group: Group<'_>,
        main: &SamplerConfig<Role>,
        [rings_of_calls, rings_of_stacks]: &[Rings; 2],
    ) -> Result<()> {
        let open = |streams: Vec<Stream<Role>>, stacks, filter: Option<String>, rings| {
            let config = SamplerConfig {
                streams,
                stacks,
                features: main.features,
                tracks: false,
                has_clocks: false,
                turn: Some(Turn {
                    role: Role::CallStacks,
                    period: EVERY_CALL,
                }),
            };
            let filter = filter.map(kernel_filter);
            let mut sampler = Sampler::new(config, group.scope.cgroup())?.with_filter(filter);
            add_scope(&mut sampler, group.scope, rings).map(|_| Mutex::new(sampler))
        };
        let all = group.entries.iter().chain(group.returns);
        let streams = all.copied().map(call_stream).collect();
        (self.of_calls).push(open(
            streams,
            Stacks::None,
            group.filter_of_calls,
            rings_of_calls,
        )?);
        if group.entries.is_empty() {
            return Ok(());
        }
        // The kernel serves the newest event first, so the copy is made before a call's time begins.
        let streams = group
            .entries
            .iter()
            .copied()
            .flat_map(stack_streams)
            .collect();
        let stacks = stacks_of_calls(main.stacks);
        (self.of_stacks).push(open(
            streams,
            stacks,
            group.filter_of_stacks,
            rings_of_stacks,
        )?);
        Ok(())
    }

    fn last(&self) -> ProbeSamplers<'_> {
        [&self.of_calls, &self.of_stacks].map(|samplers| &samplers[samplers.len() - 1])
    }

    /// Opens the probes in a cgroup's new members, and returns whether there are new sources.
    pub fn follow_members(&self, is_sampling: bool) -> bool {
        (self.probed.as_ref()).is_some_and(|probed| probed.follow(self.last(), is_sampling))
    }

    /// Whether probes were opened for the members of a cgroup. Such a process may have inherited
    /// them as well, and keeps them when it leaves the group.
    pub fn probes_members(&self) -> bool {
        self.probed.as_ref().is_some_and(ProbedTasks::has_members)
    }

    pub fn warnings(&self) -> Vec<Notice> {
        self.probed.iter().flat_map(ProbedTasks::warnings).collect()
    }

    pub fn all(&self) -> impl Iterator<Item = &Mutex<Sampler<Role>>> {
        self.of_calls.iter().chain(&self.of_stacks)
    }
}
