//! What a timeline tells about a count.

use profile::{LabelKey, Profile};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facet {
    Time,
    Thread,
    Cgroup,
    State,
}

impl Facet {
    pub fn key(self) -> Option<LabelKey> {
        match self {
            Self::Time => None,
            Self::Thread => Some(LabelKey::Thread),
            Self::Cgroup => Some(LabelKey::Cgroup),
            Self::State => Some(LabelKey::State),
        }
    }

    pub fn is_lacking_in(self, profile: &Profile) -> bool {
        match self.key() {
            Some(key) => profile.lacks_label(key),
            None => profile.lacks_times(),
        }
    }
}
