//! What a recording can ask for beside its samples' addresses and stacks.

use perf_event_open_sys::bindings::{self as sys, perf_event_attr};

use crate::Features;
use crate::descriptor::Descriptor;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extras {
    /// Each sample ends with the id of its cgroup, and a new cgroup is announced (Linux 5.7).
    pub cgroups: bool,
    /// A record is written whenever a task leaves or gets a CPU (Linux 4.3, and RHEL 7.3).
    pub switches: bool,
}

impl Extras {
    /// Those that this kernel has.
    pub fn offered(features: Features) -> Self {
        let opens = |cgroups, switches| {
            let mut attr = features.silent();
            Self { cgroups, switches }.ask(&mut attr, true);
            Descriptor::open(attr, Some(0), None).is_ok()
        };
        Self {
            cgroups: opens(true, false),
            // Without a clock that we can read too, a wait that is still going on has no length.
            switches: features >= Features::MonotonicClock && opens(false, true),
        }
    }

    /// Asks for them in an event that samples, `tracks` tasks, or does both.
    pub(crate) fn ask(self, attr: &mut perf_event_attr, tracks: bool) {
        if self.cgroups {
            attr.sample_type |= u64::from(sys::PERF_SAMPLE_CGROUP);
        }
        attr.set_cgroup((self.cgroups && tracks).into());
        attr.set_context_switch((self.switches && tracks).into());
    }
}
