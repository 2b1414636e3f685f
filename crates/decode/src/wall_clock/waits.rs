//! One thread's waits, from their end until it is known where and for what they waited.
//!
//! When switches are frequent, only some waits are sampled, at random. Each of those lends its
//! stack to the thread's other waits of about its length.
//!
//! A wake-up leaves no record, so a wait for a CPU looks like the blocking before it. The kernel
//! does keep each thread's total, which is taken from the waits in proportion to their lengths.

use super::held_stack::HeldStack;

/// With one wait in 31 sampled, a stack is not lent so often unless sampling has failed.
const MOST_LOANS: u32 = 512;
/// At last, a wait takes a stack from those up to so many doublings longer or shorter.
const SIMILAR: u32 = 2;
/// A wait that is under way when the total is read may be in it in part, so a difference of up to
/// this many nanoseconds is settled with the next reading.
const MOST_CARRIED: i64 = 50_000_000;

#[derive(Clone, Debug)]
pub(super) struct Wait {
    pub began: u64,
    /// The start of the part that has not been counted.
    pub from: u64,
    pub to: u64,
    pub cpu: u32,
    /// Whether the thread could have run all the while.
    pub is_preempted: bool,
    pub stack: Option<HeldStack>,
    /// A stack that `/proc` showed during the wait, but that is cut short.
    pub glimpse: Option<HeldStack>,
    /// Whether the wait was sampled at random, so that its stack can stand for others.
    pub is_typical: bool,
    /// How much of the wait's end was a wait for a CPU, once that is known.
    pub ready: Option<u64>,
}

impl Wait {
    pub fn new(began: u64, cpu: u32) -> Self {
        Self {
            began,
            from: began,
            to: began,
            cpu,
            is_preempted: false,
            stack: None,
            glimpse: None,
            is_typical: false,
            ready: None,
        }
    }

    /// Takes the stack in which the thread was seen during this wait. One that is cut short, as it
    /// can be for lack of registers, is used only if nothing better turns up.
    pub fn was_seen_in(&mut self, stack: HeldStack) {
        if stack.is_whole() {
            (self.stack, self.is_typical) = (Some(stack), true);
        } else {
            self.glimpse = Some(stack);
        }
    }

    fn length(&self) -> u64 {
        self.to - self.from
    }

    /// Waits of one class may share a stack. Where a thread is preempted says nothing about for
    /// how long.
    fn class(&self) -> Option<u32> {
        (!self.is_preempted).then(|| (self.to - self.began).max(1).ilog2())
    }
}

#[derive(Debug)]
struct Lender {
    class: Option<u32>,
    stack: HeldStack,
    loans: u32,
}

#[derive(Debug, Default)]
pub(super) struct Waits {
    /// Oldest first. Those whose `ready` is known come before the others.
    ended: Vec<Wait>,
    lenders: Vec<Lender>,
    /// The kernel's total of the waits for a CPU, as last read.
    pub ready_total: Option<u64>,
    /// The part of the kernel's total that no wait has been given yet.
    carried: i64,
    /// The share of the last blockings that was a wait for a CPU.
    ready_share: f64,
}

impl Waits {
    pub fn push(&mut self, mut wait: Wait) {
        let class = wait.class();
        match &wait.stack {
            Some(stack) if wait.is_typical => self.start_lending(class, stack),
            Some(_) => {}
            None => {
                let lender = self.lenders.iter_mut().find(|lender| lender.class == class);
                if let Some(lender) = lender.filter(|lender| lender.loans < MOST_LOANS) {
                    lender.loans += 1;
                    wait.stack = Some(lender.stack.clone());
                }
            }
        }
        self.ended.push(wait);
    }

