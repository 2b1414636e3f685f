//! From a sample's addresses to its frames.

mod chain;

use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
use profile::{Frame, MAX_STACK_DEPTH, Offset, RuntimeAddr, StackId};

use self::chain::Link;
use crate::batch::{Batch, DOUBT, KERNEL};
use crate::space::AddressSpace;
use crate::unwind::Unwinder;
use crate::{Mapping, Mode, SampleRecord};

#[derive(Debug)]
pub(crate) struct StackWalker {
    /// The last sample's frames, innermost first.
    pub frames: Vec<Frame>,
    /// Working space.
    links: Vec<Link>,
    /// The number of frames at which the kernel stops following a chain.
    chain_limit: usize,
    is_power: bool,
    unwinder: Unwinder,
}

impl StackWalker {
    pub fn new(chain_limit: usize) -> Self {
        let mut walker = Self {
            frames: Vec::new(),
            links: Vec::new(),
            chain_limit,
            is_power: false,
            unwinder: Unwinder::default(),
        };
        walker.set_machine(std::env::consts::ARCH);
        walker
    }

    /// Says where the samples were taken, in the words of `uname -m` or of Rust.
    pub fn set_machine(&mut self, machine: &str) {
        self.is_power = machine.starts_with("ppc") || machine.starts_with("powerpc");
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
        self.frames.clear();
        let user_starts = sample
            .chain
            .iter()
            .position(|&entry| entry == PERF_CONTEXT_USER);
        let (kernel, user) = sample
            .chain
            .split_at(user_starts.unwrap_or(sample.chain.len()));
        let at_limit = self.chain_limit <= chain::length(sample.chain);

        // The chain starts with the interrupted address, of which `ip` is the precise form.
        let innermost_user = if sample.mode == Mode::Kernel {
            self.walk_kernel(sample.ip, kernel);
            let first = chain::stretches(user).next();
            first.map(|(address, _)| RuntimeAddr(address))
        } else {
            Some(sample.ip)
        };

        let whole = match (space, &sample.user) {
            (None, _) => innermost_user.is_none() && sample.user.is_none() && !at_limit,
            (Some(_), Some(_)) if at_limit => false,
            (Some(space), Some(state)) => {
                let push = |mapping: &Mapping, address| {
                    let frame = batch.frame(mapping, (sample.pid, address, sample.time));
                    self.frames.push(frame);
                    self.frames.len() < MAX_STACK_DEPTH
                };
                self.unwinder.unwind(state, innermost_user, space, push)
            }
            (Some(space), None) => {
                let has_no_gap = self.read_user_chain(innermost_user, user, space);
                self.push_user_links(sample, space, batch) && has_no_gap && !at_limit
            }
        };
        if whole { StackId::ROOT } else { StackId::CUT }
    }

    #[inline]
    fn walk_kernel(&mut self, ip: RuntimeAddr, chain: &[u64]) {
        let links = &mut self.links;
        links.clear();
        links.push(Link::Frame(ip));
        let chain = chain.strip_prefix(&[PERF_CONTEXT_KERNEL]);
        for (i, (first, callers)) in chain::stretches(chain.unwrap_or_default()).enumerate() {
            if i > 0 {
                // POWER takes the entry from user mode for one more interrupt.
                if first.cast_signed() >= 0 {
                    break;
                }
                links.push(Link::Frame(RuntimeAddr(first)));
            }
            match self.is_power {
                true => chain::add_power_callers(callers, None, |_| true, links),
                false => chain::add_callers(callers, links),
            };
        }
        self.frames.extend(links.iter().map(|link| match *link {
            Link::Frame(address) => Frame {
                image: KERNEL,
                offset: Offset(address.0),
            },
            Link::Doubt => DOUBT,
        }));
    }

    /// Fills `links`, and tells whether it found no gap.
    #[inline]
    fn read_user_chain(
        &mut self,
        innermost: Option<RuntimeAddr>,
        chain: &[u64],
        space: &AddressSpace,
    ) -> bool {
        let links = &mut self.links;
        links.clear();
        links.extend(innermost.map(Link::Frame));
        let mut stretches = chain::stretches(chain).enumerate();
        stretches.all(|(i, (first, callers))| {
            let first = RuntimeAddr(first);
            links.extend((i > 0).then_some(Link::Frame(first)));
            let (true, Some(&register)) = (self.is_power, callers.first()) else {
                return chain::add_callers(callers, links);
            };
            let known = self.unwinder.power_callers(first, register, space);
            let is_code = |address| space.find(RuntimeAddr(address - 1)).is_some();
            chain::add_power_callers(callers, known, is_code, links)
        })
    }

    /// Adds the frames of `links` for as long as they are mapped, and tells whether all are.
    #[inline]
    fn push_user_links(
        &mut self,
        sample: &SampleRecord<'_>,
        space: &AddressSpace,
        batch: &mut Batch,
    ) -> bool {
        self.links.iter().all(|&link| {
            let frame = match link {
                Link::Frame(address) => (space.find(address))
                    .map(|mapping| batch.frame(mapping, (sample.pid, address, sample.time))),
                Link::Doubt => Some(DOUBT),
            };
            self.frames.extend(frame);
            frame.is_some()
        })
    }
}
