//! From a sample's addresses to its frames.

use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
use profile::{EventId, Frame, MAX_STACK_DEPTH, RuntimeAddr, StackId};
use unwind::{AddressSpace, ChainVerdict, Link, Mapping, Task, Unwinder};

use crate::batch::Batch;
use crate::chain::{self, Digester, Entry, UserChain};
use crate::config::SampledKernel;
use crate::frames::{DOUBT, FrameKind, in_kernel};
use crate::interpreted::Reads;
use crate::sample::{Mode, Sample};

#[derive(Debug)]
pub(crate) struct StackWalker {
    /// The last sample's frames, innermost first.
    pub frames: Vec<Frame>,
    /// Working space.
    entries: Vec<Entry>,
    /// The number of frames at which the kernel stops following a chain.
    chain_limit: usize,
    omits_callers: bool,
    is_power: bool,
    is_s390x: bool,
    pub unwinder: Unwinder,
    pub reads: Reads,
    digester: Digester,
}

impl StackWalker {
    pub fn new(kernel: &SampledKernel, omits_callers: bool) -> Self {
        let mut unwinder = Unwinder::default();
        unwinder.distrusts_system_calls = kernel.has_stale_stack_pointers();
        Self {
            frames: Vec::new(),
            entries: Vec::new(),
            chain_limit: kernel.chain_limit,
            omits_callers,
            is_power: kernel.is_power(),
            is_s390x: kernel.is_s390x(),
            unwinder,
            reads: Reads::default(),
            digester: Digester::default(),
        }
    }

    pub fn forget_unmapped_code(&mut self) {
        self.unwinder.forget_unmapped_code();
    }

    pub fn expect_newer_code(&mut self) {
        self.unwinder.expect_newer_code();
    }

    /// The sample's stack among those of `event`, or `None` if the sampled address is not mapped.
    #[inline]
    pub fn stack(
        &mut self,
        sample: &Sample<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
        event: EventId,
    ) -> Option<StackId> {
        let base = self.walk_with(sample, space, batch, |walker, task, chain, batch| {
            walker.user_stack(task, chain, batch, event)
        });
        Some(batch.counts(event).stack(base, &self.frames)).filter(|stack| !stack.is_empty())
    }

    /// Finds all [`frames`](Self::frames) of the sample, and returns the empty stack that they
    /// stand on.
    pub fn walk(
        &mut self,
        sample: &Sample<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
    ) -> StackId {
        self.walk_with(sample, space, batch, Self::walk_user_chain)
    }

    /// Finds the sample's frames, and returns the stack that they stand on. If the user's part is
    /// a chain, `walk_user_chain` takes that on. Unwinding ends at a gap, so that no arc spans one.
    #[inline]
    fn walk_with(
        &mut self,
        sample: &Sample<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
        walk_user_chain: impl FnOnce(&mut Self, &Task<'_>, UserChain<'_>, &mut Batch) -> StackId,
    ) -> StackId {
        if let Some(base) = self.walk_read(sample, space, batch) {
            return base;
        }
        self.frames.clear();
        let user_starts = sample
            .chain
            .iter()
            .position(|&entry| entry == PERF_CONTEXT_USER);
        let (kernel, user) = sample
            .chain
            .split_at(user_starts.unwrap_or(sample.chain.len()));
        let innermost_user = if sample.mode == Mode::Kernel {
            self.walk_kernel(sample.ip, kernel);
            None
        } else {
            Some(sample.ip)
        };
        let is_kernel_whole = kernel.is_empty() || chain::length(kernel) < self.chain_limit;
        let task = space.map(|space| Task {
            pid: sample.pid,
            time: sample.time,
            space,
        });
        let is_whole = match (task, &sample.user) {
            _ if !is_kernel_whole => false,
            (_, None) if innermost_user.is_none() && chain::length(user) == 0 => true,
            (_, Some(_)) if self.omits_callers && innermost_user.is_none() => true,
            (None, _) => false,
            (Some(task), Some(state)) if self.omits_callers => {
                let mapping = task.space.find(sample.ip);
                let bytecode = Unwinder::bytecode(&task, state, sample.ip);
                let frames = [sample.ip]
                    .into_iter()
                    .chain(bytecode)
                    .filter_map(|address| {
                        Some(batch.kinds.frame(mapping?, address, task.pid, task.time))
                    });
                self.frames.extend(frames);
                true
            }
            (Some(task), None) if sample.chain.is_empty() => {
                let frame = user_frame(&task, sample.ip, batch);
                self.frames.extend(frame);
                frame.is_some()
            }
            (Some(task), None) => {
                let chain = UserChain {
                    sampled: innermost_user,
                    entries: user,
                    is_at_limit: self.chain_limit <= sample.chain.len()
                        && self.chain_limit <= chain::length(sample.chain),
                };
                return walk_user_chain(self, &task, chain, batch);
            }
            (Some(task), Some(state)) => {
                let push = |mapping: &Mapping, address| {
                    let frame = batch.kinds.frame(mapping, address, sample.pid, sample.time);
                    self.frames.push(frame);
                    self.frames.len() < MAX_STACK_DEPTH
                };
                let callers = chain::stretches(user).next().unwrap_or_default().1;
                (self.unwinder).unwind(&task, state, callers, innermost_user, push)
            }
        };
        empty_stack(is_whole)
    }

