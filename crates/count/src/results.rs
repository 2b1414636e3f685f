//! Reads the counters, and tells what they have counted since the last block.

use std::collections::BTreeMap;
use std::time::Duration;

use events::Choice;
use profile::Notice;

use crate::block::{Block, CountRow, TimeSpan};
use crate::counters::{AllCounters, Readings};
use crate::split::{RowAccounts, WATCH_INTERVAL};
use crate::{Result, RunMode};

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
    /// The readings at the last block, and the time from the start to that.
    printed: (Readings, Duration),
    /// The accounts of user and kernel time, if only one part of the timer is asked for.
    accounts: Option<RowAccounts>,
    has_told_undivided: bool,
    tell: fn(Notice),
}

impl Results {
    /// Call this just before the counters start. It `explains` how the timer is divided. `tell` gets
    /// that, and later notices about the timer's parts.
    pub fn new(
        mode: &RunMode,
        events: Vec<Choice>,
        counters: AllCounters,
        keeps_apart: bool,
        explains: bool,
        tell: fn(Notice),
    ) -> Self {
        let accounts = events.iter().any(is_part_of_timer).then(|| {
            if explains {
                tell(Notice::advice(HOW_DIVIDED));
            }
            if let RunMode::Cgroup(cgroup) = mode {
                return RowAccounts::of_cgroup(cgroup);
            }
            if explains && matches!(mode, RunMode::System | RunMode::Cpus(_)) {
                tell(Notice::advice(
                    "A CPU's kernel time includes the time for which it is idle.",
                ));
            }
            let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for subject in counters.scopes() {
                let id = keeps_apart.then(|| subject.id());
                rows.entry(id).or_default().push(subject);
            }
            RowAccounts::open(rows)
        });
        Self {
            events,
            counters,
            keeps_apart,
            printed: Default::default(),
            accounts,
            has_told_undivided: false,
            tell,
        }
    }

    /// Looks for new CPUs, notes what would be lost if a task ended now, and says how soon to do
    /// so again.
    pub fn watch(&mut self) -> Option<Duration> {
        self.accounts.iter_mut().for_each(RowAccounts::watch);
        let for_accounts = self.accounts.as_ref().map(|_| WATCH_INTERVAL);
        self.counters
            .follow_cpus()
            .into_iter()
            .chain(for_accounts)
            .min()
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
        for (key @ &(id, event), total) in &now {
            let choice = &self.events[event];
            let mut label = choice.label.clone();
            let mut reading = total.since(self.printed.0.get(key).copied().unwrap_or_default());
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
                deviation: None,
            });
        }
        let (_, before) = std::mem::replace(&mut self.printed, (now, since_start));
        Ok(Block {
            span,
            elapsed: since_start - before,
            runs: 1,
            rows,
            figures: Vec::new(),
        })
    }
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
