//! How many samples each role has taken.

use profile::EventId;

use crate::sample::Role;

#[derive(Debug, Default)]
pub(crate) struct Taken {
    by_event: Vec<u64>,
    running: u64,
    /// The switches that the samples of all periods stand for.
    pub switches: u64,
}

impl Taken {
    pub fn new(events: usize) -> Self {
        Self {
            by_event: vec![0; events],
            ..Self::default()
        }
    }

    pub fn has_event(&self, event: EventId) -> bool {
        (event.0 as usize) < self.by_event.len()
    }

    #[inline]
    pub fn add(&mut self, role: Role, samples: u64) {
        let sum = match role {
            Role::Count(event) => self.by_event.get_mut(event.0 as usize),
            Role::Running => Some(&mut self.running),
            Role::Switches { period } => return self.switches += samples * u64::from(period),
            _ => None,
        };
        if let Some(sum) = sum {
            *sum += samples;
        }
    }

    pub fn of(&self, role: Role) -> u64 {
        match role {
            Role::Count(event) => self.by_event.get(event.0 as usize).copied().unwrap_or(0),
            Role::Running => self.running,
            _ => 0,
        }
    }
}
