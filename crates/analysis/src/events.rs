//! The events of a selection, as the exports order and name them.

use profile::Event;

use crate::view::SymbolList;
use crate::{ColumnCounts, SampleSelection};

/// The distinct events, in the order of their names so that the sides of a comparison line up.
pub fn events(selection: &SampleSelection) -> Vec<&Event> {
    let events = columns_by_event(selection).into_iter();
    events.map(|(event, _)| event).collect()
}

/// The same events, each with the columns that count it.
pub fn columns_by_event(selection: &SampleSelection) -> Vec<(&Event, Vec<usize>)> {
    let mut events = std::collections::BTreeMap::new();
    for (index, column) in selection.columns.iter().enumerate() {
        let event = &column.event;
        let key = (&event.name, event.unit_mask, event.count);
        let (_, columns) = events.entry(key).or_insert((event, Vec::new()));
        columns.push(index);
    }
    events.into_values().collect()
}

/// For each column, the index of its event among [`events`].
pub fn events_of_columns(selection: &SampleSelection) -> Vec<usize> {
    let mut of_column = vec![0; selection.columns.len()];
    for (event, (_, columns)) in columns_by_event(selection).iter().enumerate() {
        columns.iter().for_each(|&column| of_column[column] = event);
    }
    of_column
}

/// The event as operf takes it: `NAME:COUNT`, and any unit mask.
pub fn event_title(event: &Event) -> String {
    match event.unit_mask {
        0 => format!("{}:{}", event.name, event.count),
        mask => format!("{}:{}:{mask:#x}", event.name, event.count),
    }
}

/// Whether the event's count is in nanoseconds.
pub fn counts_time(event: &Event) -> bool {
    event.unit.is_nanoseconds()
}

impl SymbolList<'_> {
    /// Gives the list a column for each of the [`events`] of `selection`, in place of
    /// that selection's columns.
    pub fn sum_by_event(&mut self, selection: &SampleSelection) {
        let events = events_of_columns(selection);
        let of_rows = self.rows.iter_mut().flat_map(|row| {
            let of_details = row.details.iter_mut().map(|detail| &mut detail.counts);
            of_details
                .chain(&mut row.inclusive)
                .chain([&mut row.counts])
        });
        for counts in of_rows.chain([&mut self.totals]) {
            *counts = by_event(counts, &events);
        }
    }
}

pub fn by_event(counts: &ColumnCounts, events_of_columns: &[usize]) -> ColumnCounts {
    let mut sums = ColumnCounts::default();
    (counts.iter()).for_each(|(column, count)| sums.add(events_of_columns[column], count));
    sums
}
