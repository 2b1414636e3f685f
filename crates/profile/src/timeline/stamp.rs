//! The ids by which a cell refers to its slice and its labels.

/// An index into [`Profile::slices`](crate::Profile::slices).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SliceId(pub(super) u32);

/// An index into [`Profile::all_labels`](crate::Profile::all_labels).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelsId(pub(super) u32);

impl SliceId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl LabelsId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The time and the owner of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub slice: SliceId,
    pub labels: LabelsId,
}
