//! From a sample's addresses to its frames.

mod chain;
mod digest;

use perf_event_open_sys::bindings::{PERF_CONTEXT_KERNEL, PERF_CONTEXT_USER};
use profile::{Frame, MAX_STACK_DEPTH, Offset, RuntimeAddr, StackId};

use self::chain::Entry;
pub(crate) use self::digest::ChainDigest;
use self::digest::Digester;
use crate::batch::{Batch, DOUBT, KERNEL};
use crate::{Mode, SampleRecord};
use unwind::AddressSpace;
use unwind::Mapping;
use unwind::{Link, Task, Unwinder, Verdict};

#[derive(Debug)]
pub(crate) struct StackWalker {
    /// The last sample's frames, innermost first.
    pub frames: Vec<Frame>,
    /// Working space.
    entries: Vec<Entry>,
    /// The number of frames at which the kernel stops following a chain.
    chain_limit: usize,
    is_power: bool,
    is_s390x: bool,
    unwinder: Unwinder,
    digester: Digester,
}

impl StackWalker {
    pub fn new(chain_limit: usize) -> Self {
        let mut walker = Self {
            frames: Vec::new(),
            entries: Vec::new(),
            chain_limit,
            is_power: false,
            is_s390x: false,
            unwinder: Unwinder::default(),
            digester: Digester::default(),
        };
        walker.set_machine(std::env::consts::ARCH);
        walker
    }

    /// Says where the samples were taken, in the words of `uname -m` or of Rust.
    pub fn set_machine(&mut self, machine: &str) {
        self.is_power = machine.starts_with("ppc") || machine.starts_with("powerpc");
        self.is_s390x = machine.starts_with("s390");
    }

    pub fn distrust_system_calls(&mut self) {
        self.unwinder.distrusts_system_calls = true;
    }

    /// One with the same settings, for another thread.
    pub fn twin(&self) -> Self {
        let mut twin = Self::new(self.chain_limit);
        (twin.is_power, twin.is_s390x) = (self.is_power, self.is_s390x);
        twin.unwinder.distrusts_system_calls = self.unwinder.distrusts_system_calls;
        twin
    }

    pub fn forget_unmapped_code(&mut self) {
        self.unwinder.forget_unmapped_code();
    }

    pub fn expect_newer_code(&mut self) {
        self.unwinder.expect_newer_code();
    }

    /// The sample's stack in the tally of `event`, or `None` if the sampled address is not mapped.
    #[inline]
    pub fn stack(
        &mut self,
        sample: &SampleRecord<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
        event: usize,
    ) -> Option<StackId> {
        let base = self.walk(sample, space, batch, Some(event));
        Some(batch.tallies[event].stack(base, &self.frames)).filter(|stack| !stack.is_empty())
    }

    /// Finds the sample's frames, and returns the stack that they stand on. That is an empty one,
    /// unless the tally of `event` has the user's part. Unwinding ends at a gap, so that no arc spans
    /// one. A chain of the kernel's is kept as far as it is mapped, and is cut short if it hides a
    /// caller.
    #[inline]
    pub fn walk(
        &mut self,
        sample: &SampleRecord<'_>,
        space: Option<&AddressSpace>,
        batch: &mut Batch,
        event: Option<usize>,
    ) -> StackId {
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
        let whole = match (task, &sample.user) {
            _ if !is_kernel_whole => false,
            (_, None) if innermost_user.is_none() && chain::length(user) == 0 => true,
            (None, _) => false,
            (Some(task), None) if sample.chain.is_empty() => {
                let frame = user_frame(&task, sample.ip, batch);
                self.frames.extend(frame);
                frame.is_some()
            }
            (Some(task), None) => {
                let at_limit = self.chain_limit <= sample.chain.len()
                    && self.chain_limit <= chain::length(sample.chain);
                let chain = (innermost_user, user);
                match event {
                    Some(event) => return self.user_stack(&task, chain, at_limit, batch, event),
                    None => self.walk_user_chain(&task, chain, at_limit, batch),
                }
            }
            (Some(task), Some(state)) => {
                let push = |mapping: &Mapping, address| {
                    let frame = batch.frame(mapping, (sample.pid, address, sample.time));
                    self.frames.push(frame);
                    self.frames.len() < MAX_STACK_DEPTH
                };
                let callers = chain::stretches(user).next().unwrap_or_default().1;
                (self.unwinder).unwind(&task, state, callers, innermost_user, push)
            }
        };
        if whole { StackId::ROOT } else { StackId::CUT }
    }

