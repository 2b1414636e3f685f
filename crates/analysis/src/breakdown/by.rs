//! What samples can be divided by.

use profile::{Context, Profile};

use crate::Facet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// The name that the thread had at the time.
    Thread,
    Cgroup,
    State,
    Time,
    Tgid,
    Tid,
    Cpu,
}

impl By {
    pub const ALL: [Self; 7] = [
        Self::Thread,
        Self::Cgroup,
        Self::State,
        Self::Time,
        Self::Tgid,
        Self::Tid,
        Self::Cpu,
    ];

    /// Its name, which is also the tag of the word that selects by it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Cgroup => "cgroup",
            Self::State => "state",
            Self::Time => "time",
            Self::Tgid => "tgid",
            Self::Tid => "tid",
            Self::Cpu => "cpu",
        }
    }

    /// The part of a timeline that it needs. The ids need none, since contexts hold them.
    pub fn facet(self) -> Option<Facet> {
        match self {
            Self::Thread => Some(Facet::Thread),
            Self::Cgroup => Some(Facet::Cgroup),
            Self::State => Some(Facet::State),
            Self::Time => Some(Facet::Time),
            Self::Tgid | Self::Tid | Self::Cpu => None,
        }
    }

    /// Whether any count of `profile` has no value for it.
    pub fn is_lacking_in(self, profile: &Profile) -> bool {
        match self.facet() {
            Some(facet) => facet.is_lacking_in(profile),
            None => (profile.samples()).any(|s| s.count > 0 && self.id_in(s.context).is_none()),
        }
    }

    pub(super) fn id_in(self, context: Context) -> Option<u32> {
        match self {
            Self::Tgid => context.tgid,
            Self::Tid => context.tid,
            Self::Cpu => context.cpu,
            Self::Thread | Self::Cgroup | Self::State | Self::Time => None,
        }
    }

    /// Whether its values are listed in their own order, and not by their samples.
    pub(crate) fn has_own_order(self) -> bool {
        matches!(self, Self::Time | Self::Cpu)
    }
}
