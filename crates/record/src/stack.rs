//! From a sample's addresses to its frames.

use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_MAX, PERF_CONTEXT_USER};
use profile::{Frame, MAX_STACK_DEPTH, Offset, RuntimeAddr, StackId};

use crate::batch::{Batch, KERNEL};
use crate::space::AddressSpace;
use crate::unwind::Unwinder;
use crate::{Mapping, Mode, SampleRecord};

#[derive(Debug)]
pub(crate) struct StackWalker {
    /// The last sample's frames, innermost first.
    pub frames: Vec<Frame>,
    /// The number of frames at which the kernel stops following a chain.
    chain_limit: usize,
    unwinder: Unwinder,
}

impl StackWalker {
    pub fn new(chain_limit: usize) -> Self {
        Self {
            frames: Vec::new(),
            chain_limit,
            unwinder: Unwinder::default(),
        }
    }

    pub fn forget_unmapped_code(&mut self) {
        self.unwinder.forget_unmapped_code();
    }

    /// Finds the sample's frames, and returns the empty stack that they stand on. There are none
    /// if the sampled address is not mapped. A walk ends at a gap, so that no arc spans one.
    #[inline]
    pub fn walk(
        &mut self,
        sample: &SampleRecord<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
    ) -> StackId {
        let frames = &mut self.frames;
        frames.clear();
        let user_starts = sample
            .chain
            .iter()
            .position(|&entry| entry == PERF_CONTEXT_USER);
        let (kernel, user) = sample
            .chain
            .split_at(user_starts.unwrap_or(sample.chain.len()));
        let at_limit = self.chain_limit <= addresses(sample.chain).count();

        // The chain starts with the interrupted address, of which `ip` is the precise form.
        let innermost_user = if sample.mode == Mode::Kernel {
            let callers = kernel
                .strip_prefix(&[PERF_CONTEXT_KERNEL])
                .unwrap_or_default();
            let chain = [sample.ip]
                .into_iter()
                .chain(addresses(callers).skip(1).map(call_site));
            frames.extend(chain.map(|address| Frame {
                image: KERNEL,
                offset: Offset(address.0),
            }));
            addresses(user).next().map(RuntimeAddr)
        } else {
            Some(sample.ip)
        };

        let mut push = |mapping: &Mapping, address| {
            frames.push(batch.frame(mapping, (sample.pid, address, sample.time)));
            frames.len() < MAX_STACK_DEPTH
        };
        let whole = match (space, &sample.user) {
            (None, _) => innermost_user.is_none() && sample.user.is_none() && !at_limit,
            (Some(_), Some(_)) if at_limit => false,
            (Some(space), Some(state)) => self.unwinder.unwind(state, innermost_user, space, push),
            (Some(space), None) => {
                let callers = addresses(user).skip(1).map(call_site);
                let mut chain = innermost_user.into_iter().chain(callers);
                chain.all(|address| {
                    space
                        .find(address)
                        .is_some_and(|found| push(found, address))
                }) && !at_limit
            }
        };
        if whole { StackId::ROOT } else { StackId::CUT }
    }
}

/// The entries of a chain that are addresses. POWER fills in zeros for those it cannot vouch for.
fn addresses(chain: &[u64]) -> impl Iterator<Item = u64> {
    chain
        .iter()
        .copied()
        .filter(|entry| (1..PERF_CONTEXT_MAX).contains(entry))
}

/// A return address can be the first byte of the next function; the byte before it cannot.
fn call_site(return_address: u64) -> RuntimeAddr {
    RuntimeAddr(return_address - 1)
}
