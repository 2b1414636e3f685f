//! Selecting samples by the outermost and the innermost functions of their stacks, as a zoom in a
//! flame graph does.

use profile::StackId;

use crate::{FunctionId, NamedCode, ResolvedFunction, shown};

/// Stands for the missing outer frames of a stack.
pub const CUT_SHORT: &str = "[cut short]";

/// `--stack-begins` and `--stack-ends`, as printed names with the outermost first. `NAME@FILE`
/// is the function of that name in one image.
#[derive(Debug)]
pub struct StackEnds {
    pub begins: Vec<String>,
    pub ends: Vec<String>,
}

impl StackEnds {
    pub fn accept_all(&self) -> bool {
        self.begins.is_empty() && self.ends.is_empty()
    }

    /// For each stack of the profile, whether it has selected samples and both ends. `code` must have
    /// been named with [`Reach::Stacks`](crate::Reach::Stacks).
    pub fn accepted(&self, code: &NamedCode) -> Vec<bool> {
        let begun = self.names_begun(code);
        let mut accepted = vec![false; begun.len()];
        for sample in &code.selection.samples {
            accepted[sample.stack.index()] = begun[sample.stack.index()] == Some(self.begins.len())
                && self.is_end_of(code, sample.stack);
        }
        accepted
    }

    /// For each stack, how many of `begins` it starts with, or `None` once it has departed from them.
    fn names_begun(&self, code: &NamedCode) -> Vec<Option<usize>> {
        let stacks = &code.selection.profile.stacks;
        let mut begun = vec![Some(0); stacks.id_count()];
        if let Some(first) = self.begins.first() {
            begun[StackId::CUT.index()] = (first == CUT_SHORT).then_some(1);
        }
        let step = |count: usize, &function: &FunctionId| match self.begins.get(count) {
            Some(name) => is_called(code.function(function), name).then_some(count + 1),
            None => Some(count),
        };
        for (stack, callers, _) in stacks.iter() {
            let mut functions = code.functions_on(stack).iter();
            begun[stack.index()] =
                begun[callers.index()].and_then(|count| functions.try_fold(count, step));
        }
        begun
    }

    fn is_end_of(&self, code: &NamedCode, stack: StackId) -> bool {
        let stacks = &code.selection.profile.stacks;
        let outwards = std::iter::successors(Some(stack), |&stack| Some(stacks.split(stack)?.0));
        let mut functions = outwards.flat_map(|stack| code.functions_on(stack).iter().rev());
        (self.ends.iter().rev())
            .all(|name| (functions.next()).is_some_and(|&id| is_called(code.function(id), name)))
    }
}

fn is_called(function: &ResolvedFunction, typed: &str) -> bool {
    let is_its_image = |file: &str| shown(&function.image_name.resolved, false) == file;
    (typed.strip_prefix(function.name()))
        .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('@').is_some_and(is_its_image))
}
