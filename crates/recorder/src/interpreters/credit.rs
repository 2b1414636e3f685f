//! Decides which read stands for each tick of a thread's timer.
//!
//! A timer starts anew in each thread, so a slow one would read all short threads at the same few
//! points of their lives. Their timers therefore tick several times for each read, and the ticks
//! are counted on from one thread to the next. Each read is worth that many ticks. What a thread
//! has not used up when it ends is used by the threads that begin. Their samples then give the read
//! its weight, and are filed under the thread that was read.
//!
//! A late read is worth nothing. But a thread that has run for long without a wait meets the
//! scheduler's decisions at random points of its work. Its proved reads are then a random part of
//! all, and are weighted up by the late ones.

use std::collections::{HashMap, VecDeque};

/// The most reads that a thread, and that the ended threads, can have in store.
const THREADS_STORE: usize = 4;
const ENDED_STORE: usize = 32;
/// A new thread uses the credit of ended ones only for the time of so many reads.
const YOUTH: u32 = 4;
/// For some milliseconds after a wait, whether a reader is late depends on the time since the wait,
/// and so on the function that runs. A thread is steady after so many reads without one.
const READS_TO_STEADY: u32 = 16;
/// So many late reads in a row are no chance.
const MOST_LATE: u32 = 8;

/// What a tick has brought.
pub(super) enum Yield<R> {
    Nothing,
    Read {
        read: R,
        /// In the kernel, whether the reader is in time depends on what the thread does.
        is_of_user_mode: bool,
    },
    /// The scheduler has kept the reader waiting while the thread was in user mode. This is what is
    /// known without a read.
    Late(R),
}

/// Reads, each with the ticks that it is still worth.
type Store<R> = VecDeque<(R, u32)>;

struct Account<R> {
    store: Store<R>,
    /// The ticks for which the thread may still use the credit of ended threads.
    youth: u32,
    /// What stood for the thread's last tick.
    standing: Option<R>,
    /// The thread's reads, late ones included: all, and those since its last wait.
    reads: u32,
    reads_since_wait: u32,
    /// The last read in user mode, if the thread has been steady since.
    steady_read: Option<R>,
    late_in_a_row: u32,
}

/// The accounts of the threads that share timers.
pub(super) struct Credit<R> {
    ticks_per_read: u32,
    threads: HashMap<u32, Account<R>>,
    of_ended: Store<R>,
    /// What stood for a young thread's last tick, of which it has on average used only half.
    half_used: Option<R>,
}

impl<R: Clone> Credit<R> {
    pub fn new(ticks_per_read: u32) -> Self {
        Self {
            ticks_per_read,
            threads: HashMap::new(),
            of_ended: Store::new(),
            half_used: None,
        }
    }

    pub fn begin(&mut self, tid: u32) {
        let youth = match self.ticks_per_read {
            1 => 0,
            ticks => YOUTH * ticks,
        };
        let account = Account {
            youth,
            ..Account::new()
        };
        self.threads.insert(tid, account);
    }

    /// What stands for the half of a tick before the thread's first, if that is its next tick. It
    /// makes up for the last tick of an ended thread. The time before stays without a read.
    pub fn before_first_tick(&mut self, tid: u32) -> Option<R> {
        let is_first = self.threads.get(&tid)?.youth == YOUTH * self.ticks_per_read;
        self.half_used.take_if(|_| is_first)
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

    /// Notes that the thread `tid` has begun to wait.
    pub fn wait(&mut self, tid: u32) {
        if let Some(account) = self.threads.get_mut(&tid) {
            (account.reads_since_wait, account.steady_read) = (0, None);
        }
    }

    /// Notes that the thread `tid` has a new name, under which its earlier reads must not count.
    pub fn rename(&mut self, tid: u32) {
        self.wait(tid);
        if let Some(account) = self.threads.get_mut(&tid) {
            account.standing = None;
            account.store.clear();
        }
    }

    /// `None` if the thread `tid` has neither begun nor ticked.
    pub fn reads_of(&self, tid: u32) -> Option<u32> {
        self.threads.get(&tid).map(|account| account.reads)
    }

    /// What stands for the thread `tid` until its next tick.
    pub fn tick(&mut self, tid: u32, brought: Yield<R>) -> Option<R> {
        let account = self.threads.entry(tid).or_insert_with(Account::new);
        if let Some(read) = account.accept(brought) {
            let credit = (read, self.ticks_per_read);
            put(&mut account.store, credit, THREADS_STORE);
        }
        let is_young = account.youth > 0;
        account.youth = account.youth.saturating_sub(1);
        // Among other threads a lasting one is read at uneven intervals, and its read stands on.
        account.standing = take(&mut account.store).or_else(|| match is_young {
            true => take(&mut self.of_ended),
            false => account.standing.take(),
        });
        account.standing.clone()
    }
}

impl<R: Clone> Account<R> {
    fn new() -> Self {
        Self {
            store: Store::new(),
            youth: 0,
            standing: None,
            reads: 0,
            reads_since_wait: 0,
            steady_read: None,
            late_in_a_row: 0,
        }
    }

    /// The read that earns the credit of a tick.
    fn accept(&mut self, brought: Yield<R>) -> Option<R> {
        let read = match brought {
            Yield::Nothing => return None,
            Yield::Read {
                read,
                is_of_user_mode,
            } => {
                if is_of_user_mode && self.reads_since_wait >= READS_TO_STEADY {
                    (self.steady_read, self.late_in_a_row) = (Some(read.clone()), 0);
                }
                read
            }
            Yield::Late(without_calls) => {
                self.late_in_a_row = self.late_in_a_row.saturating_add(1);
                self.steady_read.take_if(|_| self.late_in_a_row > MOST_LATE);
                self.steady_read.clone().unwrap_or(without_calls)
            }
        };
        self.reads = self.reads.saturating_add(1);
        self.reads_since_wait = self.reads_since_wait.saturating_add(1);
        Some(read)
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
mod tests;
