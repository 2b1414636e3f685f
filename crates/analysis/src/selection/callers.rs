//! How much a selection knows of its samples' callers.

use profile::StackId;

use super::selected::SampleSelection;
use crate::is_traced;

/// What a profile knows of its samples' callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallerInfo {
    Recorded,
    /// Some or all of the profile has only pairs of caller and callee, as OProfile stores them.
    ArcsOnly,
    Absent,
}

impl CallerInfo {
    /// Why samples have no callers, if they were not recorded with their stacks.
    pub fn lack(self) -> Option<&'static str> {
        match self {
            Self::Recorded => None,
            Self::ArcsOnly => Some(
                "this session has only call arcs, not whole stacks, so its functions are shown \
                 without callers",
            ),
            Self::Absent => {
                Some("this session has no stacks, so its functions are shown without callers")
            }
        }
    }
}

impl SampleSelection {
    pub fn stacks(&self) -> CallerInfo {
        let mut stacks = self.profile.stacks.iter();
        if self.profile.loose_arcs().len() > 0 {
            CallerInfo::ArcsOnly
        } else if stacks.any(|(_, callers, _)| callers != StackId::ROOT) {
            CallerInfo::Recorded
        } else {
            CallerInfo::Absent
        }
    }

    /// The share of the samples whose stacks lack their outer frames, or have no caller at all.
    pub fn share_of_cut_stacks(&self) -> f64 {
        let mut is_cut = vec![false; self.profile.stacks.id_count()];
        is_cut[StackId::CUT.index()] = true;
        for (stack, callers, _) in self.profile.stacks.iter() {
            is_cut[stack.index()] = is_cut[callers.index()];
        }
        let lacks_callers = |stack: StackId| {
            is_cut[stack.index()] || self.profile.stacks.frames(stack).nth(1).is_none()
        };
        // The counts of calls and of their time would drown the samples.
        let is_of_calls = |column: usize| is_traced(&self.columns[column].event);
        let total = |only_cut: bool| {
            let samples = self
                .samples
                .iter()
                .filter(|s| is_of_calls(s.column) == is_of_calls(0))
                .filter(|s| !only_cut || lacks_callers(s.stack));
            samples.fold(0u64, |sum, sample| sum.saturating_add(sample.count))
        };
        crate::share(total(true), total(false))
    }
}
