//! The running kernel's rings: how large they are, what stacks fit in them, and reading them.

use std::ops::RangeInclusive;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use decode::StackRoom;
use events::Encoding;
use perf::{Features, Ring, Rings, Stacks};
use perf_event_open_sys::bindings::PERF_TYPE_TRACEPOINT;

use crate::copy_allowance::CopyAllowance;
use crate::mutex::lock;
use crate::setup::Setup;
use crate::{RingReader, Unwind, budget};

/// What an ordinary user may lock for each CPU under the default `kernel.perf_event_mlock_kb`.
const RING: usize = 512 << 10;
const RING_FOR_UNWINDING: usize = 4 << 20;
const ALL_RINGS_FOR_UNWINDING: usize = 256 << 20;
/// The sizes of the rings for a tracepoint, which has to last some milliseconds of a flood.
const RINGS_FOR_FLOODS: RangeInclusive<usize> = 16 << 20..=64 << 20;
/// The seconds of samples that a ring must hold, since draining can be late.
const RING_SECONDS: f64 = 0.05;
/// How much of the user's stack to copy: the most that the ring has room for.
const STACK_COPIES: [u32; 3] = [32 << 10, 16 << 10, 8 << 10];
/// Room for a frame of HotSpot's interpreter with about 20 operands. On POWER and s390x the frame
/// also has the area that the ABI gives to callees.
const INTERPRETER_FRAME: u32 = if cfg!(target_arch = "x86_64") {
    256
} else {
    448
};
/// The bytes of a sample's registers and kernel chain.
const SAMPLE_OVERHEAD: u32 = 512;

/// The main rings, and what their records hold.
pub(crate) struct MainRings {
    pub stacks: Stacks,
    pub features: Features,
    pub rings: Rings,
    /// With this, not all copies of stacks are kept.
    pub allowance: Option<SharedAllowance>,
}

pub(crate) type SharedAllowance = Arc<Mutex<CopyAllowance>>;

/// Rings for samples that hold no copies of stacks.
pub(crate) fn without_copies(
    setup: &Setup,
    cpus: &[u32],
    stacks: Stacks,
) -> Result<MainRings, perf::Error> {
    let features = Features::negotiate(&setup.streams(), stacks)?;
    Ok(MainRings {
        stacks,
        features,
        rings: Rings::map(cpus, RING, features)?,
        allowance: None,
    })
}

/// Rings for flat samples that hold the frame of HotSpot's interpreter, if a JVM is expected and
/// the rate allows it.
pub(crate) fn for_interpreter(setup: &Setup, cpus: &[u32]) -> Option<MainRings> {
    let hz = setup.nominal_hz().filter(|_| setup.expects_jvm)?;
    let (mask, bytes) = (unwind::register_mask()?, INTERPRETER_FRAME);
    let needed = (f64::from(bytes + SAMPLE_OVERHEAD / 2) * hz * RING_SECONDS) as usize;
    if needed > RING_FOR_UNWINDING || hz * setup.busy_cpus as f64 > budget::MOST_CHAIN_HZ {
        return None;
    }
    let stacks = Stacks::Innermost { mask, bytes };
    let features = Features::negotiate(&setup.streams(), stacks).ok()?;
    let rings = Rings::map(cpus, needed.next_power_of_two().max(RING), features).ok()?;
    (rings.size >= needed).then_some(MainRings {
        stacks,
        features,
        rings,
        allowance: None,
    })
}

/// Rings for copies of stacks, or the reason that there are none. A user who asks for
/// [`Unwind::Dwarf`] accepts a rate at which samples may be lost.
pub(crate) fn for_unwinding(
    setup: &Setup,
    cpus: &[u32],
    unwind: Unwind,
) -> Result<MainRings, &'static str> {
    let forced = unwind == Unwind::Dwarf;
    let mask = unwind::register_mask().ok_or("stacks cannot be unwound on this architecture")?;
    let hz = match setup.unwinding_hz() {
        Err(_) if forced => setup
            .nominal_hz()
            .unwrap_or(budget::MOST_UNWOUND_HZ_OF_A_CPU),
        Err(reason) => return for_tracepoints(setup, cpus, mask).ok_or(reason),
        Ok(hz) => hz,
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
    let bytes = bytes.filter(|_| holds_a_few).ok_or(too_small)?;
    Ok(MainRings {
        stacks: Stacks::Copy { mask, bytes },
        features,
        rings,
        allowance: None,
    })
}

