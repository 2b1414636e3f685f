//! Call chains in two halves, as `perf record --call-graph fp,defer` asks for.
//!
//! A sample's chain then ends in a cookie. The user's part follows in a record with that cookie, once
//! for all samples of a stay in the kernel, and any time later. The first pass collects those records,
//! so that each sample is still counted among the mappings of its own time.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use perf_event_open_sys::bindings::{PERF_CONTEXT_MAX, PERF_CONTEXT_USER};

/// The marker before a cookie. The bindings are older than it.
const PERF_CONTEXT_USER_DEFERRED: u64 = (-640_i64).cast_unsigned();
/// Stands for a second half that never came. No process has code there, so the stack is cut short.
const MISSING: &[u64] = &[PERF_CONTEXT_MAX - 1];
/// The most memory for second halves, and what each takes besides its entries.
const MOST_KEPT: usize = 512 << 20;
const BOOKKEEPING: usize = 48;

#[derive(Default)]
pub struct DeferredChains {
    by_cookie: HashMap<u64, Rc<[u64]>>,
    /// A program has the same few chains again and again.
    distinct: HashSet<Rc<[u64]>>,
    size: usize,
}

impl DeferredChains {
    pub fn add(&mut self, cookie: u64, entries: Vec<u64>) {
        if self.size > MOST_KEPT {
            return;
        }
        let mut chain: Rc<[u64]> = entries.into();
        match self.distinct.get(&chain) {
            Some(known) => chain = known.clone(),
            None => {
                self.size += size_of_val(&*chain) + BOOKKEEPING;
                self.distinct.insert(chain.clone());
            }
        }
        self.size += BOOKKEEPING;
        // A cookie that has come round again could belong to either chain.
        let known = self.by_cookie.entry(cookie).or_insert(chain.clone());
        if *known != chain {
            *known = Rc::default();
        }
    }

    /// Both halves of `chain`, if it ends in a cookie.
    pub fn joined(&self, chain: &[u64]) -> Option<Vec<u64>> {
        let [kernel @ .., PERF_CONTEXT_USER_DEFERRED, cookie] = chain else {
            return None;
        };
        let user = self.by_cookie.get(cookie).filter(|user| !user.is_empty());
        Some(
            [
                kernel,
                &[PERF_CONTEXT_USER],
                user.map_or(MISSING, |user| user),
            ]
            .concat(),
        )
    }
}
