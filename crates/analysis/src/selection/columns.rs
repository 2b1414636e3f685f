//! Columns: samples that differ in their event, or in another dimension of a query's columns, are
//! counted apart.

use std::collections::{BTreeMap, BTreeSet};

use profile::{Event, EventId, Profile};

use crate::{Dimension, IndexSet, Query, Value, is_traced};

/// What the samples of a column have in common, before unit masks are merged.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ColumnKey {
    pub event: EventId,
    pub values: BTreeMap<Dimension, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The event that was sampled. If unit masks were merged, it has the bits and the modes of
    /// them all.
    pub event: Event,
    /// `None` if unit masks were merged.
    pub unit_mask: Option<u32>,
    /// The column's value in each other dimension, unless that was merged or never recorded.
    pub values: BTreeMap<Dimension, Value>,
}

/// Text with a column for each of more threads than this would take their square in space.
const MOST_TASKS: usize = 1000;

/// Why the columns do not fit in a table.
#[derive(Debug, thiserror::Error)]
pub enum ColumnsConflict {
    #[error(
        "Already displaying results for parameter {} with values:\n{titles}\n\
         which conflicts with parameter {}.\nSuggestion: {}",
        shown.name(), other.name(), how_to_leave_one(*shown)
    )]
    TwoDimensions {
        shown: Dimension,
        other: Dimension,
        titles: String,
    },
    #[error(
        "the text would have a column for each of {0} threads, and the limit is {MOST_TASKS}. Add \
         them up with --merge=tgid, list them with opreport --by=tid, or choose some with tid:."
    )]
    TooManyTasks(usize),
}

/// A report's columns, in the order that its query gives.
#[derive(Clone, Debug)]
pub struct Columns(Vec<Column>);

impl std::ops::Deref for Columns {
    type Target = [Column];

    fn deref(&self) -> &[Column] {
        &self.0
    }
}

/// Sorts columns in one dimension. Those that have a value come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    Event {
        /// Rows are sorted by the first column, which tracing must not change.
        is_traced: bool,
        unit_mask: Option<u32>,
        name: &'a str,
        /// OProfile compares counts as text.
        count: String,
    },
    Value(&'a Value),
    NoValue,
}

impl Column {
    /// The column's process, thread or CPU.
    pub fn id(&self, dimension: Dimension) -> Option<u64> {
        self.values.get(&dimension)?.as_number()
    }

    /// The column's value in `dimension`, or `all`.
    pub fn value_text(&self, dimension: Dimension) -> String {
        (self.values.get(&dimension)).map_or("all".to_owned(), Value::to_string)
    }

    /// The column's title in a table whose columns differ in `dimension`.
    pub fn title(&self, dimension: Dimension) -> String {
        match dimension {
            Dimension::Event => format!("{}:{}", self.event.name, self.event.count),
            _ => format!("{}:{}", dimension.name(), self.value_text(dimension)),
        }
    }

    fn differs_from(&self, other: &Self, dimension: Dimension) -> bool {
        match dimension {
            Dimension::Event => !self.event.measures_same_as(&other.event),
            _ => self.values.get(&dimension) != other.values.get(&dimension),
        }
    }
}