    fn start_lending(&mut self, class: Option<u32>, stack: &HeldStack) {
        let old = self.lenders.iter().position(|lender| lender.class == class);
        let old = old.map(|index| self.lenders.swap_remove(index));
        if old.is_none_or(|old| old.loans >= MOST_LOANS) {
            for wait in self.ended.iter_mut().filter(|wait| wait.class() == class) {
                wait.stack.get_or_insert_with(|| stack.clone());
            }
        }
        self.lenders.push(Lender {
            class,
            stack: stack.clone(),
            loans: 0,
        });
    }

    /// Gives `stack` to the wait that lasted from before `from` until after `to`, if one did.
    pub fn found_at(&mut self, from: u64, to: u64, stack: HeldStack) {
        let index = self.ended.partition_point(|wait| wait.to < to);
        if let Some(wait) = self.ended.get_mut(index).filter(|wait| wait.began < from) {
            wait.was_seen_in(stack.clone());
            let class = wait.class();
            if stack.is_whole() {
                self.start_lending(class, &stack);
            }
        }
    }

    /// Whether a reading of the kernel's total would tell anything.
    pub fn needs_ready_total(&self) -> bool {
        self.ended.last().is_some_and(|wait| wait.ready.is_none())
    }

    /// Takes the kernel's `total` as of `time`.
    pub fn divide_ready(&mut self, time: u64, total: u64) {
        let first = self.ended.partition_point(|wait| wait.ready.is_some());
        let count = self.ended[first..].partition_point(|wait| wait.to <= time);
        let waits = &mut self.ended[first..first + count];
        let Some(before) = self.ready_total.replace(total) else {
            return;
        };
        let sum = |is_preempted| {
            let alike = waits.iter().filter(|w| w.is_preempted == is_preempted);
            alike.map(Wait::length).sum::<u64>().cast_signed()
        };
        let owed = total.saturating_sub(before).cast_signed() + self.carried - sum(true);
        let (blocked, given) = (sum(false), owed.clamp(0, sum(false)));
        self.carried = (owed - given).clamp(-MOST_CARRIED, MOST_CARRIED);
        if blocked > 0 {
            self.ready_share = given as f64 / blocked as f64;
        }
        for wait in waits {
            wait.ready = Some(ready_part(wait, self.ready_share));
        }
    }

    /// Takes out the waits of which all is known, and all that ended before `given_up`. `running`
    /// is where the thread was last seen to run.
    pub fn take(&mut self, given_up: u64, running: Option<&HeldStack>) -> Vec<Wait> {
        let is_known = |wait: &Wait| wait.stack.is_some() && wait.ready.is_some();
        let is_due = |wait: &mut Wait| is_known(wait) || wait.to < given_up;
        let mut taken = Vec::from_iter(self.ended.extract_if(.., is_due));
        for wait in &mut taken {
            if wait.ready.is_none() {
                let ready = ready_part(wait, self.ready_share);
                self.count_as_ready(ready);
                wait.ready = Some(ready);
            }
            if wait.stack.is_none() {
                let similar = || wait.class().map_or(running, |c| self.similar(c)).cloned();
                wait.stack = wait.glimpse.clone().or_else(similar);
            }
        }
        taken
    }

    /// Notes time that was called ready without a reading. The next one will hold it too.
    pub fn count_as_ready(&mut self, length: u64) {
        self.carried = self.carried.saturating_sub_unsigned(length);
    }

    fn similar(&self, class: u32) -> Option<&HeldStack> {
        let distances = self.lenders.iter().filter_map(|lender| {
            let distance = lender.class?.abs_diff(class);
            (distance <= SIMILAR && lender.loans < MOST_LOANS).then_some((distance, &lender.stack))
        });
        Some(distances.min_by_key(|&(distance, _)| distance)?.1)
    }

    /// The thread runs another program now.
    pub fn forget_stacks(&mut self) {
        self.lenders.clear();
    }
}

fn ready_part(wait: &Wait, share: f64) -> u64 {
    match wait.is_preempted {
        true => wait.length(),
        false => ((wait.length() as f64 * share) as u64).min(wait.length()),
    }
}
