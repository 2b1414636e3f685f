//! What to record, and how that is set up on this kernel.

use anyhow::{Result, bail};
use events::Choice;
use perf::{Features, Ring, Rings, Stacks, Stream, Target};
use profile::Event;

use super::Filing;
use super::trial::{self, Trial};

/// What an ordinary user may lock for each CPU under the default `kernel.perf_event_mlock_kb`.
const RING: usize = 512 << 10;
const RING_FOR_UNWINDING: usize = 4 << 20;
const ALL_RINGS_FOR_UNWINDING: usize = 256 << 20;
/// The seconds of samples that a ring must hold, since draining can be late.
const RING_SECONDS: f64 = 0.05;
const HIGHEST_UNWINDING_HZ: f64 = 2200.0;
/// How much of the user's stack to copy: the most that the ring has room for.
const STACK_COPIES: [u32; 3] = [32 << 10, 16 << 10, 8 << 10];
/// A sample's registers and kernel chain.
const SAMPLE_OVERHEAD: u32 = 512;

/// How user stacks are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Unwind {
    /// Like dwarf if the sampling rate allows it, else like fp
    Auto,
    /// The kernel follows frame pointers
    Fp,
    /// From call-frame information, on a copy of the top of the stack
    Dwarf,
}

#[derive(Debug)]
pub struct Plan {
    pub events: Vec<Choice>,
    /// `None` records no callers.
    pub unwind: Option<Unwind>,
    pub separate_thread: bool,
    pub separate_cpu: bool,
    pub filing: Filing,
    /// Whether the default timer's count may be chosen to suit the run.
    pub adapt_count: bool,
    pub append: bool,
    /// Whether to write OProfile's sample tree too.
    pub classic: bool,
    /// The name of the log in `samples`.
    pub log: &'static str,
    /// What is being profiled, for people to read.
    pub subject: String,
}

#[derive(Clone, Debug)]
pub(super) struct Setup {
    /// A [`Stream`] gives an index into this.
    pub events: Vec<Event>,
    /// Which of them are the timer.
    pub timers: Vec<bool>,
    pub streams: Vec<Stream>,
    pub trial: Option<Trial>,
    pub stacks: Stacks,
    pub features: Features,
    pub target: Target,
    pub cpus: usize,
}

impl Setup {
    /// Also returns the rings, whose size decides how stacks are taken, and notices for the user.
    pub fn new(plan: &Plan, target: Target) -> Result<(Self, Vec<Ring>, Vec<String>)> {
        let mut choices = plan.events.clone();
        let adapts = plan.adapt_count && plan.unwind.is_none();
        let trial = if adapts {
            trial::propose(&mut choices, target)
        } else {
            None
        };
        let streams = choices.iter().enumerate().flat_map(|(event, choice)| {
            let period = choice.event.count;
            choice.encodings.iter().map(move |e| Stream {
                encoding: e.clone(),
                period,
                event,
            })
        });
        let streams: Vec<_> = streams.collect();
        let cpus = perf::online_cpus()?;
        let hz = choices.iter().map(Choice::nominal_hz).sum();

        let mut notices = Vec::new();
        let unwinding = match plan.unwind {
            None | Some(Unwind::Fp) => None,
            Some(unwind) => match for_unwinding(&streams, &cpus, hz, unwind == Unwind::Dwarf) {
                Err(reason) if unwind == Unwind::Auto => {
                    notices.push(format!(
                        "Call graphs follow frame pointers, because {reason}.\n\
                         Code built without them shows no callers; see --unwind."
                    ));
                    None
                }
                Err(reason) => bail!("--unwind=dwarf is not possible: {reason}. Use --unwind=fp."),
                Ok(unwinding) => Some(unwinding),
            },
        };
        let (stacks, features, rings) = match unwinding {
            Some(unwinding) => unwinding,
            None => {
                let stacks = if plan.unwind.is_some() {
                    Stacks::Chain
                } else {
                    Stacks::None
                };
                let features = Features::negotiate(&streams, stacks)?;
                (stacks, features, Rings::map(&cpus, RING, features)?)
            }
        };
        let timers = choices.iter().map(Choice::is_timer).collect();
        let events = choices.into_iter().map(|choice| choice.event).collect();
        Ok((
            Self {
                events,
                timers,
                streams,
                trial,
                stacks,
                features,
                target,
                cpus: cpus.len(),
            },
            rings.rings,
            notices,
        ))
    }

    pub fn layout(&self) -> record::Layout {
        let mask = if let Stacks::Copy { mask, .. } = self.stacks {
            mask
        } else {
            0
        };
        record::Layout {
            chain: self.stacks != Stacks::None,
            registers: mask.count_ones() as usize,
            marks_exec: self.features >= Features::ExecMarks,
        }
    }

    pub fn has_monotonic_times(&self) -> bool {
        self.features >= Features::MonotonicClock
    }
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
