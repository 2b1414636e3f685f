//! Reads the counters, and tells what they have counted since the last block.

use std::collections::BTreeMap;
use std::time::Duration;

use events::Choice;
use profile::Notice;

use crate::block::{Block, CountRow, TimeSpan};
use crate::counters::{AllCounters, Readings, RowKey};
use crate::error::Result;
use crate::mode::RunMode;
use crate::split::{RowAccounts, WATCH_INTERVAL};

const HOW_DIVIDED: &str = "Dividing it by the kernel's clock ticks, as time(1) does. \
                           That is good to some 10 ms for each process, and a shorter one may \
                           count wholly as user time.";
const UNDIVIDED: &str = "The split into user and kernel time cannot be had: the kernel's \
                         accounts do not match the time that was counted, as when a task ends \
                         unseen. Such a row gives the sum of both, and is labelled";

pub struct Results {
    events: Vec<Choice>,
    pub counters: AllCounters,
    /// Whether each CPU or thread has rows of its own.
    keeps_apart: bool,
    /// The readings at the end of the last block.
    last_readings: Readings,
    /// When the last block ended, from the start of the counters.
    last_end: Duration,
    /// The accounts of user and kernel time, if only one part of the timer is asked for.
    accounts: Option<RowAccounts>,
    has_told_undivided: bool,
    tell: fn(Notice),
}

impl Results {
    /// Call this just before the counters start. `tell` gets the notices that come up later.
    pub fn new(
        mode: &RunMode,
        events: Vec<Choice>,
        counters: AllCounters,
        keeps_apart: bool,
        tell: fn(Notice),
    ) -> Self {
        let accounts = events.iter().any(is_part_of_timer).then(|| {
            if let RunMode::Cgroup(cgroup) = mode {
                return RowAccounts::of_cgroup(cgroup);
            }
            let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for scope in counters.scopes() {
                let id = keeps_apart.then(|| scope.id());
                rows.entry(id).or_default().push(scope);
            }
            RowAccounts::open(rows)
        });
        Self {
            events,
            counters,
            keeps_apart,
            last_readings: Readings::new(),
            last_end: Duration::ZERO,
            accounts,
            has_told_undivided: false,
            tell,
        }
    }

    /// Looks for a new cgroup and new CPUs, notes what would be lost if a task ended now, and says
    /// how soon to do so again.
    pub fn watch(&mut self) -> Result<Option<Duration>> {
        let for_counters = self.counters.follow()?;
        self.accounts.iter_mut().for_each(RowAccounts::watch);
        let for_accounts = self.accounts.as_ref().map(|_| WATCH_INTERVAL);
        Ok(for_counters.into_iter().chain(for_accounts).min())
    }

    /// The counts since the last block. This one ends `since_start` after the counters started.
    pub fn close_block(&mut self, span: TimeSpan, since_start: Duration) -> Result<Block> {
        let accounted = self
            .accounts
            .as_mut()
            .map(RowAccounts::close_block)
            .unwrap_or_default();
        let now = self.counters.read(self.keeps_apart)?;
        let mut rows = Vec::new();
        for (key @ &RowKey { id, event }, total) in &now {
            let choice = &self.events[event];
            let mut label = choice.label.clone();
            let mut reading = total.since(self.last_readings.get(key).copied().unwrap_or_default());
            if is_part_of_timer(choice) {
                let times = accounted.get(&id);
                match times.and_then(|times| times.user_share(reading.count, total.count)) {
                    Some(share) => reading.count = part(choice, reading.count, share),
                    None => {
                        label = choice.undivided_label();
                        if !std::mem::replace(&mut self.has_told_undivided, true) {
                            (self.tell)(Notice::advice(format!("{UNDIVIDED} {label}.")));
                        }
                    }
                }
            }
            rows.push(CountRow {
                label,
                id,
                reading,
                is_outside_group: self.counters.is_outside_group(event),
                deviation: None,
            });
        }
        self.last_readings = now;
        let before = std::mem::replace(&mut self.last_end, since_start);
        Ok(Block {
            span,
            elapsed: since_start - before,
            runs: 1,
            rows,
            figures: Vec::new(),
        })
    }
}

/// Says how the timer is divided, if one of the `events` asks for only a part of it.
pub fn explain_timer_parts(mode: &RunMode, events: &[Choice]) -> Vec<Notice> {
    let idle = "A CPU's kernel time includes the time for which it is idle.";
    let texts = [HOW_DIVIDED]
        .into_iter()
        .chain(mode.counts_idle_time().then_some(idle));
    let is_divided = events.iter().any(is_part_of_timer);
    texts.filter(|_| is_divided).map(Notice::advice).collect()
}

fn is_part_of_timer(choice: &Choice) -> bool {
    choice.is_timer() && (choice.event.excludes_kernel || choice.event.excludes_user)
}

/// The part of the timer's `count` that `choice` asks for.
fn part(choice: &Choice, count: u64, user_share: f64) -> u64 {
    let user = ((count as f64 * user_share) as u64).min(count);
    if choice.event.excludes_kernel {
        user
    } else {
        count - user
    }
}
