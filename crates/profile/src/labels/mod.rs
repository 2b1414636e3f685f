//! Whose a count is and what it was for, as keys and values.

mod key;
mod latency;
mod state;
mod waker;

use std::sync::Arc;

pub use self::key::LabelKey;
pub use self::latency::Latency;
pub use self::state::{State, WaitKind};
pub use self::waker::{Interrupt, Waker};

/// A value for each key that the recording noted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels([Option<Arc<str>>; LabelKey::ALL.len()]);

impl Labels {
    /// The value for a key that the recording notes, but could not find out.
    pub const UNKNOWN: &str = "[unknown]";

    pub fn with(mut self, key: LabelKey, value: impl Into<Arc<str>>) -> Self {
        self.0[key as usize] = Some(value.into());
        self
    }

    pub fn without(mut self, key: LabelKey) -> Self {
        self.0[key as usize] = None;
        self
    }

    pub fn get(&self, key: LabelKey) -> Option<&str> {
        self.0[key as usize].as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (LabelKey, &Arc<str>)> {
        let values = LabelKey::ALL.into_iter().zip(&self.0);
        values.filter_map(|(key, value)| Some((key, value.as_ref()?)))
    }

    pub fn state(&self) -> Option<State> {
        let name = self.get(LabelKey::State)?;
        State::ALL.into_iter().find(|state| state.name() == name)
    }

    pub fn wait(&self) -> Option<WaitKind> {
        let name = self.get(LabelKey::Wait)?;
        WaitKind::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn waker(&self) -> Option<Waker<'_>> {
        Waker::parse(self.get(LabelKey::Waker)?)
    }

    pub fn latency(&self) -> Option<Latency> {
        Latency::parse(self.get(LabelKey::Latency)?)
    }
}

impl<V: Into<Arc<str>>> FromIterator<(LabelKey, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (LabelKey, V)>>(pairs: I) -> Self {
        let add = |labels: Self, (key, value)| labels.with(key, value);
        pairs.into_iter().fold(Self::default(), add)
    }
}
