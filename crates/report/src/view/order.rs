//! The order of a report's rows.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::Row;
use crate::names::shown;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// The keys that are not among these decide ties.
    pub keys: Vec<SortKey>,
    pub reverse: bool,
    /// Whether files compare by their whole paths.
    pub long_names: bool,
    /// Whether source positions count at all.
    pub debug_info: bool,
}

impl Order {
    pub(super) fn sort<T: Send>(&self, items: &mut [T], row: impl Fn(&T) -> &Row + Sync) {
        use SortKey::{Address, App, Debug, Image, Sample, Symbol};
        let keys = [
            &self.keys[..],
            &[Sample, Image, App, Symbol, Debug, Address],
        ]
        .concat();
        items.par_sort_by(|a, b| {
            let mut orderings = keys.iter().map(|&key| self.compare(key, row(a), row(b)));
            let ordering = orderings.find(|o| o.is_ne()).unwrap_or(Ordering::Equal);
            if self.reverse {
                ordering.reverse()
            } else {
                ordering
            }
        });
    }

    fn compare<'a>(&self, key: SortKey, a: &'a Row, b: &'a Row) -> Ordering {
        let name = |path: &'a std::path::Path| shown(path, self.long_names);
        let image = |row: &'a Row| name(&row.function.image_name.resolved);
        let position = |row: &'a Row| row.function.line().map(|at| (name(&at.file), at.line));
        let heat = |row: &Row| (row.weight().get(0), row.counts.get(0));
        match key {
            SortKey::Sample => heat(b).cmp(&heat(a)),
            SortKey::Image => image(a).cmp(image(b)),
            SortKey::App => name(&a.app.resolved).cmp(name(&b.app.resolved)),
            SortKey::Symbol => a.function.name().cmp(b.function.name()),
            SortKey::Debug if self.debug_info => position(a).cmp(&position(b)),
            SortKey::Debug => Ordering::Equal,
            SortKey::Address => a.function.symbol.address.cmp(&b.function.symbol.address),
        }
    }
}
