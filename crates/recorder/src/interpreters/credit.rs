//! Decides which read stands for each tick of a thread's timer.
//!
//! A timer starts anew in each thread, so a slow one would read all short threads at the same few
//! points of their lives. Their timers therefore tick several times for each read, and the ticks
//! are counted on from one thread to the next. Each read is worth that many ticks. What a thread
//! has not used up when it ends goes to the threads that begin.

use std::collections::{HashMap, VecDeque};

/// The most reads that a thread, and that the ended threads, can have in store.
const THREADS_STORE: usize = 4;
const ENDED_STORE: usize = 32;
/// How many reads of young threads are remembered.
const REMEMBERED: usize = 16;
/// A new thread borrows only for the time of so many reads.
const YOUTH: u32 = 4;
/// After so many late reads in a row, an earlier one no longer stands in.
const MOST_LATE: u32 = 8;

/// What a tick has brought.
pub(super) enum Yield<R> {
    Nothing,
    Read {
        read: R,
        /// Whether it may stand in for a late one.
        is_of_user_mode: bool,
    },
    /// The scheduler has kept the reader waiting, which says nothing of where the thread was. This
    /// is what is known without a read.
    Late(R),
}

/// Reads, each with the ticks that it is still worth.
type Store<R> = VecDeque<(R, u32)>;

struct Account<R> {
    store: Store<R>,
    /// The ticks for which the thread may still borrow.
    youth: u32,
    /// What stood for its last tick, and its own last read that can stand in for a late one.
    standing: Option<R>,
    substitute: Option<R>,
    late_in_a_row: u32,
}

/// The accounts of the threads that share timers.
pub(super) struct Credit<R> {
    ticks_per_read: u32,
    threads: HashMap<u32, Account<R>>,
    of_ended: Store<R>,
    /// The latest reads of young threads.
    of_young: VecDeque<R>,
    /// What stood for a young thread's last tick, of which it has on average used only half.
    half_used: Option<R>,
    births: usize,
    /// Counts the picks from `of_young`.
    picks: usize,
}

impl<R: Clone> Credit<R> {
    pub fn new(ticks_per_read: u32) -> Self {
        Self {
            ticks_per_read,
            threads: HashMap::new(),
            of_ended: Store::new(),
            of_young: VecDeque::new(),
            half_used: None,
            births: 0,
            picks: 0,
        }
    }

    /// What stands for the thread `tid` from its birth to its first tick. That time earns no credit,
    /// so it must favour no part of a life. Half of it makes up for the threads' last ticks.
    pub fn begin(&mut self, tid: u32) -> Option<R> {
        self.births += 1;
        let half_used = self
            .half_used
            .take()
            .filter(|_| self.births.is_multiple_of(2));
        let standing = half_used.or_else(|| self.any_of_young());
        let account = Account {
            youth: if self.ticks_per_read > 1 {
                YOUTH * self.ticks_per_read
            } else {
                0
            },
            standing: standing.clone(),
            ..Account::new()
        };
        self.threads.insert(tid, account);
        standing
    }

    fn any_of_young(&mut self) -> Option<R> {
        self.picks += 1;
        let turn = self.picks.checked_rem(self.of_young.len())?;
        Some(self.of_young[turn].clone())
    }

    pub fn end(&mut self, tid: u32) {
        let Some(account) = self.threads.remove(&tid) else {
            return;
        };
        self.half_used = account.standing.filter(|_| account.youth > 0);
        for credit in account.store {
            put(&mut self.of_ended, credit, ENDED_STORE);
        }
    }

    /// What stands for the thread `tid` until its next tick.
    pub fn tick(&mut self, tid: u32, brought: Yield<R>) -> Option<R> {
        let is_young = (self.threads.get(&tid)).is_some_and(|account| account.youth > 0);
        let mut of_sibling = None;
        match &brought {
            Yield::Read { read, .. } if is_young => {
                put(&mut self.of_young, read.clone(), REMEMBERED)
            }
            Yield::Late(_) if is_young => of_sibling = self.any_of_young(),
            _ => {}
        }
        let account = self.threads.entry(tid).or_insert_with(Account::new);
        if let Some(read) = of_sibling.or_else(|| account.accept(brought)) {
            put(
                &mut account.store,
                (read, self.ticks_per_read),
                THREADS_STORE,
            );
        }
        account.youth = account.youth.saturating_sub(1);
        if let Some(own) = take(&mut account.store) {
            account.standing = Some(own);
        } else if is_young && let Some(lent) = take(&mut self.of_ended) {
            account.standing = Some(lent);
        }
        account.standing.clone()
    }
}

impl<R: Clone> Account<R> {
    fn new() -> Self {
        Self {
            store: Store::new(),
            youth: 0,
            standing: None,
            substitute: None,
            late_in_a_row: 0,
        }
    }

