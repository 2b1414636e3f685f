//! Divides the counted timer into user and kernel time.
//!
//! The timer gives the exact total, but runs on whichever part is excluded. The kernel's CPU time
//! accounts give the proportion, and are believed only where they add up to about the same total.

use std::collections::BTreeMap;
use std::time::Duration;

use host::{BusyTime, Cgroup, CpuTime, TimeAccount};
use perf::CounterScope;

/// How often running tasks are looked at. If a task ends, its time since the last look is lost.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// The accounts may differ from the timer by this share of it, and by `ROUNDING` more.
const TOLERANCE: f64 = 0.1;
/// `/proc` rounds user and system time down to 10 ms each, and can be a clock tick behind.
const ROUNDING: Duration = Duration::from_millis(30);

/// The accounts of each row of counts, by its CPU or thread if the rows are separate.
pub struct RowAccounts {
    rows: BTreeMap<Option<u32>, RowAccount>,
    busy_at_start: BusyTime,
}

struct RowAccount {
    account: TimeAccount,
    first: CpuTime,
    last: CpuTime,
}

impl RowAccounts {
    /// Starts the accounts of the counters in each row's scopes, just before they count.
    pub fn open(rows: BTreeMap<Option<u32>, Vec<CounterScope>>) -> Self {
        Self::of(rows.into_iter().map(|(id, scopes)| {
            let ids: Vec<u32> = scopes.iter().map(|scope| scope.id()).collect();
            let account = match scopes[0] {
                CounterScope::Child(pid) => TimeAccount::of_command(pid),
                CounterScope::Family(_) if id.is_none() => TimeAccount::of_processes(&ids),
                CounterScope::Family(_) | CounterScope::Thread(_) => TimeAccount::of_threads(&ids),
                CounterScope::Cpu(_) => TimeAccount::of_cpus(&ids),
            };
            (id, account)
        }))
    }

    /// Starts the account of the one row of a whole cgroup. The kernel keeps none for each CPU.
    pub fn of_cgroup(cgroup: &Cgroup) -> Self {
        Self::of([(None, TimeAccount::of_cgroup(cgroup))])
    }

    fn of(accounts: impl IntoIterator<Item = (Option<u32>, TimeAccount)>) -> Self {
        let start = |(id, mut account): (_, TimeAccount)| {
            let first = account.read();
            (
                id,
                RowAccount {
                    account,
                    first,
                    last: first,
                },
            )
        };
        Self {
            rows: accounts.into_iter().map(start).collect(),
            busy_at_start: BusyTime::now(),
        }
    }

    pub fn watch(&mut self) {
        self.rows.values_mut().for_each(|row| row.account.watch());
    }

    /// Reads each row's accounts for the block of counts that ends now.
    pub fn close_block(&mut self) -> BTreeMap<Option<u32>, AccountedTimes> {
        let now = BusyTime::now();
        let stolen = now.stolen.saturating_sub(self.busy_at_start.stolen);
        let busy = now.total.saturating_sub(self.busy_at_start.total);
        let stolen_share = stolen.div_duration_f64(busy.max(ROUNDING));
        let close = |(&id, row): (&Option<u32>, &mut RowAccount)| {
            let before = row.last;
            row.last = row.account.read();
            let accounted = AccountedTimes {
                block: row.last.since(before),
                run: row.last.since(row.first),
                ever: row.last,
                stolen_share,
            };
            (id, accounted)
        };
        self.rows.iter_mut().map(close).collect()
    }
}

/// What one row's accounts say at the end of a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct AccountedTimes {
    block: CpuTime,
    /// The time since counting began.
    run: CpuTime,
    /// The time since the tasks began.
    ever: CpuTime,
    /// The share of the machine's busy time that a hypervisor took, which the accounts leave out.
    stolen_share: f64,
}

impl AccountedTimes {
    /// The user's share of the block, in which the timer counted `block` nanoseconds out of `run`
    /// so far. There is none if the accounts are not those of the time that was counted.
    pub fn user_share(&self, block: u64, run: u64) -> Option<f64> {
        let agrees = |accounted: CpuTime, counted: u64| {
            let (accounted, counted) = (accounted.total().as_secs_f64(), counted as f64 / 1e9);
            let slack = counted * TOLERANCE + ROUNDING.as_secs_f64();
            (counted * (1.0 - self.stolen_share) - slack..=counted + slack).contains(&accounted)
        };
        // Time that is missing from every block shows in the whole run, however short the blocks.
        if block > 0 && !(agrees(self.block, block) && agrees(self.run, run)) {
            return None;
        }
        // A block can be too short to show in the accounts. Where they have nothing at all, the
        // kernel too calls the time the user's.
        let mut spans = [self.block, self.run, self.ever].into_iter();
        let known = spans.find(|time| !time.total().is_zero());
        Some(known.map_or(1.0, |time| time.user.div_duration_f64(time.total())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn accounted(block: (u64, u64), run: (u64, u64)) -> AccountedTimes {
        let [block, run] = [block, run].map(|(user, kernel)| CpuTime {
            user: Duration::from_millis(user),
            kernel: Duration::from_millis(kernel),
        });
        AccountedTimes {
            block,
            run,
            ever: run,
            stolen_share: 0.0,
        }
    }

    #[test]
    fn a_block_has_its_own_proportion_unless_it_is_too_short() {
        let share = |block, counted| accounted(block, (750, 250)).user_share(counted, 1000 * MS);
        assert_eq!(share((20, 60), 90 * MS), Some(0.25));
        assert_eq!(share((0, 0), 3 * MS), Some(0.75));
    }

    #[test]
    fn accounts_of_other_time_than_was_counted_are_not_believed() {
        let share =
            |accounts: AccountedTimes, block, run| accounts.user_share(block * MS, run * MS);
        assert_eq!(share(accounted((500, 0), (90_000, 0)), 1000, 90_500), None);
        assert_eq!(share(accounted((2000, 0), (2000, 0)), 1000, 1000), None);
        assert_eq!(share(accounted((0, 0), (0, 0)), 20, 200), None);
    }

    #[test]
    fn stolen_time_explains_a_gap_and_is_not_called_the_kernels() {
        let accounts = AccountedTimes {
            stolen_share: 0.3,
            ..accounted((700, 0), (700, 0))
        };
        assert_eq!(accounts.user_share(1000 * MS, 1000 * MS), Some(1.0));
    }
}