impl Columns {
    /// The columns for `keys`, and the index of each key's column. A key that is `None` gets no column.
    pub(super) fn new<'a>(
        profile: &Profile,
        query: &Query,
        keys: impl ExactSizeIterator<Item = Option<&'a ColumnKey>>,
    ) -> (Self, Vec<usize>) {
        let mut column_of_key = vec![0; keys.len()];
        let mut sorted = BTreeMap::new();
        for (index, key) in keys.enumerate() {
            let Some(key) = key else { continue };
            let event = profile.event(key.event);
            let unit_mask = Some(event.unit_mask).filter(|_| !query.merges_unit_masks);
            let rank = |dimension: &Dimension| match dimension {
                Dimension::Event => Rank::Event {
                    is_traced: is_traced(event),
                    unit_mask,
                    name: &event.name,
                    count: event.count.to_string(),
                },
                _ => key.values.get(dimension).map_or(Rank::NoValue, Rank::Value),
            };
            let ranks = Vec::from_iter(query.columns.iter().chain([&Dimension::Event]).map(rank));
            let (column, members) = sorted.entry(ranks).or_insert_with(|| {
                let (event, values) = (event.clone(), key.values.clone());
                (
                    Column {
                        event,
                        unit_mask,
                        values,
                    },
                    Vec::new(),
                )
            });
            if column.event.unit_mask != event.unit_mask {
                column.event.unit_mask |= event.unit_mask;
                column.event.mask_description = "multiple flags".to_owned();
            }
            column.event.excludes_kernel &= event.excludes_kernel;
            column.event.excludes_user &= event.excludes_user;
            members.push(index);
        }
        let mut list = Vec::new();
        for (column, members) in sorted.into_values() {
            members
                .iter()
                .for_each(|&key| column_of_key[key] = list.len());
            list.push(column);
        }
        (Self(list), column_of_key)
    }

    /// The dimensions in which the columns differ, in ascending order.
    pub fn varying(&self) -> Vec<Dimension> {
        let with_values = self.iter().flat_map(|column| column.values.keys().copied());
        let all = BTreeSet::from_iter(with_values.chain([Dimension::Event]));
        let varies =
            |&dimension: &Dimension| self.iter().any(|c| c.differs_from(&self[0], dimension));
        all.into_iter().filter(varies).collect()
    }

    /// The one dimension in which the columns of a table of text differ.
    pub fn dimension(&self) -> Result<Dimension, ColumnsConflict> {
        match self.only_varying()? {
            Dimension::Process | Dimension::ThreadId if self.len() > MOST_TASKS => {
                Err(ColumnsConflict::TooManyTasks(self.len()))
            }
            dimension => Ok(dimension),
        }
    }

    fn only_varying(&self) -> Result<Dimension, ColumnsConflict> {
        let mut varying = self.varying();
        if self
            .iter()
            .all(|c| c.id(Dimension::ThreadId) == c.id(Dimension::Process))
        {
            varying.retain(|&dimension| dimension != Dimension::Process);
        }
        match varying[..] {
            [] => Ok(Dimension::Event),
            [dimension] => Ok(dimension),
            [shown, other, ..] => Err(ColumnsConflict::TwoDimensions {
                shown,
                other,
                titles: self.first_titles(shown),
            }),
        }
    }

    fn first_titles(&self, dimension: Dimension) -> String {
        const SHOWN: usize = 5;
        let titles: IndexSet<_> = self.iter().map(|column| column.title(dimension)).collect();
        let mut text: String = titles.iter().take(SHOWN).map(|t| format!("{t},")).collect();
        if titles.len() > SHOWN {
            text += &format!(" and {} more,", titles.len() - SHOWN);
        }
        text
    }

    /// Whether shares of these columns can be compared with those of `other`, one by one.
    /// Sampling counts may differ, since a share does not depend on them.
    pub fn are_comparable_with(&self, other: &Columns) -> bool {
        let by_task = |dimension| matches!(dimension, Dimension::Process | Dimension::ThreadId);
        let same_dimension = match (self.only_varying(), other.only_varying()) {
            (Ok(ours), Ok(theirs)) => ours == theirs || by_task(ours) && by_task(theirs),
            _ => false,
        };
        let same_event = |(ours, theirs): (&Column, &Column)| ours.event.name == theirs.event.name;
        same_dimension && self.len() == other.len() && self.iter().zip(other.iter()).all(same_event)
    }

    /// The distinct events, in the order of their names so that the sides of a comparison line up.
    /// Those of traced calls come last.
    pub fn events(&self) -> Vec<&Event> {
        let mut events = Vec::from_iter(self.iter().map(|column| &column.event));
        events.sort_by_key(|&event| (is_traced(event), &event.name, event.unit_mask, event.count));
        events.dedup_by(|a, b| a.measures_same_as(b));
        events
    }

    /// For each column, the index of its event among [`events`](Self::events).
    pub fn event_indexes(&self) -> Vec<usize> {
        let events = self.events();
        let index = |column: &Column| {
            events
                .iter()
                .position(|e| e.measures_same_as(&column.event))
        };
        self.iter().filter_map(index).collect()
    }
}

fn how_to_leave_one(dimension: Dimension) -> String {
    match dimension {
        Dimension::Event => {
            "specify event:, count: or unit-mask: (see also --merge=unitmask)".to_owned()
        }
        _ => format!("specify {0}: or --merge {0}", dimension.name()),
    }
}