/// Rings for tracepoints that may be rare or come in floods, if there is room for them.
fn for_tracepoints(setup: &Setup, cpus: &[u32], mask: u64) -> Option<MainRings> {
    let streams = setup.streams();
    if streams
        .iter()
        .all(|s| s.encoding.pmu != PERF_TYPE_TRACEPOINT)
    {
        return None;
    }
    let [_, larger, smaller] = STACK_COPIES;
    let features = Features::negotiate(
        &streams,
        Stacks::Copy {
            mask,
            bytes: smaller,
        },
    )
    .ok()?;
    let (least, most) = RINGS_FOR_FLOODS.into_inner();
    let wanted = most.min(ALL_RINGS_FOR_UNWINDING / cpus.len().next_power_of_two());
    let rings = (wanted >= least).then(|| Rings::map(cpus, wanted, features).ok())??;
    let bytes = if rings.size == most { larger } else { smaller };
    (rings.size >= least).then(|| MainRings {
        stacks: Stacks::Copy { mask, bytes },
        features,
        rings,
        allowance: Some(Arc::new(CopyAllowance::new(Instant::now()).into())),
    })
}

/// The room for a copy of the stack in the samples of any event of ours.
pub(crate) fn stack_room(stacks: Stacks, features: Features) -> Option<StackRoom> {
    StackRoom::of(&features.sampling(&Encoding::default(), 1, stacks))
}

/// What a ring holds, which decides what it means that the ring is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Contents {
    /// The samples that are counted, and the changes of processes.
    Main,
    /// Both that and the calls, in the only ring of a CPU that has come online late.
    Late,
    /// The entries and returns of traced calls.
    Calls,
    /// The stacks of switches or of calls. Losing one costs no time and no count.
    Stacks,
}

pub(crate) struct KernelRing {
    ring: Ring,
    contents: Contents,
    stack_room: Option<StackRoom>,
    allowance: Option<SharedAllowance>,
}

impl KernelRing {
    pub fn reader(
        ring: Ring,
        contents: Contents,
        stack_room: Option<StackRoom>,
    ) -> Box<dyn RingReader> {
        Self::with_allowance(ring, contents, stack_room, None)
    }

    pub fn with_allowance(
        ring: Ring,
        contents: Contents,
        stack_room: Option<StackRoom>,
        allowance: Option<SharedAllowance>,
    ) -> Box<dyn RingReader> {
        Box::new(Self {
            ring,
            contents,
            stack_room,
            allowance,
        })
    }
}

impl RingReader for KernelRing {
    fn cpu(&self) -> u32 {
        self.ring.cpu
    }

    fn wakeup(&self) -> Option<BorrowedFd<'_>> {
        Some(self.ring.as_fd())
    }

    fn was_full(&self) -> bool {
        matches!(self.contents, Contents::Main | Contents::Late) && self.ring.was_full()
    }

    fn lacks_calls_until(&self) -> Option<u64> {
        (matches!(self.contents, Contents::Calls | Contents::Late) && self.ring.was_full())
            .then(crate::clock::monotonic)
    }

    fn drain(&mut self, out: &mut Vec<u8>) {
        self.ring.drain(|parts| match self.stack_room {
            Some(room) => {
                let samples = room.samples_in(parts[0].len() + parts[1].len());
                let grants =
                    |allowance: &SharedAllowance| lock(allowance).grants(samples, Instant::now());
                let keeps = self.allowance.as_ref().is_none_or(grants);
                (if keeps { room } else { room.emptied() }).copy_without_unused(parts, out);
            }
            None => parts.iter().for_each(|part| out.extend_from_slice(part)),
        });
    }
}
