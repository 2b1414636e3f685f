//! Names that a compiler gave only after its samples had been stored as anonymous.

use std::collections::HashMap;

use profile::{Frame, ImageKind, NamedFrame, Profile, Rewrite, RuntimeAddr};

/// An address in the anonymous region that begins at `region`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RegionAddress {
    pub region: RuntimeAddr,
    pub address: RuntimeAddr,
}

/// The named frames, by pid and address.
#[derive(Default)]
pub(super) struct LateNames(pub HashMap<(u32, RegionAddress), NamedFrame>);

impl Rewrite for LateNames {
    fn replacement(&self, stored: &Profile, frame: Frame) -> Option<NamedFrame> {
        let ImageKind::Anonymous { tgid, start, .. } = stored.image(frame.image).kind else {
            return None;
        };
        let address = RegionAddress {
            region: start,
            address: RuntimeAddr(start.0.wrapping_add(frame.offset.0)),
        };
        self.0.get(&(tgid, address)).cloned()
    }
}
