//! The step from a frame to its caller's, as it is cached for each address.

use std::hash::{Hash, Hasher};

use gimli::{CfaRule, RegisterRule};
use runtimes::hotspot::FrameShape;

/// How to get from a frame to its caller's.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Rule(Rule),
    /// The frame has no caller.
    Outermost,
    /// Go has left a goroutine's stack here, so the callers are lost. Only its scheduler lacks none.
    LeftGoroutine,
    /// Nothing called from here: the address was put on a coroutine's new stack.
    Planted,
    /// The code has its frame in the chain, or nothing better is known of it.
    FollowChain,
    /// Like `FollowChain`, in what may be HotSpot's interpreter.
    Interpreted,
    /// Like `Interpreted`, where the JVM says so. The frame tells which method it runs.
    Interpreter,
    /// A stub stands for the callers of a virtual thread, which the JVM has moved to its heap.
    CallersInHeap,
    Fixed(FixedFrame),
    /// HotSpot's code on an architecture with a link register.
    Shaped {
        shape: FrameShape,
        keeps_chain: bool,
    },
    /// The code has moved to another stack and made no frame, so the chain skips its caller.
    HidesCaller,
    /// Nothing describes this code, though its neighbours are described. It is probably
    /// assembly with no frame of its own, where following the chain would skip its caller.
    Unknown,
}

impl Step {
    /// Whether the next entry in the kernel's chain is this frame's caller.
    pub fn keeps_chain(&self) -> bool {
        match self {
            Self::Rule(rule) => rule.keeps_chain,
            Self::Fixed(frame) => frame.keeps_chain,
            Self::Shaped { keeps_chain, .. } => *keeps_chain,
            Self::FollowChain | Self::Interpreted | Self::Interpreter => true,
            Self::Outermost
            | Self::LeftGoroutine
            | Self::Planted
            | Self::HidesCaller
            | Self::CallersInHeap
            | Self::Unknown => false,
        }
    }

    pub fn has_role(&self, role: GoRole) -> bool {
        matches!(self, Self::Rule(rule) if rule.go_role == Some(role))
    }
}

/// A frame as its machine code shows it. Positions are bytes above the stack pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct FixedFrame {
    pub return_at: u32,
    /// Where the caller's frame pointer is, unless it is still in its register.
    pub pointer_at: Option<u32>,
    pub keeps_chain: bool,
    /// Whether the code is a method that HotSpot compiled.
    pub is_java: bool,
    /// Whether to follow the chain if no return address lies at `return_at`.
    pub may_be_chained: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Rule {
    pub cfa: CfaRule<usize>,
    pub saved: SavedRegisters,
    pub return_address: u8,
    /// The caller was interrupted, so its address is no return address.
    pub is_signal_frame: bool,
    pub keeps_chain: bool,
    pub go_role: Option<GoRole>,
    pub encoding: gimli::Encoding,
    pub section: Section,
}

/// The rule for each slot that has one. Other registers keep their values.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct SavedRegisters {
    /// Nearly every rule is a small offset from the canonical frame address. Those rules take
    /// little room, and can be applied in any order.
    nearby: [(u8, i16); 12],
    nearby_count: u8,
    pub others: Box<[(u8, RegisterRule<usize>)]>,
}

impl SavedRegisters {
    /// Slots, each with the offset at which it is saved.
    #[inline]
    pub fn nearby(&self) -> &[(u8, i16)] {
        &self.nearby[..self.nearby_count.into()]
    }

    pub fn of(&self, wanted: u8) -> Option<RegisterRule<usize>> {
        let nearby = self.nearby().iter();
        let nearby = nearby.map(|&(slot, offset)| (slot, RegisterRule::Offset(offset.into())));
        let mut all = nearby.chain(self.others.iter().cloned());
        all.find_map(|(slot, rule)| (slot == wanted).then_some(rule))
    }
}

impl From<&[(u8, RegisterRule<usize>)]> for SavedRegisters {
    fn from(rules: &[(u8, RegisterRule<usize>)]) -> Self {
        let (mut saved, mut others) = (Self::default(), Vec::new());
        for &(slot, ref rule) in rules {
            if let &RegisterRule::Offset(offset) = rule
                && let Ok(offset) = offset.try_into()
                && let Some(free) = saved.nearby.get_mut(usize::from(saved.nearby_count))
            {
                *free = (slot, offset);
                saved.nearby_count += 1;
            } else {
                others.push((slot, rule.clone()));
            }
        }
        saved.others = others.into();
        saved
    }
}

/// The functions of Go's runtime that bear on how the rest of a stack is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GoRole {
    /// When this function runs, the thread has put its goroutine aside, and works for none.
    Scheduler,
    /// C calls Go through this function. In later releases it links two frame records, and the inner
    /// one has a register of the caller's in the place of a return address.
    EntryFromC,
}

impl Hash for Rule {
    /// gimli's rules have no hash. Their offsets are what differs in nearly all of them.
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.cfa {
            CfaRule::RegisterAndOffset { offset, .. } => offset.hash(state),
            CfaRule::Expression(at) => at.offset.hash(state),
        }
        self.saved.nearby().hash(state);
        for (slot, rule) in &self.saved.others {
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
    /// `.debug_frame` in the debug file.
    InDebugFile,
}
