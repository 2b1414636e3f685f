//! The order of a report's rows.

use rayon::prelude::*;

use super::row::SymbolRow;
use crate::{IndexMap, IndexSet, ResolvedFunction, shown};

/// The bits of a sort key that hold the row's index. Those above hold its first fields.
const INDEX_BITS: u32 = 32;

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
        let compare = |fields: &[Vec<u64>], i: usize, j: usize| {
            (fields.iter().map(|field| field[i])).cmp(fields.iter().map(|field| field[j]))
        };
        let index = |key: &u128| *key as u32 as usize;
        let mut order = self.packed_keys(&fields[..before_name], items.len());
        order.sort_unstable();
        let ties = order.par_chunk_by_mut(|a, b| a >> INDEX_BITS == b >> INDEX_BITS);
        ties.for_each(|tied| {
            tied.sort_by(|a, b| {
                let (i, j) = if self.reverse {
                    (index(b), index(a))
                } else {
                    (index(a), index(b))
                };
                compare(&fields[..before_name], i, j)
                    .then_with(|| names[i].cmp(names[j]))
                    .then_with(|| compare(&fields[before_name..], i, j))
            })
        });
        let mut unsorted: Vec<_> = std::mem::take(items).into_iter().map(Some).collect();
        *items = (order.iter().map(|key| unsorted[index(key)].take()))
            .map(|item| item.expect("each index comes once"))
            .collect();
    }

    /// For each row, one number of as many of its first `fields` as fit, and then its index.
    fn packed_keys(&self, fields: &[Vec<u64>], rows: usize) -> Vec<u128> {
        let (mut keys, mut used) = (vec![0_u128; rows], INDEX_BITS);
        for field in fields {
            let (least, most) = (field.iter()).fold((u64::MAX, 0), |(least, most), &value| {
                (value.min(least), value.max(most))
            });
            let bits = u64::BITS - most.saturating_sub(least).leading_zeros();
            used += bits;
            if used > u128::BITS {
                break;
            }
            for (key, &value) in keys.iter_mut().zip(field) {
                *key = *key << bits
                    | u128::from(if self.reverse {
                        most - value
                    } else {
                        value - least
                    });
            }
        }
        (keys.iter_mut().zip(0..)).for_each(|(key, index)| *key = *key << INDEX_BITS | index);
        keys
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
