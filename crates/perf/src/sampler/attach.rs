//! Attaches to running processes, which go on starting threads and children meanwhile.

use std::collections::HashSet;

use super::{Sampler, Target};
use crate::Error;
use host::Process;

/// A process that keeps starting threads never shows the same list twice. By this many passes,
/// the new ones descend from threads that were opened.
const ATTACH_PASSES: usize = 8;

impl Sampler {
    /// Opens the running processes that `list` gives, and then those that it gives anew. One that
    /// has ended is left out. It is an error if all have, or if one of the `named` ones may not be
    /// sampled, unless none is named. Returns the others that may not be sampled.
    pub fn add_processes(
        &mut self,
        named: &[u32],
        list: impl Fn() -> Vec<u32>,
        add: impl Fn(&mut Self, Target) -> Result<(), Error>,
    ) -> Result<Vec<u32>, Error> {
        let mut seen = HashSet::new();
        let (mut forbidden, earlier) = (Vec::new(), self.opened.len());
        for pass in 0..ATTACH_PASSES {
            let mut new = list();
            new.retain(|&pid| seen.insert(pid));
            if new.is_empty() {
                break;
            }
            // As with threads, nothing tells whether a latecomer has inherited the events.
            self.may_overlap |= pass > 0;
            for pid in new {
                match add(self, Target::Process(pid)) {
                    Err(Error::Host(host::Error::NoProcess(_))) => {}
                    Err(error) if error.is_forbidden() && !named.contains(&pid) => {
                        forbidden.push(pid)
                    }
                    outcome => outcome?,
                }
            }
        }
        match named.first() {
            Some(&pid) if self.opened.len() == earlier => Err(host::Error::NoProcess(pid).into()),
            _ => Ok(forbidden),
        }
    }

    /// Opens every thread, and then those that started meanwhile: nothing tells whether their
    /// parent had been opened by then.
    pub(super) fn attach(
        &mut self,
        pid: u32,
        open: impl Fn(&mut Self, Option<u32>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut seen, earlier) = (HashSet::new(), self.opened.len());
        for pass in 0..ATTACH_PASSES {
            let mut threads = Process::threads_of(pid);
            threads.retain(|&tid| seen.insert(tid));
            if threads.is_empty() {
                break;
            }
            self.may_overlap |= pass > 0;
            for tid in threads {
                match open(self, Some(tid)) {
                    Err(error) if error.is_task_gone() => {}
                    outcome => outcome?,
                }
            }
        }
        if self.opened.len() == earlier {
            Err(host::Error::NoProcess(pid).into())
        } else {
            Ok(())
        }
    }
}
