//! A query can filter by, group by and make columns of each dimension.

use analysis::view::RowOptions;
use analysis::{Arcs, Condition, Coordinates, Dimension, Query, SelectedSample};
use profile::{LabelKey, Labels, Profile, Run, Slice, Stamp};

use crate::fixture::{named, profile, query, select};

fn all_dimensions() -> impl Iterator<Item = Dimension> {
    let without_tags = [Dimension::Event, Dimension::Application, Dimension::Run];
    without_tags.into_iter().chain(Dimension::with_tags())
}

/// Three samples and then one, which differ in every dimension.
fn two_runs() -> Profile {
    let mut profile =
        profile("a main f event=A tgid=1 tid=2 cpu=3 0; b main g event=B tgid=4 tid=5 cpu=6 0");
    let samples = Vec::from_iter(profile.samples());
    for (sample, (started, value, count)) in samples
        .iter()
        .zip([(0, "x", 3), (Slice::NARROWEST, "y", 1)])
    {
        let ended = started + Slice::NARROWEST;
        profile.runs.push(Run {
            started,
            ended,
            ..Run::default()
        });
        let stamp = Stamp {
            slice: profile.add_slice(Some(Slice::around(started, 0))),
            labels: profile.add_labels(&Labels::from_iter(LabelKey::ALL.map(|key| (key, value)))),
        };
        profile.add_cell(sample.context, sample.stack, stamp, count);
    }
    profile
}

fn total(samples: &[SelectedSample]) -> u64 {
    samples.iter().map(|sample| sample.count).sum()
}

#[test]
fn each_dimension_filters() {
    let profile = two_runs();
    let second = Coordinates::from(&profile.cells().nth(1).unwrap());
    for dimension in all_dimensions() {
        let value = dimension.value_at(&profile, second).unwrap();
        let query = Query::new(query("").spec.with(Condition::is(dimension, value)));
        assert_eq!(
            total(&select(two_runs(), &query).samples),
            1,
            "{dimension:?}"
        );
    }
}

#[test]
fn each_dimension_divides_samples_and_arcs_into_groups() {
    for dimension in all_dimensions() {
        let query = Query {
            group_by: Some(dimension),
            arcs: Arcs::Always,
            ..query("")
        };
        let selection = select(two_runs(), &query);
        let counts = selection.groups.iter().map(|group| {
            let arcs = selection.arcs_of(group).iter().map(|arc| arc.count);
            (total(selection.samples_of(group)), arcs.sum())
        });
        assert_eq!(Vec::from_iter(counts), [(3, 3), (1, 1)], "{dimension:?}");
    }
}

#[test]
fn each_dimension_makes_columns() {
    for dimension in all_dimensions() {
        let selection = select(
            two_runs(),
            &Query {
                columns: vec![dimension],
                ..query("")
            },
        );
        let mut varying = vec![Dimension::Event, dimension];
        varying.dedup();
        assert_eq!(selection.columns.varying(), varying);
        let counts = selection.samples.iter().map(|s| (s.column, s.count));
        assert_eq!(Vec::from_iter(counts), [(0, 3), (1, 1)], "{dimension:?}");
    }
}

#[test]
fn a_plain_report_is_one_group() {
    let selection = select(two_runs(), &query(""));
    let codes = [named(&selection)];
    let [list] = &RowOptions::default().symbol_lists(&codes)[..] else {
        panic!("there is not one list");
    };
    assert_eq!((&list.group.key, list.rows.len()), (&None, 2));
}
