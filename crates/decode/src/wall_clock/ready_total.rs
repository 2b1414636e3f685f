//! Finds the waits for a CPU where no wake-up is reported, from the total that the kernel keeps.
//!
//! The time from a wake-up to the CPU does not depend on how long the thread has slept. So each wait
//! gets the same amount, as far as it has room.

use super::wait::Wait;

/// A wait that ends while the total is read may or may not be in it, so a difference of up to this
/// many nanoseconds is settled with the next reading.
const MOST_CARRIED: i64 = 50_000_000;

/// What is known of one thread's total.
#[derive(Debug, Default)]
pub(super) struct ReadyTotal {
    /// The time and the value of the last reading.
    last: Option<(u64, u64)>,
    /// The part of the total that no wait has been given. It is negative while waits are ahead.
    owed: i64,
    /// The nanoseconds that each wait got at the last reading that covered any.
    delay: Option<u64>,
}

impl ReadyTotal {
    /// The total of a thread that was forked at `time`.
    pub fn of_new_thread(time: u64) -> Self {
        Self {
            last: Some((time, 0)),
            ..Self::default()
        }
    }

    /// Notes time that is known to be ready. The next reading will hold it too.
    pub fn note(&mut self, ready: u64) {
        self.owed = self.owed.saturating_sub_unsigned(ready);
    }

    /// Takes the kernel's `total` as of `time`, and divides the `ended` waits that it covers.
    pub fn divide(&mut self, time: u64, total: u64, ended: &mut [Wait]) {
        let Some((then, before)) = self.last.replace((time, total)) else {
            self.owed = 0;
            return;
        };
        let is_open = |wait: &Wait| wait.ready_since.is_none() && wait.to <= time;
        let covered = ended.iter().filter(|wait| is_open(wait) && wait.to > then);
        let mut rooms = Vec::from_iter(covered.map(Wait::room_for_ready));
        let owed = (self.owed).saturating_add_unsigned(total.saturating_sub(before));
        let given = owed.max(0).cast_unsigned().min(rooms.iter().sum());
        self.owed = (owed.saturating_sub_unsigned(given)).clamp(-MOST_CARRIED, MOST_CARRIED);
        if !rooms.is_empty() {
            self.delay = Some(level(&mut rooms, given));
        }
        for wait in ended.iter_mut().filter(|wait| is_open(wait)) {
            self.apply_delay(wait);
        }
    }

    pub fn has_covered_a_wait(&self) -> bool {
        self.delay.is_some()
    }

    /// Divides a wait that no reading covers like the last ones that a reading did cover.
    pub fn extrapolate(&mut self, wait: &mut Wait) {
        let ready = self.apply_delay(wait);
        self.note(ready);
    }

    fn apply_delay(&self, wait: &mut Wait) -> u64 {
        let ready = self.delay.unwrap_or(0).min(wait.room_for_ready());
        wait.ready_since = Some(wait.to - ready);
        ready
    }
}

/// The level to which `amount` fills the `rooms`.
fn level(rooms: &mut [u64], mut amount: u64) -> u64 {
    rooms.sort_unstable();
    for (full, &room) in rooms.iter().enumerate() {
        let share = amount / (rooms.len() - full) as u64;
        if share <= room {
            return share;
        }
        amount -= room;
    }
    0
}
