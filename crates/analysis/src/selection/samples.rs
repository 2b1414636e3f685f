//! The items of a selection.

use profile::{Cell, Frame, StackId};

use crate::NameId;

/// Selected samples that have one stack, one column and one application.
#[derive(Clone, Copy, Debug)]
pub struct SelectedSample {
    pub column: usize,
    pub app: NameId,
    pub stack: StackId,
    pub leaf: Frame,
    pub count: u64,
}

pub struct SelectedArc {
    pub column: usize,
    pub(super) app: NameId,
    pub caller: Frame,
    pub callee: Frame,
    pub count: u64,
}

/// The part of some selected samples that has one slice of time and one set of labels.
#[derive(Clone, Copy, Debug)]
pub struct SelectedCell {
    pub sample: SelectedSample,
    /// The cell as the profile has it, from which dimensions read their values.
    pub stored: Cell,
}
