//! Opens the events that tell of waits, and says what is missing without them.

use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use decode::{Role, SampledKernel};
use events::Opener;
use perf::{Probe, Ring, Rings, Sampler, SamplerConfig, Stacks, Stream, Target};
use profile::Notice;

use super::streams::SENT_AHEAD;
use crate::Result;
use crate::opening::open_sampler;
use crate::setup::Setup;

/// Each sample takes the room of the largest copy of a stack, and switches come in bursts.
const RING: usize = 8 << 20;
const ALL_RINGS: usize = 128 << 20;

#[derive(Default)]
pub(crate) struct WaitSamplers {
    /// The sampler that takes every switch, and the stacks of wakers. It starts and stops with the timer.
    pub every_switch: Option<Mutex<Sampler<Role>>>,
    /// The samplers whose events are started one role at a time.
    on_whole_cpus: Vec<Mutex<Sampler<Role>>>,
}

impl WaitSamplers {
    /// `main` and `main_rings` are the timer's. The samples of switches get rings of their own, which
    /// are returned. A burst can then overflow only those, and costs some waits their stacks but
    /// never their times.
    pub fn open(
        setup: &Setup,
        main: &SamplerConfig<Role>,
        main_rings: &Rings,
        notices: &mut Vec<Notice>,
    ) -> Result<(Self, Vec<Ring>)> {
        let mut samplers = Self::default();
        let Some(streams) = &setup.waits else {
            return Ok((samplers, Vec::new()));
        };
        let config = |streams: &[Stream<Role>], stacks| SamplerConfig {
            streams: streams.to_vec(),
            stacks,
            tracks: false,
            has_clocks: false,
            ..main.clone()
        };
        let start = |stream: &Option<Stream<Role>>, filter: Option<&CStr>| {
            let config = config(&[stream.clone()?], Stacks::None);
            let sampler = Sampler::new(config, None).ok()?;
            let mut sampler =
                on_whole_cpus(sampler.with_filter(filter.map(Arc::from)), main_rings)?;
            sampler.resume().ok().map(|()| sampler)
        };
        let wake_ups = start(&streams.wakings, None);
        // An old kernel's filters cannot test a bit.
        let mut filters = [Some(SENT_AHEAD), None]
            .into_iter()
            .filter(|_| wake_ups.is_some());
        let arrivals = filters.find_map(|filter| start(&streams.arrivals, filter));
        let samples_switches = may_sample(&streams.every_switch);
        notices.extend((!samples_switches).then(no_switch_samples));
        if wake_ups.is_none() && !totals_suffice(samples_switches) {
            notices.push(no_ready_time());
        }
        let mut inherited = vec![streams.every_switch.clone()];
        inherited.extend(wake_ups.as_ref().and(streams.waking_stacks.clone()));
        (samplers.on_whole_cpus).extend(wake_ups.into_iter().chain(arrivals).map(Mutex::new));
        if !samples_switches {
            return Ok((samplers, Vec::new()));
        }
        let cpus = Vec::from_iter(main_rings.rings.iter().map(|ring| ring.cpu));
        let size = RING.min(ALL_RINGS / cpus.len().next_power_of_two());
        let rings = Rings::map(&cpus, size.min(2 * main_rings.size), main.features)?;
        let every = config(&inherited, main.stacks);
        samplers.every_switch = Some(open_sampler(every, &setup.scope, &rings)?.0.into());
        let some = config(&streams.some_switches, main.stacks);
        let some = Sampler::new(some, setup.scope.cgroup()).ok();
        let some = some.and_then(|sampler| on_whole_cpus(sampler, &rings));
        samplers.on_whole_cpus.extend(some.map(Mutex::new));
        Ok((samplers, rings.rings))
    }

    pub fn all(&self) -> impl Iterator<Item = &Mutex<Sampler<Role>>> {
        self.every_switch.iter().chain(&self.on_whole_cpus)
    }
}

/// `None` without the right to sample whole CPUs.
fn on_whole_cpus(mut sampler: Sampler<Role>, rings: &Rings) -> Option<Sampler<Role>> {
    sampler.add(Target::System, &rings.handles()).ok()?;
    Some(sampler)
}

/// A switch happens in the kernel, which not every user may sample.
fn may_sample(stream: &Stream<Role>) -> bool {
    let opened = Probe.try_open(&stream.encoding, Some(stream.period));
    !opened.is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
}

/// Whether the kernel's totals can divide waits into blocked and ready. Where preemptions are not
/// marked, they would give a part of each to `blocked`, under the stack of a busy function if one
/// `samples_switches`.
pub(super) fn totals_suffice(samples_switches: bool) -> bool {
    let kernel = SampledKernel {
        release: rustix::system::uname().release().to_string_lossy().into(),
        ..SampledKernel::default()
    };
    let this = host::Thread::find(std::process::id(), std::process::id());
    this.is_some_and(|thread| thread.ready_total().is_some())
        && (kernel.marks_preemptions() || !samples_switches)
}

fn no_switch_samples() -> Notice {
    let evidence = "Switches cannot be sampled without the right to profile the kernel. Short waits \
         may show as\n[wait, no stack], and time in the kernel as [running, no stack]. In short \
         threads, `blocked` includes\nthe wait for a CPU after a wake-up.\n";
    Notice::advice(evidence)
        .with_cure("Run as root, or for the stacks set kernel.perf_event_paranoid to 0.")
}

fn no_ready_time() -> Notice {
    Notice::advice("Waits cannot be divided here, so `blocked` includes the waits for a CPU.")
        .with_cure("Run as root, outside any container, to have the kernel report wake-ups.")
}
