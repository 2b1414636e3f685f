//! Unwinds a copy of the user's stack from call-frame information.
//!
//! The copy lives only in memory. Each image's table is asked for once, and each address's rule
//! is worked out once.

mod arch;
mod elf;
mod frame;
mod power;
mod rule;
mod table;
#[cfg(all(test, target_endian = "little"))]
mod tests;
mod undescribed;

use std::sync::{Arc, Weak};

use gimli::UnwindContext;
use indexmap::IndexSet;
use profile::{Offset, RuntimeAddr};

pub use arch::register_mask;
pub(crate) use power::PowerCallers;
pub use table::CallFrameTable;

use self::arch::Arch;
use self::frame::{Frame, Reached};
use self::rule::Step;
use crate::space::AddressSpace;
use crate::{Backing, Code, HashMap, ImageBytes, Mapping, UserState};

/// The cache of steps is emptied at this size, when most belong to programs that have ended.
const MOST_STEPS: usize = 1 << 16;

#[derive(Debug)]
struct KnownImage {
    code: Weak<Code>,
    table: Arc<CallFrameTable>,
    /// Indexes into [`KnownSteps::steps`].
    steps: HashMap<Offset, u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Unwinder {
    known: KnownSteps,
    restored: Vec<(u8, Option<u64>)>,
}

#[derive(Debug, Default)]
struct KnownSteps {
    images: HashMap<usize, KnownImage>,
    /// Thousands of addresses share a few hundred steps, which are few enough to stay in the CPU's cache.
    steps: IndexSet<Step, foldhash::fast::RandomState>,
    context: UnwindContext<usize>,
}

impl Unwinder {
    pub fn forget_unmapped_code(&mut self) {
        let KnownSteps { images, steps, .. } = &mut self.known;
        images.retain(|_, image| image.code.strong_count() > 0);
        if steps.len() > MOST_STEPS {
            steps.clear();
            images.values_mut().for_each(|image| image.steps.clear());
        }
    }

    /// Gives each frame to `push`, innermost first, while that returns true. Returns whether the
    /// outermost was reached. `sampled` replaces the innermost frame's address.
    pub fn unwind(
        &mut self,
        state: &UserState<'_>,
        mut sampled: Option<RuntimeAddr>,
        space: &AddressSpace,
        mut push: impl FnMut(&Mapping, RuntimeAddr) -> bool,
    ) -> bool {
        let arch = Arch::of_process(state.is_32_bit);
        let Some((arch, mut frame)) = arch.and_then(|a| Some((a, Frame::innermost(a, state)?)))
        else {
            sampled.and_then(|address| Some(push(space.find(address)?, address)));
            return false;
        };
        let restored = &mut self.restored;
        while let Some(pc) = frame.pc() {
            if pc == 0 {
                return true;
            }
            let interrupted = frame.reached == Reached::Interrupt;
            let address = RuntimeAddr(if interrupted { pc } else { pc - 1 });
            let Some(mapping) = space.find(address) else {
                break;
            };
            let (step, table) = self.known.at(mapping, address, arch);
            let is_signal_frame = matches!(step, Step::Rule(rule) if rule.is_signal_frame);
            // Nothing called a signal trampoline: the handler returns to its first byte.
            let shown = sampled.take().unwrap_or(if is_signal_frame {
                RuntimeAddr(pc)
            } else {
                address
            });
            if !space
                .find(shown)
                .is_some_and(|mapping| push(mapping, shown))
            {
                break;
            }
            let sp = frame.sp();
            let stepped = match (step, table) {
                (Step::Outermost, _) => return true,
                (Step::Rule(rule), Some(table)) => frame.step_by_rule(rule, table, restored),
                (Step::FollowChain, _) => frame.step_by_chain(),
                _ => return frame.is_at_end_of_chain(),
            };
            // Only an interrupted function can be without a frame of its own.
            let in_place = interrupted && frame.sp() == sp && frame.pc() != Some(pc);
            let advances = frame.sp() > sp || in_place || is_signal_frame || frame.pc() == Some(0);
            if stepped.is_none() || !advances {
                break;
            }
        }
        // The sample itself counts, whatever its registers are worth.
        sampled.and_then(|address| Some(push(space.find(address)?, address)));
        false
    }
}

impl KnownSteps {
    fn at(
        &mut self,
        mapping: &Mapping,
        address: RuntimeAddr,
        arch: &Arch,
    ) -> (&Step, Option<&CallFrameTable>) {
        let Backing::Image(_, contents) = &mapping.code.backing else {
            return (&Step::FollowChain, None);
        };
        let KnownImage { table, steps, .. } =
            self.images
                .entry(mapping.code.key())
                .or_insert_with(|| KnownImage {
                    code: Arc::downgrade(&mapping.code),
                    table: match mapping.code.reader() {
                        Some(reader) => reader.call_frames(),
                        None => Arc::new(CallFrameTable::load(contents)),
                    },
                    steps: HashMap::default(),
                });
        let offset = mapping.offset_of(address);
        let index = *steps.entry(offset).or_insert_with(|| {
            let rule = match contents {
                ImageBytes::Bytes(vdso) => undescribed::at_signal_return(arch, vdso, offset),
                _ => None,
            };
            let described = || table.step_at(offset, arch, &mut self.context);
            let step = rule.map_or_else(described, Step::Rule);
            self.steps.insert_full(step).0 as u32
        });
        (&self.steps[index as usize], Some(table))
    }
}
