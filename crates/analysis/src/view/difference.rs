//! Two flat profiles compared, function by function.

use std::collections::VecDeque;
use std::path::Path;

use super::row::{ShareChange, SymbolRow};
use super::symbol_list::SymbolList;
use crate::{IndexMap, NamedImage};

/// The key by which rows of two profiles are paired. It stays the same when a program is rebuilt
/// and run again.
fn pairing_key<'a>(row: &SymbolRow<'a>) -> ([Option<&'a Path>; 2], &'a str) {
    let lasting_path = |name: &'a NamedImage| (!name.is_jit).then_some(&*name.recorded);
    let paths = [row.function.image_name, row.app].map(lasting_path);
    (paths, &row.function.symbol.name)
}

/// A JIT compiles a method several times, and differently in each run: only the sum compares.
fn with_compiled_code_summed(rows: Vec<SymbolRow<'_>>) -> Vec<SymbolRow<'_>> {
    let (compiled, mut rows): (Vec<_>, Vec<_>) = rows
        .into_iter()
        .partition(|row| row.function.image_name.is_jit);
    let mut sums = IndexMap::<_, SymbolRow>::default();
    for row in compiled {
        let Some(sum) = sums.get_mut(&pairing_key(&row)) else {
            sums.insert(pairing_key(&row), row);
            continue;
        };
        sum.counts.add_all(&row.counts);
        if let (Some(sum), Some(more)) = (&mut sum.inclusive, &row.inclusive) {
            sum.add_all(more);
        }
    }
    rows.extend(sums.into_values());
    rows
}

impl<'a> SymbolList<'a> {
    /// The rows of `second`, then those that only `first` has, each with its [`ShareChange`].
    pub fn difference(first: Self, mut second: Self, columns: usize) -> Self {
        let mut unpaired = IndexMap::<_, VecDeque<_>>::default();
        for row in with_compiled_code_summed(first.rows) {
            unpaired
                .entry(pairing_key(&row))
                .or_default()
                .push_back(row);
        }
        second.rows = with_compiled_code_summed(second.rows);
        for row in &mut second.rows {
            let earlier = unpaired
                .get_mut(&pairing_key(row))
                .and_then(VecDeque::pop_front);
            let change = earlier.map_or(ShareChange::Added, |earlier| {
                let before = (earlier.weight(), &first.totals);
                ShareChange::between(before, (row.weight(), &second.totals), columns)
            });
            row.change = Some(change);
        }
        let removed = unpaired.into_values().flatten();
        second.rows.extend(removed.map(|row| SymbolRow {
            change: Some(ShareChange::Removed),
            ..row
        }));
        second.has_several_apps |= first.has_several_apps;
        second
    }
}
