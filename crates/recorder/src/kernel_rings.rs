//! The running kernel's rings: how large they are, what stacks fit in them, and reading them.

use std::os::fd::{AsFd, BorrowedFd};

use perf::{Features, Ring, Rings, Stacks};

use crate::setup::Setup;
use crate::{RingReader, budget};

/// What an ordinary user may lock for each CPU under the default `kernel.perf_event_mlock_kb`.
pub(crate) const RING: usize = 512 << 10;
const RING_FOR_UNWINDING: usize = 4 << 20;
const ALL_RINGS_FOR_UNWINDING: usize = 256 << 20;
/// The seconds of samples that a ring must hold, since draining can be late.
const RING_SECONDS: f64 = 0.05;
/// How much of the user's stack to copy: the most that the ring has room for.
const STACK_COPIES: [u32; 3] = [32 << 10, 16 << 10, 8 << 10];
/// The bytes of a sample's registers and kernel chain.
const SAMPLE_OVERHEAD: u32 = 512;

/// The set-up for copying stacks, or the reason that there is none. `forced` accepts a rate at
/// which samples may be lost.
pub(crate) fn for_unwinding(
    setup: &Setup,
    cpus: &[u32],
    forced: bool,
) -> Result<(Stacks, Features, Rings), &'static str> {
    let mask = unwind::register_mask().ok_or("stacks cannot be unwound on this architecture")?;
    let hz = match budget::unwinding_hz(setup) {
        Err(_) if forced => setup
            .nominal_hz()
            .unwrap_or(budget::MOST_UNWOUND_HZ_OF_A_CPU),
        hz => hz?,
    };
    let [largest, .., smallest] = STACK_COPIES;
    let features = Features::negotiate(
        &setup.streams(),
        Stacks::Copy {
            mask,
            bytes: smallest,
        },
    )
    .map_err(|_| "the kernel cannot copy user stacks with these events")?;
    let ample = f64::from(largest + SAMPLE_OVERHEAD) * hz * RING_SECONDS * 2.0;
    let wanted = (ALL_RINGS_FOR_UNWINDING / cpus.len().next_power_of_two())
        .min((ample.min(RING_FOR_UNWINDING as f64) as usize).next_power_of_two())
        .max(RING);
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

pub(crate) struct KernelRing {
    ring: Ring,
    stacks: Stacks,
    losses_matter: bool,
}

impl KernelRing {
    pub fn boxed(ring: Ring, stacks: Stacks, losses_matter: bool) -> Box<dyn RingReader> {
        Box::new(Self {
            ring,
            stacks,
            losses_matter,
        })
    }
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
