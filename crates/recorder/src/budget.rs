//! Keeps a recording within what the recorder can do, however many CPUs and threads there are.
//!
//! One thread counts for all CPUs, and others help it to unwind. Each rate here takes at most about
//! half of a thread, going by docs/performance.md, since on a busy host it has to share its CPU.

use events::Choice;
use host::Process;
use perf_event_open_sys::bindings::{PERF_TYPE_SOFTWARE, PERF_TYPE_TRACEPOINT};
use profile::{Event, Notice};

use crate::{Error, Scope, Unwind};

/// Samples a second, from all CPUs together.
const MOST_FLAT_HZ: f64 = 1_100_000.0;
pub(crate) const MOST_CHAIN_HZ: f64 = 250_000.0;
const MOST_UNWOUND_HZ: f64 = 17_000.0;
const MOST_UNWINDING_THREADS: usize = 8;
/// The same from all those threads. One more thread names their stacks, which sets this limit.
const MOST_SPREAD_HZ: f64 = 68_000.0;
/// Above this, copying the stacks slows the program down too much.
pub(crate) const MOST_UNWOUND_HZ_OF_A_CPU: f64 = 2200.0;
/// How often a CPU that does nothing else has a page fault or a switch, or passes a tracepoint.
const MOST_SOFTWARE_EVENTS_HZ: f64 = 800_000.0;
const MOST_TRACEPOINTS_HZ: f64 = 4_000_000.0;
/// The limit for the peak rate of such an event on one CPU. Programs mostly stay far below their peak.
const MOST_UNWOUND_PEAK_HZ: f64 = 8000.0;
/// Descriptors that a recording should have left for the session and for the files that are mapped.
const SPARE_DESCRIPTORS: usize = 128;

/// The samples a second, from all CPUs together, that the recorder keeps up with.
pub(crate) fn most_hz(unwind: Option<Unwind>) -> f64 {
    match unwind {
        None => MOST_FLAT_HZ,
        Some(Unwind::FramePointers) => MOST_CHAIN_HZ,
        Some(Unwind::Auto | Unwind::Dwarf) => MOST_UNWOUND_HZ,
    }
}

/// The rate on one CPU to which an event of `hz` may be raised while tasks are short.
pub(crate) fn densest_hz(unwind: Option<Unwind>, hz: f64) -> f64 {
    let most = match unwind {
        None | Some(Unwind::FramePointers) => 10_000.0,
        Some(Unwind::Auto | Unwind::Dwarf) => MOST_UNWOUND_HZ_OF_A_CPU,
    };
    (10.0 * hz).min(most)
}

/// Raises the default event's count, if the recorder could not keep up with so many busy `cpus`.
/// Returns a notice if it does.
pub(crate) fn slow_down(
    choices: &mut [Choice],
    unwind: Option<Unwind>,
    cpus: usize,
) -> Option<Notice> {
    let most = most_hz(unwind);
    let Event { name, count, .. } = limit_default_rate(choices, most / cpus as f64)?;
    Some(Notice::advice(format!(
        "Using {name}:{count}, so that the recorder keeps up with {cpus} CPUs."
    )))
}

/// Raises the default event's count until a busy CPU gives at most `hz` samples a second. Returns
/// the event if that has changed it.
pub(crate) fn limit_default_rate(choices: &mut [Choice], hz: f64) -> Option<&Event> {
    let choice = choices.iter_mut().find(|choice| choice.is_default)?;
    let excess = choice.nominal_hz()? / hz;
    // Few factors, so that similar hosts agree on the count.
    let mut factors = (0..6).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let factor = factors.find(|&factor| factor as f64 >= excess)?;
    choice.event.count *= factor;
    (factor > 1).then_some(&choice.event)
}

/// The threads that help the counting thread to unwind `hz` samples a second.
pub(crate) fn unwinding_threads(hz: f64) -> usize {
    match (2.0 * hz / MOST_UNWOUND_HZ).ceil() as usize {
        ..2 => 0,
        wanted => {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            wanted.min(cores - 1).min(MOST_UNWINDING_THREADS)
        }
    }
}

/// The samples a second that `choice` gives at most on one CPU, where that can be told.
fn peak_hz(choice: &Choice) -> Option<f64> {
    choice.nominal_hz().or_else(|| {
        let events = match choice.encodings.first()?.pmu {
            PERF_TYPE_SOFTWARE => MOST_SOFTWARE_EVENTS_HZ,
            PERF_TYPE_TRACEPOINT => MOST_TRACEPOINTS_HZ,
            _ => return None,
        };
        Some(events / choice.event.count as f64)
    })
}

/// The most samples a second that the `choices` give on each of the `busy_cpus`, if their stacks can
/// be unwound at that rate. Otherwise the reason why not.
pub(crate) fn unwinding_hz<'a>(
    choices: impl Iterator<Item = &'a Choice> + Clone,
    busy_cpus: usize,
) -> Result<f64, &'static str> {
    let steady: f64 = choices.clone().filter_map(Choice::nominal_hz).sum();
    match choices.map(peak_hz).sum::<Option<f64>>() {
        _ if steady > MOST_UNWOUND_HZ_OF_A_CPU => {
            Err("unwinding takes a rate of at most 2,000 samples a second")
        }
        Some(hz) if hz - steady <= MOST_UNWOUND_PEAK_HZ => {
            let too_many = "unwinding takes at most 68,000 samples a second from all CPUs together";
            (hz * busy_cpus as f64 <= MOST_SPREAD_HZ)
                .then_some(hz)
                .ok_or(too_many)
        }
        _ => Err("the rate of these events may be too high for unwinding"),
    }
}

/// The number of running threads that `scope` attaches to. Each takes a descriptor for each CPU and
/// event, since the kernel lets only an event of one CPU be both inherited and sampled.
fn attached_threads(scope: &Scope) -> usize {
    let threads = |pid| Process::threads_of(pid).len();
    scope.attached().into_iter().map(threads).sum()
}

/// The descriptors that so many threads take, with room for the rest of the recording.
fn descriptors(threads: usize, cpus: usize, events: usize) -> usize {
    (threads + 1) * events * cpus + SPARE_DESCRIPTORS
}

/// Whether there are descriptors for so many `events` on each thread and CPU.
pub(crate) fn has_room(scope: &Scope, cpus: usize, events: usize) -> bool {
    let threads = attached_threads(scope);
    threads == 0 || descriptors(threads, cpus, events) <= host::free_descriptors()
}

/// Whether several periods can be opened and switched for each thread and CPU in reasonable time.
pub(crate) fn turns_are_cheap(scope: &Scope, cpus: usize) -> bool {
    attached_threads(scope) * cpus <= 1 << 14
}

/// Adds the limit that would do, if `error` is that the threads of `scope` took all descriptors.
pub(crate) fn explain_shortage(error: Error, scope: &Scope, events: usize, cpus: usize) -> Error {
    match (error, attached_threads(scope)) {
        (Error::Kernel(cause), threads @ 1..) if cause.is_out_of_descriptors() => {
            let needed = descriptors(threads, cpus, events);
            Error::TooManyThreads {
                cause,
                threads,
                cpus,
                needed,
            }
        }
        (error, _) => error,
    }
}
