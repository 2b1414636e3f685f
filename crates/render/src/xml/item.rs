//! What becomes one `symbol` element.

use analysis::view::{CallGraph, CallGraphEntry, SymbolList, SymbolRow};
use analysis::{ColumnCounts, ResolvedFunction};

/// A row, with its callers and callees if the report is a call graph.
#[derive(Clone, Copy)]
pub(super) struct XmlItem<'a> {
    pub row: &'a SymbolRow<'a>,
    pub entry: Option<&'a CallGraphEntry<'a>>,
}

impl<'a> XmlItem<'a> {
    pub fn of_list(list: &'a SymbolList<'a>) -> Vec<Self> {
        Vec::from_iter(list.rows.iter().map(|row| Self { row, entry: None }))
    }

    pub fn of_graph(graph: &'a CallGraph<'a>) -> Vec<Self> {
        Vec::from_iter(graph.entries.iter().map(|entry| Self {
            row: &entry.row,
            entry: Some(entry),
        }))
    }

    /// The row's function, followed by its callers and callees.
    pub fn functions(&self) -> impl Iterator<Item = &'a ResolvedFunction<'a>> {
        let neighbours = self
            .entry
            .into_iter()
            .flat_map(|e| e.callers.lines.iter().chain(&e.callees.lines));
        [self.row.function]
            .into_iter()
            .chain(neighbours.map(|line| line.function))
    }

    /// The columns in which the row has samples or arcs.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let arcs = self
            .entry
            .into_iter()
            .flat_map(|e| [&e.callers.totals, &e.callees.totals]);
        arcs.chain([&self.row.counts])
            .flat_map(ColumnCounts::iter)
            .map(|(column, _)| column)
    }
}
