//! Reads a chain's entries, which are return addresses and markers.

use perf_event_open_sys::bindings::PERF_CONTEXT_MAX;

use profile::RuntimeAddr;
use unwind::{Link, PowerCallers};

/// The user's part of a sample's chain.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UserChain<'a> {
    /// If the sample fell in user space, its precise address, which replaces the first entry.
    pub sampled: Option<RuntimeAddr>,
    pub entries: &'a [u64],
    /// Whether the whole chain is as long as the kernel lets it be.
    pub is_at_limit: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    Frame(Link),
    /// The next frame is a caller only if it is in another function than the last.
    Doubt,
}

impl Entry {
    pub fn link(&self) -> Option<Link> {
        match *self {
            Self::Frame(link) => Some(link),
            Self::Doubt => None,
        }
    }
}

/// How many of a chain's entries count towards the kernel's limit.
pub(crate) fn length(chain: &[u64]) -> usize {
    chain.iter().filter(|&&entry| !is_marker(entry)).count()
}

pub(crate) fn is_marker(entry: u64) -> bool {
    entry >= PERF_CONTEXT_MAX
}

/// The stretches between markers. Each begins at an instruction that was interrupted: by the
/// sample, or on POWER also by an earlier interrupt or a signal.
pub(crate) fn stretches(chain: &[u64]) -> impl Iterator<Item = (u64, &[u64])> {
    let stretches = chain.split(|&entry| is_marker(entry));
    stretches.filter_map(|stretch| stretch.split_first().map(|(&first, rest)| (first, rest)))
}

/// Adds the callers with these `return_addresses`, and tells whether it found no gap.
pub(crate) fn add_callers(return_addresses: &[u64], out: &mut Vec<Entry>) -> bool {
    let mut rest = return_addresses.iter().copied();
    let callers = rest.by_ref().take_while(|&address| address != 0);
    out.extend(callers.map(caller));
    rest.all(|address| address == 0)
}

/// Like [`add_callers`], on POWER. There the first two entries are the link register and the slot
/// where a function saves it. The register is stale once the function has made a call, and the
/// slot until it has been written. The kernel puts 0 for one that is obviously so.
pub(crate) fn add_power_callers(
    entries: &[u64],
    known: Option<PowerCallers>,
    is_code: impl Fn(u64) -> bool,
    out: &mut Vec<Entry>,
) -> bool {
    let (first_two, rest) = entries.split_at(entries.len().min(2));
    let (register, slot) = first_two.split_at(first_two.len().min(1));
    let sure = match known {
        Some(PowerCallers::Register) => register,
        Some(PowerCallers::Slot) => slot,
        Some(PowerCallers::Both) => first_two,
        Some(PowerCallers::Lost) => return false,
        None => {
            // A stale register points into its own function, and a stale slot into the caller.
            let distinct = if slot == register { slot } else { first_two };
            for &address in distinct {
                if address != 0 && is_code(address) {
                    out.extend([Entry::Doubt, caller(address)]);
                }
            }
            &[]
        }
    };
    if sure.contains(&0) && rest.iter().any(|&address| address != 0) {
        return false;
    }
    add_callers(sure, out) && add_callers(rest, out)
}

/// Like [`add_callers`], in s390x's kernel. The entry after an interrupted function comes from a slot
/// that may still hold the return from its own earlier call, and nothing marks the interrupts.
pub(crate) fn add_s390x_callers(entries: &[u64], out: &mut Vec<Entry>) {
    let callers = entries.iter().take_while(|&&address| address != 0);
    out.extend(callers.flat_map(|&address| [Entry::Doubt, caller(address)]));
}

fn caller(return_address: u64) -> Entry {
    Entry::Frame(Link::caller(return_address))
}
