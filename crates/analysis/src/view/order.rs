//! The order of a report's rows.

use rayon::prelude::*;

use super::row::SymbolRow;
use crate::{IndexMap, IndexSet, ResolvedFunction, shown};

/// How many numbers a row is sorted by: one for each key except the symbol's name, and one more if the
/// row has both its own and inclusive samples.
const MOST_FIELDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SortKey {
    Sample,
    Image,
    App,
    Symbol,
    Debug,
    Address,
}

#[derive(Clone, Debug, Default)]
pub struct Order {
    /// The keys to sort by. The remaining keys decide ties.
    pub keys: Vec<SortKey>,
    pub reverse: bool,
    /// Whether files compare by their whole paths.
    pub long_names: bool,
    /// Whether source positions are compared. If not, [`SortKey::Debug`] has no effect.
    pub debug_info: bool,
}

impl Order {
    /// Images go by their recorded paths, as in OProfile, wherever their files were found.
    ///
    /// Files are ranked once, so that the sort compares only numbers, and names where those tie.
    pub(super) fn sort<T>(&self, items: &mut Vec<T>, row: impl Fn(&T) -> &SymbolRow) {
        use SortKey::{Address, App, Debug, Image, Sample, Symbol};
        let rows = || items.iter().map(&row);
        let functions = || rows().map(|row| row.function);
        let name = |path| shown(path, self.long_names);
        let defaults = [Sample, Image, App, Symbol, Debug, Address];
        let keys: IndexSet<_> = self.keys.iter().copied().chain(defaults).collect();
        let mut fields: Vec<Vec<u64>> = Vec::new();
        let mut before_name = 0;
        for key in keys {
            fields.push(match key {
                Sample => rows().map(|row| !row.weight().get(0)).collect(),
                Image => ranks(functions().map(|f| f.image_name), |image| {
                    name(&image.recorded)
                }),
                App => ranks(rows().map(|row| row.app), |app| name(&app.recorded)),
                Symbol => {
                    before_name = fields.len();
                    continue;
                }
                Debug if !self.debug_info => continue,
                Debug => ranks(functions(), |f| {
                    f.line().map(|at| (name(&at.file), at.line))
                }),
                Address => functions().map(|f| f.symbol.address.0).collect(),
            });
            if key == Sample && rows().any(|row| row.inclusive.is_some()) {
                fields.push(rows().map(|row| !row.counts.get(0)).collect());
            }
        }

        let names: Vec<_> = Vec::from_iter(functions())
            .into_par_iter()
            .map(ResolvedFunction::name)
            .collect();
        let mut order = Vec::from_iter((0..items.len()).map(|index| {
            let value = |field| fields.get(field).map_or(0, |field: &Vec<u64>| field[index]);
            (std::array::from_fn::<_, MOST_FIELDS, _>(value), index)
        }));
        order.par_sort_unstable_by(|&(ref a, i), &(ref b, j)| {
            let ordering = (a[..before_name].cmp(&b[..before_name]))
                .then_with(|| names[i].cmp(names[j]))
                .then_with(|| a.cmp(b));
            if self.reverse {
                ordering.reverse()
            } else {
                ordering
            }
            .then(i.cmp(&j))
        });
        let mut unsorted: Vec<_> = items.drain(..).map(Some).collect();
        items.extend(
            order
                .iter()
                .filter_map(|&(_, index)| unsorted[index].take()),
        );
    }
}

/// For each of `values`, the rank of its `key`, which is worked out once for each distinct value.
fn ranks<'a, T: Sync + 'a, K: Ord + Send>(
    values: impl Iterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K + Sync,
) -> Vec<u64> {
    let mut distinct = IndexMap::default();
    let mut last = 0;
    let indices = values.map(|value| {
        let key = std::ptr::from_ref(value);
        if distinct
            .get_index(last)
            .is_none_or(|(&same, _)| same != key)
        {
            (last, _) = distinct.insert_full(key, value);
        }
        last
    });
    let indices: Vec<_> = indices.collect();
    let distinct: Vec<_> = distinct.into_values().collect();
    let mut keys: Vec<_> = distinct
        .par_iter()
        .map(|value| key(value))
        .zip(0..distinct.len())
        .collect();
    keys.par_sort_unstable();
    let mut ranks = vec![0; keys.len()];
    for (equal, rank) in keys.chunk_by(|a, b| a.0 == b.0).zip(0..) {
        equal.iter().for_each(|&(_, index)| ranks[index] = rank);
    }
    indices.into_iter().map(|index| ranks[index]).collect()
}
