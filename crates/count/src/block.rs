//! What was counted over one span of time, or on average in several runs.

use std::time::Duration;

use perf::Reading;

/// The count of one event on one CPU or thread, or on all together.
#[derive(Clone, Default)]
pub struct CountRow {
    pub label: String,
    pub id: Option<u32>,
    pub reading: Reading,
    /// Whether the event was to share a group with another, and had to be counted alone.
    pub is_outside_group: bool,
    /// The standard deviation of the [scaled](Self::scaled) count between runs.
    pub deviation: Option<f64>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct FigureKind {
    /// The name for scripts.
    pub name: &'static str,
    pub title: &'static str,
    /// What follows the value for people.
    pub unit: &'static str,
}

/// A figure that is derived from counts.
#[derive(Clone)]
pub struct Figure {
    pub kind: &'static FigureKind,
    pub id: Option<u32>,
    pub value: f64,
    /// Whether the figure is a ratio of two events that did not have their counters at the same times.
    pub is_counted_apart: bool,
    pub deviation: Option<f64>,
}

/// The time that a block of counts covers.
#[derive(Clone, Copy)]
pub enum TimeSpan {
    Whole(Duration),
    /// An interval of `length`, which ended at this time since 1970.
    Interval {
        length: Duration,
        ended: Duration,
    },
}

#[derive(Clone)]
pub struct Block {
    pub span: TimeSpan,
    /// The time since the block before, or since the start.
    pub elapsed: Duration,
    pub runs: usize,
    pub rows: Vec<CountRow>,
    pub figures: Vec<Figure>,
}

impl CountRow {
    /// The count, made up for the time in which the event had no counter. `None` if the event
    /// never had one.
    pub fn scaled(&self) -> Option<f64> {
        let share = self.running_share();
        (share > 0.0).then(|| self.reading.count as f64 / share)
    }

    /// The share of the time for which the event had a counter. A task that slept throughout was
    /// never enabled, and nothing of it was missed.
    pub fn running_share(&self) -> f64 {
        match self.reading.enabled {
            0 => 1.0,
            enabled => self.reading.running as f64 / enabled as f64,
        }
    }
}

impl Block {
    /// The means of `runs`, with their spread. There must be at least one.
    pub fn mean(runs: &[Self]) -> Self {
        let elapsed = runs.iter().map(|run| run.elapsed).sum::<Duration>() / runs.len() as u32;
        let rows = runs[0].rows.iter().map(|first| {
            let all = runs.iter().flat_map(|run| &run.rows);
            let same = Vec::from_iter(all.filter(|r| (&r.label, r.id) == (&first.label, first.id)));
            let sum: Reading = same.iter().map(|row| row.reading).sum();
            CountRow {
                reading: Reading {
                    count: (sum.count as f64 / same.len() as f64).round() as u64,
                    ..sum
                },
                deviation: mean_and_deviation(same.iter().filter_map(|row| row.scaled())).1,
                ..first.clone()
            }
        });
        let figures = runs[0].figures.iter().map(|first| {
            let all = runs.iter().flat_map(|run| &run.figures);
            let same = all.filter(|figure| (figure.kind, figure.id) == (first.kind, first.id));
            let (value, deviation) = mean_and_deviation(same.map(|figure| figure.value));
            Figure {
                value,
                deviation,
                ..*first
            }
        });
        Self {
            span: TimeSpan::Whole(elapsed),
            elapsed,
            runs: runs.len(),
            rows: rows.collect(),
            figures: figures.collect(),
        }
    }
}

fn mean_and_deviation(values: impl Iterator<Item = f64>) -> (f64, Option<f64>) {
    let values = Vec::from_iter(values);
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (
        mean,
        (count > 1.0).then(|| (squares / (count - 1.0)).sqrt()),
    )
}
