//! The runs of a profile. A month of a continuous recording has over 40,000.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::OnceLock;

use crate::{HashMap, Run};

/// A list of runs that also finds a run by its start.
#[derive(Clone, Default)]
pub struct Runs {
    list: Vec<Run>,
    /// For each start, the position of the last run that has it. A change to the list drops it.
    by_start: OnceLock<HashMap<u64, usize>>,
}

impl Runs {
    /// The last of the runs that `started` then.
    pub fn started_at(&self, started: u64) -> Option<&Run> {
        Some(&self.list[self.position(started)?])
    }

    pub(crate) fn add(&mut self, run: &Run) {
        let is_same = |known: &&mut Run| (known.started, &known.host) == (run.started, &run.host);
        let last = self.position(run.started);
        let Some(known) = last.and_then(|last| self.list[..=last].iter_mut().rfind(is_same)) else {
            if let Some(by_start) = self.by_start.get_mut() {
                by_start.insert(run.started, self.list.len());
            }
            return self.list.push(run.clone());
        };
        let earlier = match (known.finished, known.ended) > (run.finished, run.ended) {
            true => run.conditions.clone(),
            false => std::mem::replace(known, run.clone()).conditions,
        };
        known.conditions.add_earlier(earlier);
    }

    fn position(&self, started: u64) -> Option<usize> {
        let index = || (self.list.iter().map(|run| run.started).zip(0..)).collect();
        self.by_start.get_or_init(index).get(&started).copied()
    }
}

impl Deref for Runs {
    type Target = Vec<Run>;

    fn deref(&self) -> &Vec<Run> {
        &self.list
    }
}

impl DerefMut for Runs {
    fn deref_mut(&mut self) -> &mut Vec<Run> {
        self.by_start.take();
        &mut self.list
    }
}

impl<'a> IntoIterator for &'a Runs {
    type Item = &'a Run;
    type IntoIter = std::slice::Iter<'a, Run>;

    fn into_iter(self) -> Self::IntoIter {
        self.list.iter()
    }
}

impl PartialEq for Runs {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl fmt::Debug for Runs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list.fmt(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_found_by_its_start_however_the_list_came_about() {
        let run = |started, host: &str, ended| Run {
            started,
            ended,
            host: host.into(),
            ..Run::default()
        };
        let mut runs = Runs::default();
        for run in [
            run(5, "a", 6),
            run(1, "a", 2),
            run(5, "b", 7),
            run(5, "a", 8),
        ] {
            runs.add(&run);
        }
        assert_eq!(*runs, [run(5, "a", 8), run(1, "a", 2), run(5, "b", 7)]);
        runs[1].started = 0;
        let ends = [0, 1, 5].map(|started| Some(runs.started_at(started)?.ended));
        assert_eq!(ends, [Some(2), None, Some(7)]);
    }
}
