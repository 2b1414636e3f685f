//! Pairs the entries of traced functions with their returns.
//!
//! A call is known by its frame, and not by its place among the calls of a thread. So recursion and
//! coroutines that change threads need no rule, and a call that an exception or `longjmp` has left
//! only stays open, until its frame is used again.

use super::ledger::{Call, Callee};
use super::totals::ProbeHit;
use super::{Scene, Tracer};
use crate::HashMap;
use crate::probe_sites::{CallFrame, ProbeSite};
use crate::sample::Sample;

/// With more open calls in a process, the older half are taken to have been left.
const MOST_OPEN: usize = 1 << 18;

#[derive(Debug)]
pub(super) struct OpenFunction {
    pub tid: u32,
    pub call: Call,
}

/// The open calls of one process, by their functions and frames.
pub(super) type OpenFunctions = HashMap<(u32, CallFrame), OpenFunction>;

impl Tracer {
    pub(super) fn hit_probe(
        &mut self,
        site: &ProbeSite,
        frame: CallFrame,
        sample: &Sample<'_>,
        scene: &mut Scene<'_>,
    ) {
        let hit = ProbeHit {
            time: sample.time,
            is_return: !site.ends.is_empty(),
        };
        let before = self
            .threads
            .entry(sample.tid)
            .or_default()
            .last_hit
            .replace(hit);
        self.totals.add(hit, before);
        if let Some(function) = site.enters {
            self.enter_function(function, frame, sample, scene);
        }
        let Some(open) = self.functions.get_mut(&sample.pid) else {
            return;
        };
        for &function in &site.ends {
            if let Some(OpenFunction { call, .. }) = open.remove(&(function, frame)) {
                self.ledger.add(call.returned_at(sample.time), None);
            }
        }
    }

    fn enter_function(
        &mut self,
        function: u32,
        frame: CallFrame,
        sample: &Sample<'_>,
        scene: &mut Scene<'_>,
    ) {
        let (key, pid, tid) = ((function, frame), sample.pid, sample.tid);
        let is_open = |open: &OpenFunctions| open.contains_key(&key);
        if self.tracing.sites.functions[function as usize].loops_to_entry
            && self.functions.get(&pid).is_some_and(is_open)
        {
            return;
        }
        let Some(call) = self.begin((Callee::Function(function), Some(frame)), sample, scene)
        else {
            return;
        };
        self.totals.calls[function as usize] += 1;
        if sample.time < self.unsure_until {
            return self.ledger.add(call, None);
        }
        let open = self.functions.entry(pid).or_default();
        if let Some(left) = open.insert(key, OpenFunction { tid, call }) {
            self.totals.unreturned[function as usize] += 1;
            self.ledger.add(left.call, None);
        }
        if open.len() > MOST_OPEN {
            let mut times = Vec::from_iter(open.values().map(|open| open.call.entered));
            let (_, &mut middle, _) = times.select_nth_unstable(MOST_OPEN / 2);
            self.abandon_functions(pid, |_, open| open.call.entered <= middle);
        }
    }

    /// Counts the `chosen` open calls of the process `pid`, with no times.
    pub(super) fn abandon_functions(
        &mut self,
        pid: u32,
        chosen: impl Fn(u32, &OpenFunction) -> bool,
    ) {
        let Some(open) = self.functions.get_mut(&pid) else {
            return;
        };
        for ((function, _), left) in open.extract_if(|&(function, _), open| chosen(function, open))
        {
            self.totals.unreturned[function as usize] += 1;
            self.ledger.add(left.call, None);
        }
        if open.is_empty() {
            self.functions.remove(&pid);
        }
    }
}
