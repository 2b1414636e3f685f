//! Sorts a profile's counts into buckets, in one pass.
//!
//! A bucket has the counts that a query does not tell apart but by their stacks. So the query's
//! conditions, groups and columns are worked out for each bucket, and not for each count.

use profile::{Frame, ImageId, Profile, StackCount, StackId};

use super::arcs::arcs_in;
use super::columns::ColumnKey;
use super::groups::GroupKey;
use crate::{Coordinates, Dimension, HashMap, IndexSet, Intervals, Query, Value};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Bucket {
    pub group: Option<GroupKey>,
    pub app: ImageId,
    pub column: ColumnKey,
}

pub(super) struct BucketSample {
    pub bucket: usize,
    pub stack: StackId,
    pub leaf: Frame,
    pub count: u64,
}

pub(super) struct BucketArc {
    pub bucket: usize,
    pub caller: Frame,
    pub callee: Frame,
    pub count: u64,
}

pub(super) struct Buckets {
    pub list: IndexSet<Bucket>,
    pub intervals: Option<Intervals>,
    /// The bucket of each count so far, or `None` if the query leaves the count out.
    known: HashMap<Coordinates, Option<usize>>,
    divides_by_slice: bool,
    divides_by_labels: bool,
}

impl Buckets {
    pub fn new(query: &Query, intervals: Option<Intervals>) -> Self {
        Self {
            list: IndexSet::default(),
            intervals,
            known: HashMap::default(),
            divides_by_slice: query
                .divisions()
                .any(|d| matches!(d, Dimension::Run | Dimension::Time)),
            divides_by_labels: query.divisions().any(|d| matches!(d, Dimension::Label(_))),
        }
    }

    /// The samples that pass the conditions of `query`, in whatever image they fell. The timeline is
    /// only read if the query divides by it.
    pub fn samples(&mut self, profile: &Profile, query: &Query) -> Vec<BucketSample> {
        if !self.reads_cells() {
            let totals = profile
                .samples()
                .map(|sample| (sample.context.into(), sample));
            return self.sort(profile, query, totals);
        }
        let cells = profile
            .cells()
            .map(|cell| (Coordinates::from(&cell), cell.sample));
        let samples = self.sort(profile, query, cells);
        summed(samples)
    }

    /// The arcs of the same counts. `samples` are the result of [`samples`](Self::samples).
    pub fn arcs(
        &mut self,
        profile: &Profile,
        query: &Query,
        samples: &[BucketSample],
    ) -> Vec<BucketArc> {
        let in_bucket = |bucket, (caller, callee, count)| BucketArc {
            bucket,
            caller,
            callee,
            count,
        };
        if self.reads_cells() {
            let arcs = samples
                .chunk_by(|a, b| a.bucket == b.bucket)
                .flat_map(|same| {
                    let counts = same.iter().map(|sample| (sample.stack, sample.count));
                    let arcs = arcs_in(&profile.stacks, counts.collect()).into_iter();
                    arcs.map(|arc| in_bucket(same[0].bucket, arc))
                });
            return arcs.collect();
        }
        let arcs = profile.arcs().filter_map(|(arc, count)| {
            let bucket = self.find_or_add(profile, query, arc.context.into())?;
            Some(in_bucket(bucket, (arc.caller, arc.callee, count)))
        });
        arcs.collect()
    }

    /// Finds the bucket of a count that has been sorted, or of a cell of such a count.
    pub fn finder(&self) -> impl FnMut(Coordinates) -> Option<usize> {
        // Most cells are in the bucket of the one before.
        let (mut previous, mut bucket) = (None, None);
        move |at| {
            let at = self.relevant_part(at);
            if previous != Some(at) {
                (previous, bucket) = (Some(at), self.known.get(&at).copied().flatten());
            }
            bucket
        }
    }

    /// The value of a count in `dimension`. A time becomes the interval around it.
    fn value(&self, profile: &Profile, dimension: Dimension, at: Coordinates) -> Option<Value> {
        let value = dimension.value_at(profile, at)?;
        match (dimension, &self.intervals) {
            (Dimension::Time, Some(intervals)) => Some(intervals.around(value.as_number()?).into()),
            _ => Some(value),
        }
    }

    fn reads_cells(&self) -> bool {
        self.divides_by_slice || self.divides_by_labels
    }

    fn relevant_part(&self, at: Coordinates) -> Coordinates {
        Coordinates {
            context: at.context,
            slice: at.slice.filter(|_| self.divides_by_slice),
            labels: at.labels.filter(|_| self.divides_by_labels),
        }
    }

    fn sort(
        &mut self,
        profile: &Profile,
        query: &Query,
        counts: impl Iterator<Item = (Coordinates, StackCount)>,
    ) -> Vec<BucketSample> {
        let is_of_cells = self.reads_cells();
        let mut samples = Vec::<BucketSample>::with_capacity(counts.size_hint().1.unwrap_or(0));
        // Most counts are in the bucket of the one before.
        let (mut previous, mut bucket) = (None, None);
        for (
            at,
            StackCount {
                stack, leaf, count, ..
            },
        ) in counts
        {
            let at = self.relevant_part(at);
            if previous != Some(at) {
                (previous, bucket) = (Some(at), self.find_or_add(profile, query, at));
            }
            match (bucket.filter(|_| count > 0), samples.last_mut()) {
                // The cells of one count mostly follow each other.
                (Some(bucket), Some(last))
                    if is_of_cells && (last.bucket, last.stack) == (bucket, stack) =>
                {
                    last.count = last.count.saturating_add(count);
                }
                (Some(bucket), _) => samples.push(BucketSample {
                    bucket,
                    stack,
                    leaf,
                    count,
                }),
                (None, _) => {}
            }
        }
        samples
    }

    fn find_or_add(&mut self, profile: &Profile, query: &Query, at: Coordinates) -> Option<usize> {
        if let Some(&known) = self.known.get(&at) {
            return known;
        }
        let bucket = self.describe(profile, query, at);
        let index = bucket.map(|bucket| self.list.insert_full(bucket).0);
        self.known.insert(at, index);
        index
    }

    /// `None` if the count fails a condition, or has no value to be grouped by.
    fn describe(&self, profile: &Profile, query: &Query, at: Coordinates) -> Option<Bucket> {
        if !query.spec.admits_context(profile, at.context) {
            return None;
        }
        let value = |dimension| self.value(profile, dimension, at);
        let group = match query.group_by {
            Some(dimension) => Some(GroupKey::new(dimension, value(dimension)?, at.context)),
            None => None,
        };
        let dimensions = query.columns.iter().filter(|&&d| d != Dimension::Event);
        let values = dimensions.filter_map(|&dimension| Some((dimension, value(dimension)?)));
        Some(Bucket {
            group,
            app: at.context.app,
            column: ColumnKey {
                event: at.context.event,
                values: values.collect(),
            },
        })
    }
}

/// Adds up the samples that have one bucket and one stack, and sorts them by those.
fn summed(mut samples: Vec<BucketSample>) -> Vec<BucketSample> {
    let key = |sample: &BucketSample| (sample.bucket, sample.stack);
    samples.sort_unstable_by_key(key);
    samples.dedup_by(|next, kept| {
        let is_same = key(next) == key(kept);
        if is_same {
            kept.count = kept.count.saturating_add(next.count);
        }
        is_same
    });
    samples
}
