//! How samples are divided into columns, and the counts of a row.

use analysis::{ColumnCounts, Dimension, SampleSelection};

use crate::fixture::{merged, profile, query, select, whole};

const THREADS: &str =
    "a f tgid=5 tid=6 cpu=1 1; a f tgid=5 tid=5 cpu=1 2; a f tgid=5 tid=6 cpu=0 4";

/// Each column's title and total.
fn columns(selection: &SampleSelection) -> Vec<String> {
    let mut totals = ColumnCounts::default();
    for sample in &selection.samples {
        totals.add(sample.column, sample.count);
    }
    let dimension = selection.columns.dimension().unwrap();
    let column = |(index, total): (usize, u64)| {
        format!("{} {total}", selection.columns[index].title(dimension))
    };
    totals.iter().map(column).collect()
}

#[test]
fn merging_leaves_the_other_distinction() {
    let without = |merged| {
        columns(&select(
            profile(THREADS),
            &query("").without_columns(merged),
        ))
    };
    assert_eq!(without(&[Dimension::Cpu]), ["tid:5 2", "tid:6 5"]);
    assert_eq!(
        without(&[Dimension::Process, Dimension::ThreadId]),
        ["cpu:0 4", "cpu:1 3"]
    );
    assert_eq!(without(&Dimension::IDS), ["TIMER:1000 7"]);
}

#[test]
fn two_distinctions_do_not_fit_in_one_table() {
    let conflict = whole(THREADS).columns.dimension().unwrap_err().to_string();
    assert!(conflict.contains("tid:6,tid:5,\nwhich conflicts with parameter cpu"));
    let single_threaded = whole("a f tgid=5 tid=5 1; a f tgid=6 tid=6 1");
    assert_eq!(
        single_threaded.columns.dimension().unwrap(),
        Dimension::ThreadId
    );
}

#[test]
fn events_never_merge_and_their_counts_sort_as_text() {
    let text = "a f count=9 1; a f count=10 2; a f event=MISSES 4";
    assert_eq!(
        columns(&merged(text)),
        ["MISSES:1000 4", "TIMER:10 2", "TIMER:9 1"]
    );
}

#[test]
fn a_column_of_merged_unit_masks_has_all_their_bits() {
    let selection = merged("a f mask=1 1; a f mask=4 2");
    assert_eq!(columns(&selection), ["TIMER:1000 3"]);
    assert_eq!(selection.columns[0].event.unit_mask, 5);
}

#[test]
fn columns_compare_whatever_their_counts_and_ids() {
    let compare = |a, b| whole(a).columns.are_comparable_with(&whole(b).columns);
    assert!(compare("a f 1", "a f count=5 1"));
    assert!(compare(
        "a f tid=1 1; a f tid=2 1",
        "a f tid=3 1; a f tid=4 1"
    ));
    assert!(!compare("a f 1", "a f event=MISSES 1"));
    assert!(!compare(
        "a f tid=1 1; a f tid=2 1",
        "a f cpu=1 1; a f cpu=2 1"
    ));
}

#[test]
fn counts_saturate_and_reach_a_threshold_in_any_column() {
    let counts = |cells: &[(usize, u64)]| {
        let mut counts = ColumnCounts::default();
        cells.iter().for_each(|&(column, n)| counts.add(column, n));
        counts
    };
    let large = counts(&[(7, u64::MAX), (3, 0), (2, 1), (7, 1)]);
    assert_eq!(Vec::from_iter(large.iter()), [(2, 1), (7, u64::MAX)]);
    let (row, totals) = (counts(&[(0, 1), (1, 1)]), counts(&[(0, 100), (1, 4)]));
    assert!(row.reaches(25.0, &totals) && !row.reaches(25.1, &totals));
}

#[test]
fn a_column_of_merged_unit_masks_has_all_their_modes() {
    let excluded = |text| {
        let event = merged(text).columns[0].event.clone();
        [event.excludes_kernel, event.excludes_user]
    };
    assert_eq!(
        excluded("a f only=user 1; a f mask=1 only=user 1"),
        [true, false]
    );
    assert_eq!(
        excluded("a f only=user 1; a f mask=1 only=kernel 1"),
        [false, false]
    );
}
