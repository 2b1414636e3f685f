//! The options that decide which frames are named, and how.

use symbols::{Demangling, Rules};

use super::symbol_filter::SymbolFilter;

/// Which frames get names. The frames of selected arcs always do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The frames that samples fell in.
    Leaves,
    /// The frames that samples fell in, and all their callers.
    Stacks,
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
