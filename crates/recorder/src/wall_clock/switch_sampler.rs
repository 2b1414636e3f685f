//! The events that sample switches.
//!
//! They have rings of their own. A sudden burst of switches can then overflow only those, which
//! costs some waits their stacks, and never the records that give the times.

use std::sync::Mutex;

use decode::{EVERY_SWITCH, SOME_SWITCHES};
use events::Encoding;
use perf::{Error, Features, Ring, Rings, Sampler, Stream};
use perf_event_open_sys::bindings as sys;

use super::switch_rate::ONE_IN;

pub(crate) struct SwitchSampler {
    pub sampler: Mutex<Sampler>,
    /// In a mutex only because a ring cannot be shared between threads.
    rings: Mutex<Vec<Ring>>,
}

impl SwitchSampler {
    /// Has `open` open the events on the recording's tasks. A switch happens in the kernel, so
    /// there are none for a user who may not sample that.
    pub fn open(
        cpus: &[u32],
        main_ring_size: usize,
        features: Features,
        open: impl FnOnce(&[Stream], &mut [Ring]) -> Result<Sampler, Error>,
    ) -> Result<Option<Self>, Error> {
        let streams = [(EVERY_SWITCH, 1), (SOME_SWITCHES, ONE_IN)].map(|(event, period)| Stream {
            encoding: Encoding {
                pmu: sys::PERF_TYPE_SOFTWARE,
                config: sys::PERF_COUNT_SW_CONTEXT_SWITCHES.into(),
                ..Encoding::default()
            },
            period,
            event,
        });
        if Features::negotiate(&streams, perf::Stacks::None).is_err_and(|e| e.is_forbidden()) {
            return Ok(None);
        }
        let mut rings = Rings::map(cpus, main_ring_size / 2, features)?.rings;
        Ok(Some(Self {
            sampler: open(&streams, &mut rings)?.into(),
            rings: rings.into(),
        }))
    }

    pub fn take_rings(&mut self) -> Vec<Ring> {
        self.rings.get_mut().map(std::mem::take).unwrap_or_default()
    }
}
