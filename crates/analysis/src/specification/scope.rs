//! Cutting profiles down to the time and the labels that a specification asks for.

use std::ops::Range;

use profile::{Notice, Profile, Slice};

use super::condition::Condition;
use super::pattern_use::PatternUse;
use super::request::Specification;
use crate::time::{SlicesMet, hull, middle, recorded_by};
use crate::{Dimension, HashSet, SpecificationError, TimeRange, TimeWindow};

/// What profiles were cut down to, for headers to tell. The default is the whole of them.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The time that is covered, if `time:` was given.
    pub window: Option<TimeWindow>,
    /// The other words that cut the profiles down.
    pub label_words: Vec<String>,
}

impl Scope {
    /// Applies a [`Cut`] to `profiles`, which are all that there are.
    pub fn cut(
        spec: &Specification,
        profiles: &mut [&mut Profile],
        recording_end: u64,
    ) -> Result<(Self, Vec<Notice>), SpecificationError> {
        let runs = profiles.iter().flat_map(|profile| &profile.runs);
        let runs = Vec::from_iter(runs.map(|run| run.started..run.ended));
        let cut = Cut::new(spec, &runs, recording_end);
        let mut outcome = cut.apply(&mut Profile::default());
        profiles
            .iter_mut()
            .for_each(|profile| outcome.append(cut.apply(profile)));
        cut.scope(outcome)
    }
}

/// Leaves in profiles only the cells that a specification selects by time, run and label. It takes
/// them one by one, so that they need not all be in memory.
pub struct Cut<'a> {
    on_labels: Vec<&'a Condition>,
    on_slices: Vec<&'a Condition>,
    range: Option<&'a TimeRange>,
    /// The stretches of time that `range` asks for.
    times: Vec<Range<u64>>,
    /// The words of all conditions.
    words: String,
}

/// What a [`Cut`] has met in some profiles.
#[derive(Default)]
pub struct CutOutcome {
    recorded: Option<Range<u64>>,
    /// For each stretch of time that is asked for.
    slices: Vec<SlicesMet>,
    /// For each condition that has patterns.
    patterns: Vec<PatternUse>,
    has_samples_left: bool,
}

impl<'a> Cut<'a> {
    /// `runs` are those of all profiles, and only matter to `time:`. Times count from the earliest.
    /// They count back from the latest, or from `recording_end` if the recording goes on in sessions
    /// that are not read.
    pub fn new(spec: &'a Specification, runs: &[Range<u64>], recording_end: u64) -> Self {
        let conditions = || (spec.conditions().iter()).filter(|c| c.dimension.is_in_timeline());
        let (on_labels, on_slices) =
            conditions().partition(|c| matches!(c.dimension, Dimension::Label(_)));
        let recorded = TimeWindow::all_of(hull(runs.iter().cloned())).recorded;
        let range = spec.time_range();
        Self {
            on_labels,
            on_slices,
            range,
            times: range.map_or(Vec::new(), |range| {
                range.times(&recorded, runs, recording_end)
            }),
            words: Vec::from_iter(conditions().map(|c| c.word.as_str())).join(" "),
        }
    }

    pub fn apply(&self, profile: &mut Profile) -> CutOutcome {
        if self.words.is_empty() {
            return CutOutcome::default();
        }
        let spans = || (profile.slices().flatten()).map(|slice| profile.span_of(slice));
        let slices = self
            .times
            .iter()
            .map(|part| SlicesMet::new(part, spans()))
            .collect();
        let patterns = self.on_labels.iter().filter_map(|c| c.patterns());
        let patterns = patterns
            .map(|(key, all)| PatternUse::new(key, all, profile))
            .collect();
        let recorded = recorded_by(profile);

        let is_kept = |&slice: &Slice| {
            let time = middle(&profile.span_of(slice));
            (self.range.is_none() || self.times.iter().any(|part| part.contains(&time)))
                && (self.on_slices.iter())
                    .all(|c| c.accepts(c.dimension.value_of_slice(profile, slice)))
        };
        let kept = HashSet::from_iter(profile.slices().flatten().filter(is_kept));
        *profile = std::mem::take(profile).narrowed(
            |slice| slice.map_or(self.on_slices.is_empty(), |slice| kept.contains(&slice)),
            |labels| {
                (self.on_labels.iter()).all(|c| c.accepts(c.dimension.value_of_labels(labels)))
            },
        );
        CutOutcome {
            recorded,
            slices,
            patterns,
            has_samples_left: profile.total() > 0,
        }
    }

    /// What all profiles were cut down to, with warnings of patterns that match nothing. It fails if
    /// nothing is left.
    pub fn scope(&self, outcome: CutOutcome) -> Result<(Scope, Vec<Notice>), SpecificationError> {
        let mut notices = Vec::new();
        let patterns = self.on_labels.iter().filter_map(|c| c.patterns());
        for ((key, patterns), used) in patterns.zip(outcome.patterns) {
            notices.extend(used.check(key, patterns)?);
        }
        let whole = TimeWindow::all_of(outcome.recorded);
        let window = (self.range)
            .map(|range| range.window(whole, &outcome.slices))
            .transpose()?;
        if window
            .as_ref()
            .is_some_and(|window| !window.gaps.is_empty())
        {
            let evidence =
                "the clock was set back, so that time occurred twice, and both are included";
            let cure =
                "to choose one, give the date and the offset, as in time:2026-10-25T02:10+01:00..";
            notices.push(Notice::note(evidence).with_cure(cure));
        }
        if !self.words.is_empty() && !outcome.has_samples_left {
            return Err(SpecificationError::NothingLeft(self.words.clone()));
        }
        let label_words = self.on_labels.iter().map(|c| c.word.clone()).collect();
        Ok((
            Scope {
                window,
                label_words,
            },
            notices,
        ))
    }
}

impl CutOutcome {
    /// Adds what the same cut has met in further profiles.
    pub fn append(&mut self, later: Self) {
        self.recorded = hull(self.recorded.take().into_iter().chain(later.recorded));
        (self.slices.iter_mut().zip(later.slices)).for_each(|(met, more)| met.append(more));
        (self.patterns.iter_mut().zip(later.patterns)).for_each(|(used, more)| used.append(more));
        self.has_samples_left |= later.has_samples_left;
    }
}
