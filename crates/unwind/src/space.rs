//! One process's executable mappings.

use std::sync::Arc;

use profile::{Offset, RuntimeAddr};

use crate::code::Code;

/// A range of addresses, and the code that is there.
#[derive(Clone, Debug)]
pub struct Mapping {
    pub start: RuntimeAddr,
    pub end: RuntimeAddr,
    /// Where in the code `start` lies.
    pub offset: Offset,
    pub code: Arc<Code>,
}

impl Mapping {
    #[inline]
    pub fn offset_of(&self, address: RuntimeAddr) -> Offset {
        Offset(self.offset.0.wrapping_add(address.0 - self.start.0))
    }
}

/// Mappings in ascending order, without overlaps. Parent and child share the list until either
/// maps something.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace(Arc<Vec<Mapping>>);

impl AddressSpace {
    #[inline]
    pub fn find(&self, address: RuntimeAddr) -> Option<&Mapping> {
        let first_not_below = self.0.partition_point(|mapping| mapping.end <= address);
        self.0
            .get(first_not_below)
            .filter(|mapping| mapping.start <= address)
    }

    /// The kernel reports no unmapping, so a new mapping replaces whatever it covers.
    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        let mappings = Arc::make_mut(&mut self.0);
        let first = mappings.partition_point(|old| old.end <= new.start);
        let after = mappings.partition_point(|old| old.start < new.end);
        let covered = &mappings[first..after];
        let below = covered.first().filter(|old| old.start < new.start);
        let below = below.map(|old| Mapping {
            end: new.start,
            ..old.clone()
        });
        let above = covered.last().filter(|old| old.end > new.end);
        let above = above.map(|old| Mapping {
            start: new.end,
            offset: old.offset_of(new.end),
            ..old.clone()
        });
        mappings.splice(first..after, below.into_iter().chain([new]).chain(above));
    }
}
