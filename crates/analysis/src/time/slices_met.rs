//! The slices that one stretch of time meets, summed up so that any number take little memory.

use std::ops::Range;

use super::window::{hull, middle};

pub(crate) struct SlicesMet {
    pub(super) asked: Range<u64>,
    /// From the first to the last of the slices whose middles lie in `asked`.
    pub(super) chosen: Option<Range<u64>>,
    /// The slices that reach into `asked`, with their middles outside it.
    pub(super) cut: Vec<Range<u64>>,
}

impl SlicesMet {
    pub fn new(asked: &Range<u64>, spans: impl Iterator<Item = Range<u64>>) -> Self {
        let spans = spans.filter(|span| overlap(span, asked));
        let (chosen, cut): (Vec<_>, _) = spans.partition(|span| asked.contains(&middle(span)));
        Self {
            asked: asked.clone(),
            chosen: hull(chosen),
            cut,
        }
    }

    /// Adds further slices that the same stretch meets.
    pub fn append(&mut self, more: Self) {
        self.chosen = hull(self.chosen.take().into_iter().chain(more.chosen));
        self.cut.extend(more.cut);
    }

    /// What the chosen slices cover. A time without any slice was idle, and counts as covered.
    pub(super) fn covered(&self, recorded: &Range<u64>) -> Range<u64> {
        let asked = &self.asked;
        let (mut start, mut end) = (asked.start.max(recorded.start), asked.end.min(recorded.end));
        for span in &self.cut {
            match middle(span) < asked.start {
                true => start = start.max(span.end),
                false => end = end.min(span.start),
            }
        }
        (self.chosen.as_ref()).map_or(start..end, |chosen| {
            start.min(chosen.start)..end.max(chosen.end)
        })
    }
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}
