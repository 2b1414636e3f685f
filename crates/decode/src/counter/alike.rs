//! Counts a run of samples without callers that differ only in address and time. Most are at a few
//! hot addresses, each of which is looked up only once in a slice.

use profile::{Frame, Offset, RuntimeAddr, StackId, Stamp, Unplaced};

use super::Counter;
use crate::Mode;
use crate::batch::KERNEL;

/// The samples at one address that have yet to be counted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Repeats {
    address: RuntimeAddr,
    stack: StackId,
    samples: u32,
}

/// Working space, with a place for each bit of a `u64`.
pub(super) type RepeatTable = [Repeats; u64::BITS as usize];

pub(super) const NO_REPEATS: RepeatTable = [Repeats {
    address: RuntimeAddr(0),
    stack: StackId::ROOT,
    samples: 0,
}; _];

impl Counter {
    /// `samples` are the addresses and the times of those that are like the last one.
    #[inline]
    pub fn count_alike(&mut self, mode: Mode, samples: impl Iterator<Item = (RuntimeAddr, u64)>) {
        let Some(route) = &self.route else { return };
        let (event, sampler, labels) = (route.event, route.sampler, route.labels);
        let (mut stamp, mut times, mut used, mut taken) = (None, 0..0, 0_u64, 0);
        for (address, time) in samples {
            taken += 1;
            if !times.contains(&time) {
                self.count_repeats(std::mem::take(&mut used), stamp);
                let (slice, its_times) = self.batch.tallies[event].slice(self.origin, time);
                (stamp, times) = (Some(Stamp { slice, labels }), its_times);
            }
            // Instructions are aligned on some machines.
            let place = ((address.0 ^ address.0 >> 6) % u64::from(u64::BITS)) as usize;
            let known = &mut self.repeats[place];
            if used >> place & 1 == 1 && known.address == address {
                known.samples += 1;
                continue;
            }
            self.count_repeats(used & 1 << place, stamp);
            used &= !(1 << place);
            let Some((stack, can_repeat)) = self.stack_at(mode, address, time) else {
                self.unplaced(event, Unplaced::NoMapping);
                continue;
            };
            self.repeats[place] = Repeats {
                address,
                stack,
                samples: 1,
            };
            match can_repeat {
                true => used |= 1 << place,
                false => self.count_repeats(1 << place, stamp),
            }
        }
        self.count_repeats(used, stamp);
        self.taken[sampler] += taken;
    }

    /// Also tells whether later samples there have the same stack. In generated code they do not,
    /// since its frames keep their times.
    #[inline]
    fn stack_at(&mut self, mode: Mode, address: RuntimeAddr, time: u64) -> Option<(StackId, bool)> {
        let route = self.route.as_ref()?;
        let (frame, can_repeat) = if mode == Mode::Kernel {
            let (image, offset) = (KERNEL, Offset(address.0));
            (Frame { image, offset }, true)
        } else {
            let mapping = route.space.as_ref()?.find(address)?;
            let frame = self.batch.frame(mapping, (route.key.pid, address, time));
            (frame, mapping.code.image().is_some())
        };
        let stacks = &mut self.batch.tallies[route.event].profile.stacks;
        Some((stacks.push(StackId::ROOT, frame), can_repeat))
    }

    /// Counts the repeats whose bits are set in `places`.
    #[inline]
    fn count_repeats(&mut self, mut places: u64, stamp: Option<Stamp>) {
        while places != 0
            && let (Some(route), Some(stamp)) = (&self.route, stamp)
        {
            let Repeats { stack, samples, .. } = self.repeats[places.trailing_zeros() as usize];
            let worth = (
                samples.into(),
                self.remainders.counts(route.weight, samples.into()),
            );
            self.batch.tallies[route.event].count(route.context, stack, stamp, worth);
            places &= places - 1;
        }
    }
}
