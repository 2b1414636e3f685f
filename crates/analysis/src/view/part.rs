//! The samples that a view is folded over: all that were selected, or one group's.

use crate::{Group, NamedCode, ResolvedFunction, SelectedArc, SelectedSample};

#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub code: &'a NamedCode<'a>,
    pub samples: &'a [SelectedSample],
    pub arcs: &'a [SelectedArc],
}

impl<'a> Part<'a> {
    pub fn whole(code: &'a NamedCode<'a>) -> Self {
        Self {
            code,
            samples: &code.selection.samples,
            arcs: &code.selection.arcs,
        }
    }

    /// `group` must be of the selection that `code` names.
    pub fn of_group(code: &'a NamedCode<'a>, group: &'a Group) -> Self {
        Self {
            code,
            samples: &group.samples,
            arcs: &group.arcs,
        }
    }

    /// The samples that fell in a function, each with that function.
    pub fn named(self) -> impl Iterator<Item = (&'a SelectedSample, &'a ResolvedFunction<'a>)> {
        self.samples.iter().filter_map(move |sample| {
            let innermost = self.code.functions_on(sample.stack).last()?;
            Some((sample, self.code.function(*innermost)))
        })
    }

    /// The samples that fell in a function which the symbol filter lets through.
    pub fn selected(self) -> impl Iterator<Item = (&'a SelectedSample, &'a ResolvedFunction<'a>)> {
        self.named().filter(|(_, function)| function.is_selected)
    }
}
