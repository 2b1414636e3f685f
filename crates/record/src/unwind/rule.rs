//! The step from a frame to its caller's, as it is cached for each address.

use std::hash::{Hash, Hasher};

use gimli::{CfaRule, RegisterRule};

/// How to get from a frame to its caller's.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Rule(Rule),
    /// The frame has no caller.
    Outermost,
    /// The code was built without call-frame information.
    FollowChain,
    /// Nothing describes this code, though its neighbours are described. It is probably
    /// assembly with no frame of its own, where following the chain would skip its caller.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub cfa: CfaRule<usize>,
    /// By slot. Other registers keep their values.
    pub saved: Box<[(u8, RegisterRule<usize>)]>,
    pub return_address: u8,
    /// The caller was interrupted, so its address is not that after a call.
    pub is_signal_frame: bool,
    pub encoding: gimli::Encoding,
    pub section: Section,
}

impl Hash for Rule {
    /// gimli's rules have no hash. Their offsets are what differs in nearly all of them.
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.cfa {
            CfaRule::RegisterAndOffset { offset, .. } => offset.hash(state),
            CfaRule::Expression(at) => at.offset.hash(state),
        }
        for (slot, rule) in &self.saved {
            match rule {
                RegisterRule::Offset(offset) => (slot, offset).hash(state),
                RegisterRule::Expression(at) => (slot, at.offset).hash(state),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Section {
    EhFrame,
    DebugFrame,
}
