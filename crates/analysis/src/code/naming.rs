//! The options that decide which frames are named, and how.

use symbols::{Demangling, Rules};

use crate::HashSet;

/// Which frames get names. The frames of selected arcs always do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The frames that samples fell in.
    Leaves,
    /// The frames that samples fell in, and all their callers.
    Stacks,
}

/// `--include-symbols` and `--exclude-symbols`, as mangled names. Folded functions go by any of
/// their names.
#[derive(Clone, Debug, Default)]
pub struct SymbolFilter {
    included: HashSet<String>,
    excluded: HashSet<String>,
}

impl SymbolFilter {
    pub fn new(included: Vec<String>, excluded: Vec<String>) -> Self {
        Self {
            included: included.into_iter().collect(),
            excluded: excluded.into_iter().collect(),
        }
    }

    pub(super) fn admits(&self, name: &str) -> bool {
        let is_in = |list: &HashSet<String>| {
            list.contains(name) || symbols::true_names(name).any(|one| list.contains(one))
        };
        (self.included.is_empty() || is_in(&self.included)) && !is_in(&self.excluded)
    }
}

/// How frames are turned into functions.
#[derive(Clone, Debug)]
pub struct Naming {
    pub rules: Rules,
    pub demangling: Demangling,
    pub filter: SymbolFilter,
    pub reach: Reach,
    /// Makes a frame of each inlined call.
    pub inline: bool,
    /// Keeps the builds of a path apart, as a view that shows addresses must. Otherwise their
    /// functions of one name are one function.
    pub by_build: bool,
}

impl Default for Naming {
    /// Names the frames that samples fell in, as `opreport --symbols` does.
    fn default() -> Self {
        Self {
            rules: Rules::Full,
            demangling: Demangling::Normal,
            filter: SymbolFilter::default(),
            reach: Reach::Leaves,
            inline: false,
            by_build: false,
        }
    }
}