    /// The chain starts with the interrupted address, of which `ip` is the precise form.
    #[inline]
    fn walk_kernel(&mut self, ip: RuntimeAddr, chain: &[u64]) {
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
            // The first caller comes from a slot that may still hold the return from an earlier call.
            entries.extend((self.is_s390x && !callers.is_empty()).then_some(Entry::Doubt));
            match self.is_power {
                true => chain::add_power_callers(callers, None, |_| true, entries),
                false => chain::add_callers(callers, entries),
            };
        }
        self.frames.extend(entries.iter().map(|entry| {
            entry.link().map_or(DOUBT, |link| Frame {
                image: KERNEL,
                offset: Offset(link.address().0),
            })
        }));
    }

    /// The stack of the user's `chain` in the tally of `event`. A large host has the same few chains
    /// again and again, so each is judged only once in a batch.
    fn user_stack(
        &mut self,
        task: &Task<'_>,
        chain: (Option<RuntimeAddr>, &[u64]),
        at_limit: bool,
        batch: &mut Batch,
        event: usize,
    ) -> StackId {
        let digest = self.digester.digest(task.space, chain, at_limit);
        if let Some(&stack) = batch.tallies[event].chains.get(&digest) {
            return stack;
        }
        let (in_kernel, anonymous) = (self.frames.len(), batch.anonymous_count());
        let empty = match self.walk_user_chain(task, chain, at_limit, batch) {
            true => StackId::ROOT,
            false => StackId::CUT,
        };
        // Generated code changes, and its frames keep their times.
        let can_repeat = batch.anonymous_count() == anonymous;
        let tally = &mut batch.tallies[event];
        let stack = tally.stack(empty, &self.frames[in_kernel..]);
        self.frames.truncate(in_kernel);
        tally.chains.extend(can_repeat.then_some((digest, stack)));
        stack
    }

    /// Adds the frames of `chain`, and tells whether they are the whole stack. `sampled` replaces
    /// the innermost address.
    fn walk_user_chain(
        &mut self,
        task: &Task<'_>,
        (sampled, chain): (Option<RuntimeAddr>, &[u64]),
        at_limit: bool,
        batch: &mut Batch,
    ) -> bool {
        let has_no_gap = self.read_user_chain(task, sampled, chain);
        let is_unmapped = |link: Link| task.space.find(link.address()).is_none();
        let mut entries = self.entries.iter();
        let unmapped = entries.position(|entry| entry.link().is_some_and(is_unmapped));
        self.entries.truncate(unmapped.unwrap_or(usize::MAX));

        let links = self.entries.iter().filter_map(Entry::link);
        let verdict = self.unwinder.judge(task, links, chain.last() == Some(&0));
        let mut left = match verdict {
            Verdict::Whole(count) | Verdict::Coroutine(count) => count,
            Verdict::Cut | Verdict::Open => usize::MAX,
        };
        for entry in &self.entries {
            let Some(mut link) = entry.link() else {
                self.frames.push(DOUBT);
                continue;
            };
            if let Some(address) = sampled.filter(|_| self.frames.is_empty()) {
                link.pc = address.0;
            }
            left -= 1;
            link.is_caller &= left > 0 || !matches!(verdict, Verdict::Coroutine(_));
            let Some(frame) = user_frame(task, link.address(), batch) else {
                return false;
            };
            self.frames.push(frame);
            if left == 0 {
                return true;
            }
        }
        verdict == Verdict::Open && has_no_gap && unmapped.is_none() && !at_limit
    }

    /// Fills `entries`, and tells whether it found no gap.
    fn read_user_chain(
        &mut self,
        task: &Task<'_>,
        sampled: Option<RuntimeAddr>,
        chain: &[u64],
    ) -> bool {
        let entries = &mut self.entries;
        entries.clear();
        let has_no_gap = chain::stretches(chain).all(|(first, callers)| {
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
        if let Some(sampled) = sampled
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
fn user_frame(task: &Task<'_>, address: RuntimeAddr, batch: &mut Batch) -> Option<Frame> {
    let mapping = task.space.find(address)?;
    Some(batch.frame(mapping, (task.pid, address, task.time)))
}