    /// The read that earns the credit of a tick.
    fn accept(&mut self, brought: Yield<R>) -> Option<R> {
        match brought {
            Yield::Nothing => None,
            Yield::Read {
                read,
                is_of_user_mode,
            } => {
                if is_of_user_mode {
                    (self.substitute, self.late_in_a_row) = (Some(read.clone()), 0);
                }
                Some(read)
            }
            Yield::Late(without_calls) => {
                self.late_in_a_row = self.late_in_a_row.saturating_add(1);
                let substitute = self.substitute.clone();
                let substitute = substitute.filter(|_| self.late_in_a_row <= MOST_LATE);
                Some(substitute.unwrap_or(without_calls))
            }
        }
    }
}

fn put<T>(store: &mut VecDeque<T>, new: T, room: usize) {
    if store.len() == room {
        store.pop_front();
    }
    store.push_back(new);
}

fn take<R: Clone>(store: &mut Store<R>) -> Option<R> {
    let (read, ticks) = store.front_mut()?;
    *ticks -= 1;
    let read = read.clone();
    store.pop_front_if(|(_, ticks)| *ticks == 0);
    Some(read)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHARES: [f64; 3] = [0.5, 0.3, 0.2];
    const LISTENER: usize = 3;

    fn read(read: usize) -> Yield<usize> {
        let is_of_user_mode = true;
        Yield::Read {
            read,
            is_of_user_mode,
        }
    }

    /// A listener starts identical threads of `life` microseconds, which run three functions in
    /// turn. Returns the shares that those get of the threads' time.
    fn shares_of_threads(life: f64, late: f64, random: &mut fastrand::Rng) -> [f64; 3] {
        const TICKS_PER_READ: u32 = 8;
        let (mut credit, mut ticks) = (Credit::new(TICKS_PER_READ), 0);
        let (mut times, mut period) = ([0.0; 3], 0.0);
        let mut brought = |function, random: &mut fastrand::Rng| {
            ticks += 1;
            match ticks % TICKS_PER_READ {
                0 if random.f64() < late => Yield::Late(usize::MAX),
                0 => read(function),
                _ => Yield::Nothing,
            }
        };
        for tid in 2..6000 {
            if tid % 20 == 2 {
                period = 100.0 + 87.0 * random.f64();
            }
            for _ in 0..random.u32(1..3) {
                let standing = credit.tick(1, brought(LISTENER, random));
                assert!(standing.is_none_or(|function| function >= LISTENER));
            }
            let (mut standing, mut age) = (credit.begin(tid), 0.0);
            loop {
                if let Some(time) = standing.and_then(|function| times.get_mut(function)) {
                    *time += f64::min(period, life - age);
                }
                assert_ne!(standing, Some(LISTENER));
                age += period;
                let function = match age / life {
                    ..0.5 => 0,
                    ..0.8 => 1,
                    ..1.0 => 2,
                    _ => break,
                };
                standing = credit.tick(tid, brought(function, random));
            }
            credit.end(tid);
        }
        times.map(|time| time / life / 5998.0)
    }

    #[test]
    fn identical_short_threads_get_their_true_shares() {
        let mut random = fastrand::Rng::with_seed(1);
        for life in [1000.0, 1300.0, 2000.0, 3000.0, 10_000.0] {
            for late in [0.0, 0.15] {
                let shares = shares_of_threads(life, late, &mut random);
                // Nothing is seen of the first half of a tick.
                let unseen = [72.0 / life, 0.0, 0.0];
                let seen = |i: usize| (SHARES[i] - unseen[i]) / (1.0 - unseen[0]);
                let is_close = |i: usize| (shares[i] - seen(i)).abs() < 0.03;
                assert!((0..3).all(is_close), "{life} us, {late} late: {shares:?}");
                assert!(shares.iter().sum::<f64>() > 0.99, "{life} us: {shares:?}");
            }
        }
    }

    #[test]
    fn a_read_stands_in_for_a_few_late_ones() {
        let mut credit = Credit::new(1);
        assert_eq!(credit.tick(7, Yield::Late(0)), Some(0));
        assert_eq!(credit.tick(7, read(1)), Some(1));
        let in_kernel = Yield::Read {
            read: 2,
            is_of_user_mode: false,
        };
        assert_eq!(credit.tick(7, in_kernel), Some(2));
        for _ in 0..MOST_LATE {
            assert_eq!(credit.tick(7, Yield::Late(0)), Some(1));
        }
        assert_eq!(credit.tick(7, Yield::Late(0)), Some(0));
        credit.end(7);
        assert_eq!(credit.begin(8), None);
    }
}