    /// The chain starts with the interrupted address, of which `ip` is the precise form.
    #[inline]
    pub fn walk_kernel(&mut self, ip: RuntimeAddr, chain: &[u64]) {
        let entries = &mut self.entries;
        entries.clear();
        entries.push(Entry::Frame(Link::interrupted(ip.0)));
        let chain = chain.strip_prefix(&[PERF_CONTEXT_KERNEL]);
        for (i, (first, callers)) in chain::stretches(chain.unwrap_or_default()).enumerate() {
            if i > 0 {
                // POWER takes the entry from user mode for one more interrupt.
                if first.cast_signed() >= 0 {
                    break;
                }
                entries.push(Entry::Frame(Link::interrupted(first)));
            }
            if self.is_power {
                chain::add_power_callers(callers, None, |_| true, entries);
            } else if self.is_s390x {
                chain::add_s390x_callers(callers, entries);
            } else {
                chain::add_callers(callers, entries);
            }
        }
        let frame = |entry: &Entry| entry.link().map_or(DOUBT, |link| in_kernel(link.address()));
        self.frames.extend(entries.iter().map(frame));
    }

    /// The stack of the user's `chain` among those of `event`. A large host has the same few chains
    /// again and again, so each is judged only once in a batch.
    fn user_stack(
        &mut self,
        task: &Task<'_>,
        chain: UserChain<'_>,
        batch: &mut Batch,
        event: EventId,
    ) -> StackId {
        let digest = self.digester.digest(task.space, chain);
        if let Some(&stack) = batch.counts(event).chains.get(&digest) {
            return stack;
        }
        let kernel_frames = self.frames.len();
        let base = self.walk_user_chain(task, chain, batch);
        let user_frames = &self.frames[kernel_frames..];
        // Generated code changes, and its frames keep their times.
        let is_generated =
            |f: &Frame| matches!(batch.kinds.get(f.image), FrameKind::Anonymous { .. });
        let can_repeat = !user_frames.iter().any(is_generated);
        let counts = batch.counts(event);
        let stack = counts.stack(base, user_frames);
        counts.chains.extend(can_repeat.then_some((digest, stack)));
        self.frames.truncate(kernel_frames);
        stack
    }

    /// Adds the frames of `chain`, and returns the empty stack that they stand on. A chain is kept
    /// as far as it is mapped, and is cut short if it hides a caller.
    fn walk_user_chain(
        &mut self,
        task: &Task<'_>,
        chain: UserChain<'_>,
        batch: &mut Batch,
    ) -> StackId {
        let has_no_gap = self.read_user_chain(task, chain);
        let is_unmapped = |link: Link| task.space.find(link.address()).is_none();
        let mut entries = self.entries.iter();
        let unmapped = entries.position(|entry| entry.link().is_some_and(is_unmapped));
        self.entries.truncate(unmapped.unwrap_or(usize::MAX));

        let links = self.entries.iter().filter_map(Entry::link);
        let verdict = self
            .unwinder
            .judge(task, links, chain.entries.last() == Some(&0));
        let mut left = match verdict {
            ChainVerdict::Whole(count) | ChainVerdict::Coroutine(count) => count,
            ChainVerdict::Cut | ChainVerdict::Open => usize::MAX,
        };
        for entry in &self.entries {
            let Some(mut link) = entry.link() else {
                self.frames.push(DOUBT);
                continue;
            };
            if let Some(address) = chain.sampled.filter(|_| self.frames.is_empty()) {
                link.pc = address.0;
            }
            left -= 1;
            link.is_caller &= left > 0 || !matches!(verdict, ChainVerdict::Coroutine(_));
            let Some(frame) = user_frame(task, link.address(), batch) else {
                return StackId::CUT;
            };
            self.frames.push(frame);
            if left == 0 {
                return StackId::ROOT;
            }
        }
        empty_stack(
            verdict == ChainVerdict::Open && has_no_gap && unmapped.is_none() && !chain.is_at_limit,
        )
    }

    /// Fills `entries` from `chain`, and tells whether the chain has no gap.
    fn read_user_chain(&mut self, task: &Task<'_>, chain: UserChain<'_>) -> bool {
        let entries = &mut self.entries;
        entries.clear();
        let has_no_gap = chain::stretches(chain.entries).all(|(first, callers)| {
            let first = Link::interrupted(first);
            entries.push(Entry::Frame(first));
            let (true, Some(&register)) = (self.is_power, callers.first()) else {
                return chain::add_callers(callers, entries);
            };
            let known = self.unwinder.power_callers(task, first, register);
            let is_code = |address| task.space.find(Link::caller(address).address()).is_some();
            chain::add_power_callers(callers, known, is_code, entries)
        });
        // The sample itself counts, whatever its chain is worth.
        let first = entries.first().and_then(Entry::link);
        if let Some(sampled) = chain.sampled
            && first.is_none_or(|first| task.space.find(first.address()).is_none())
        {
            entries.clear();
            entries.push(Entry::Frame(Link::interrupted(sampled.0)));
            return false;
        }
        has_no_gap
    }
}

#[inline]
fn empty_stack(is_whole: bool) -> StackId {
    if is_whole {
        StackId::ROOT
    } else {
        StackId::CUT
    }
}

#[inline]
fn user_frame(task: &Task<'_>, address: RuntimeAddr, batch: &mut Batch) -> Option<Frame> {
    let mapping = task.space.find(address)?;
    Some(batch.kinds.frame(mapping, address, task.pid, task.time))
}
