//! Which recorded runs are repeats of the same work, and which are only pieces of one.

use profile::Run;

use crate::{HashMap, SampleSelection, TimeWindow};

/// A run that has less than this share of its length, or of its rotation's, is a piece.
const WHOLE: f64 = 0.9;
/// A session that begins within so many nanoseconds of another's end continues it.
const SEAM: u64 = 1_000_000;

/// Whether the selection has runs that cannot be averaged: parts that a range of time has cut out,
/// or the short sessions at the ends of a continuous recording.
pub(super) fn has_pieces(selection: &SampleSelection) -> bool {
    selection.profile.runs.iter().any(|run| {
        let length = run.ended.saturating_sub(run.started) as f64;
        match (&selection.scope.window, run.rotation) {
            (Some(window), rotation) => {
                let covered = window.overlap(run.started..run.ended) as f64;
                covered > 0.0 && (rotation.is_some() || covered < WHOLE * length)
            }
            (None, Some(rotation)) => length < WHOLE * rotation.as_nanos() as f64,
            (None, None) => false,
        }
    })
}

/// The units whose mean is a side's amount. Each is one run, or several that add up.
pub(super) struct Repeats {
    /// When each repeat began, or the range of time if that began later.
    pub starts: Vec<u64>,
    /// For the start of each run, the index of its repeat.
    of_run: HashMap<u64, usize>,
}

impl Repeats {
    /// With `joins`, a host's runs within `window` are one repeat. Without a window, the successive
    /// sessions of a continuous recording are.
    pub fn new(runs: &[&Run], window: Option<&TimeWindow>, joins: bool) -> Self {
        let mut runs = runs.to_vec();
        runs.sort_by_key(|run| run.started);
        let (mut starts, mut of_run) = (Vec::new(), HashMap::default());
        let mut latest = HashMap::<_, (&Run, usize)>::default();
        for run in runs {
            let continues = |(last, _): &&(&Run, usize)| {
                let rotated = last.rotation.is_some() && last.ended.abs_diff(run.started) <= SEAM;
                joins && (window.is_some() || rotated)
            };
            let continued = latest.get(&run.host).filter(continues);
            let index = continued.map_or(starts.len(), |&(_, index)| index);
            if index == starts.len() {
                starts.push(run.started.max(window.map_or(0, |w| w.covered.start)));
            }
            latest.insert(&run.host, (run, index));
            of_run.insert(run.started, index);
        }
        Self { starts, of_run }
    }

    /// The index of the repeat that has the run which `started` then.
    pub fn index(&self, started: u64) -> usize {
        self.of_run.get(&started).copied().unwrap_or(0)
    }

    /// The time from the start of its repeat to `offset` in the run which `started` then.
    pub fn elapsed(&self, started: u64, offset: u64) -> u64 {
        let start = self.starts.get(self.index(started)).unwrap_or(&started);
        started.saturating_add(offset).saturating_sub(*start)
    }
}
