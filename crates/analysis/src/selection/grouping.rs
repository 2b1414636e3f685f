//! Putting a selection's samples in the order of their groups.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;

use profile::Profile;

use super::buckets::{BucketArc, BucketSample, Buckets};
use super::groups::{Group, GroupKey, names_of_ids};
use crate::time::middle;
use crate::{Dimension, Intervals};

/// Sorts `samples` and `arcs` by group, and returns the groups in the order in which they are listed.
/// A group is as heavy as its samples in the buckets that `is_weighed` accepts.
pub(super) fn form_groups(
    profile: &Profile,
    dimension: Dimension,
    buckets: &Buckets,
    samples: &mut [BucketSample],
    arcs: &mut [BucketArc],
    is_weighed: impl Fn(usize) -> bool,
) -> Vec<Group> {
    let of_buckets = || {
        buckets
            .list
            .iter()
            .filter_map(|bucket| bucket.group.as_ref())
    };
    let always_listed = match &buckets.intervals {
        Some(intervals) if dimension == Dimension::Time => interval_keys(profile, intervals),
        _ => BTreeSet::new(),
    };
    let keys = Vec::from_iter(BTreeSet::from_iter(of_buckets().chain(&always_listed)));
    let group_of_bucket =
        Vec::from_iter(of_buckets().map(|key| keys.partition_point(|&k| k < key)));
    samples.sort_unstable_by_key(|s| (group_of_bucket[s.bucket], s.bucket, s.stack));
    arcs.sort_unstable_by_key(|arc| group_of_bucket[arc.bucket]);

    let mut names = names_of_ids(profile, dimension);
    let groups = keys.iter().enumerate().filter_map(|(index, &key)| {
        let group = Group {
            key: Some(key.clone()),
            name: names.remove(key),
            samples: range_of(samples, index, |sample| group_of_bucket[sample.bucket]),
            arcs: range_of(arcs, index, |arc| group_of_bucket[arc.bucket]),
        };
        let is_empty = group.samples.is_empty() && group.arcs.is_empty();
        (!is_empty || always_listed.contains(key)).then_some(group)
    });
    let mut groups = Vec::from_iter(groups);
    if !dimension.has_own_order() {
        groups.sort_by_cached_key(|group| {
            let weighed = samples[group.samples.clone()]
                .iter()
                .filter(|s| is_weighed(s.bucket));
            Reverse(weighed.fold(0, |sum, sample| sample.count.saturating_add(sum)))
        });
    }
    groups
}

/// The intervals in which a run went on, or anything was sampled.
fn interval_keys(profile: &Profile, intervals: &Intervals) -> BTreeSet<GroupKey> {
    let sampled =
        (profile.slices().flatten()).map(|slice| intervals.around(middle(&profile.span_of(slice))));
    let keys = intervals.listed().chain(sampled).map(|interval| GroupKey {
        dimension: Dimension::Time,
        value: interval.into(),
        process: None,
    });
    keys.collect()
}

/// The positions of the items of `group`, among items that are sorted by their groups.
fn range_of<T>(items: &[T], group: usize, group_of: impl Fn(&T) -> usize) -> Range<usize> {
    let start = items.partition_point(|item| group_of(item) < group);
    start..items.partition_point(|item| group_of(item) <= group)
}
