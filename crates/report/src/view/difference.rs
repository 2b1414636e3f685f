//! Two flat profiles compared, function by function.

use std::collections::VecDeque;
use std::path::Path;

use super::{Row, SymbolList};
use crate::{IndexMap, share};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Only the second profile has the function.
    Added,
    /// Only the first has it, and the row's counts are from there.
    Removed,
    /// For each column, how much its share grew, as a fraction of the first share.
    Grew(Vec<f64>),
}

impl Change {
    pub(super) fn reaches(&self, percent: f64) -> bool {
        match self {
            Self::Grew(growth) => growth.iter().any(|g| (g * 100.0).abs() >= percent),
            Self::Added | Self::Removed => true,
        }
    }
}

/// What stays the same when a program is rebuilt.
fn pairing_key<'a>(row: &Row<'a>) -> (&'a Path, &'a Path, &'a str) {
    let function = row.function;
    (
        &function.image_name.recorded,
        &row.app.recorded,
        &function.symbol.name,
    )
}

impl<'a> SymbolList<'a> {
    /// The rows of `second`, then those that only `first` has, each with its [`Change`].
    pub fn difference(first: Self, mut second: Self, columns: usize) -> Self {
        let mut unpaired = IndexMap::<_, VecDeque<_>>::default();
        for row in first.rows {
            unpaired
                .entry(pairing_key(&row))
                .or_default()
                .push_back(row);
        }
        for row in &mut second.rows {
            let earlier = unpaired
                .get_mut(&pairing_key(row))
                .and_then(VecDeque::pop_front);
            let change = earlier.map_or(Change::Added, |earlier| {
                let growth = |column| {
                    let before = share(earlier.weight().get(column), first.totals.get(column));
                    let after = share(row.weight().get(column), second.totals.get(column));
                    if before == 0.0 {
                        0.0
                    } else {
                        (after - before) / before
                    }
                };
                Change::Grew((0..columns).map(growth).collect())
            });
            row.change = Some(change);
        }
        let removed = unpaired.into_values().flatten();
        second.rows.extend(removed.map(|row| Row {
            change: Some(Change::Removed),
            ..row
        }));
        second.has_several_apps |= first.has_several_apps;
        second
    }
}
