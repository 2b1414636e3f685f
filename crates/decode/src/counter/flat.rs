//! Counts a run of flat samples that differ only in address and time. Most are at a few hot
//! addresses, each of which is looked up only once in a slice.

use profile::{RuntimeAddr, StackId, Stamp, Unplaced};

use super::attribution::Attribution;
use crate::batch::Batch;
use crate::frames::in_kernel;
use crate::origin::Origin;
use crate::sample::Mode;
use crate::weight::Remainders;

/// What all samples of a run share, and where their counts go.
pub(super) struct Run<'a> {
    pub attribution: &'a Attribution,
    pub mode: Mode,
    pub origin: Option<Origin>,
    pub remainders: &'a mut Remainders,
    pub batch: &'a mut Batch,
}

/// The stack of a flat sample.
struct Leaf {
    stack: StackId,
    /// Whether later samples at the same address have the same stack. In generated code they do
    /// not, since its frames keep their times.
    can_repeat: bool,
}

impl Run<'_> {
    #[inline]
    fn leaf_at(&mut self, address: RuntimeAddr, time: u64) -> Option<Leaf> {
        let (frame, can_repeat) = if self.mode == Mode::Kernel {
            (in_kernel(address), true)
        } else {
            let mapping = self.attribution.space.as_ref()?.find(address)?;
            let pid = self.attribution.key.thread().pid;
            let frame = self.batch.kinds.frame(mapping, address, pid, time);
            (frame, mapping.code.image().is_some())
        };
        let stacks = &mut self.batch.counts(self.attribution.event).profile.stacks;
        let stack = stacks.push(StackId::ROOT, frame);
        Some(Leaf { stack, can_repeat })
    }

    #[inline]
    fn add(&mut self, stack: StackId, stamp: Stamp, samples: u64) {
        let counts = self.remainders.counts(self.attribution.weight, samples);
        let of_event = self.batch.counts(self.attribution.event);
        of_event.note_received(samples);
        of_event.add(self.attribution.context, stack, stamp, counts);
    }
}

/// The samples at one address that have yet to be counted.
#[derive(Clone, Copy, Debug)]
struct Repeats {
    address: RuntimeAddr,
    stack: StackId,
    samples: u32,
}

/// A hash table of addresses, with one slot for each bit of a `u64`. It is empty between runs.
#[derive(Debug)]
pub(super) struct FlatCounter([Repeats; u64::BITS as usize]);

impl Default for FlatCounter {
    fn default() -> Self {
        let unused = Repeats {
            address: RuntimeAddr(0),
            stack: StackId::ROOT,
            samples: 0,
        };
        Self([unused; _])
    }
}

impl FlatCounter {
    /// Counts all `samples`, each an address and a time, and returns how many there were.
    #[inline]
    pub fn count(
        &mut self,
        mut run: Run<'_>,
        samples: impl Iterator<Item = (RuntimeAddr, u64)>,
    ) -> u64 {
        let Attribution { event, labels, .. } = *run.attribution;
        let (mut samples, mut taken) = (samples.peekable(), 0);
        while let Some(&(_, first_time)) = samples.peek() {
            let slice = run.batch.counts(event).slice(run.origin, first_time);
            let stamp = Stamp {
                slice: slice.id,
                labels,
            };
            // A sample from before the run's start has the first slice, though not one of its times.
            let is_in_slice = |time| slice.times.contains(&time) || time == first_time;
            // A bit for each slot that holds samples.
            let mut used = 0_u64;
            while let Some((address, time)) = samples.next_if(|&(_, time)| is_in_slice(time)) {
                taken += 1;
                // Instructions are aligned on some machines.
                let slot = (address.0 ^ address.0 >> 6) % u64::from(u64::BITS);
                let (repeats, is_used) = (&mut self.0[slot as usize], used >> slot & 1 == 1);
                if is_used && repeats.address == address {
                    repeats.samples += 1;
                    continue;
                }
                match run.leaf_at(address, time) {
                    None => run.batch.counts(event).note_unplaced(Unplaced::NoMapping),
                    Some(leaf) if !leaf.can_repeat => run.add(leaf.stack, stamp, 1),
                    Some(Leaf { stack, .. }) => {
                        if is_used {
                            run.add(repeats.stack, stamp, repeats.samples.into());
                        }
                        used |= 1 << slot;
                        *repeats = Repeats {
                            address,
                            stack,
                            samples: 1,
                        };
                    }
                }
            }
            while used != 0 {
                let repeats = self.0[used.trailing_zeros() as usize];
                run.add(repeats.stack, stamp, repeats.samples.into());
                used &= used - 1;
            }
        }
        taken
    }
}
