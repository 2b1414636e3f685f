//! Symbol lists, details and call graphs as text. They share one set of fields.

use std::hint::black_box;
use std::io::{self, Write};

use analysis::view::{CallGraph, Neighbours, SymbolList, SymbolRow};
use analysis::{ColumnCounts, Group};

use super::groups::GroupLabels;
use super::lines::{LineTopic, TableLine, TableWriter};
use super::style::Style;

const ROWS_FETCHED_AT_ONCE: usize = 64;

/// Writes the lists as one table. If they are of groups with keys, each line names its group.
pub fn symbols(
    out: &mut dyn Write,
    lists: &[SymbolList],
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let labels = group_labels(
        lists.iter().map(|list| (list.group, list.rows.len())),
        style,
    );
    let rows = lists.iter().flat_map(|list| &list.rows);
    let has_several_apps = lists.iter().any(|list| list.has_several_apps);
    let mut table = TableWriter::new(out, rows, has_several_apps, labels, columns, style)?;
    let mut sums = ColumnCounts::default();
    lists.iter().try_for_each(|list| {
        table.start_group(list.group);
        write_list(&mut table, list, &mut sums)
    })
}

/// Writes the graphs as one table, as [`symbols`] does lists.
pub fn call_graphs(
    out: &mut dyn Write,
    graphs: &[CallGraph],
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let labels = group_labels(
        graphs
            .iter()
            .map(|graph| (graph.group, graph.entries.len())),
        style,
    );
    let rows = graphs
        .iter()
        .flat_map(|graph| &graph.entries)
        .map(|entry| &entry.row);
    let has_several_apps = graphs.iter().any(|graph| graph.has_several_apps);
    let mut table = TableWriter::new(out, rows, has_several_apps, labels, columns, style)?;
    table.rule()?;
    let mut sums = ColumnCounts::default();
    graphs.iter().try_for_each(|graph| {
        table.start_group(graph.group);
        write_graph(&mut table, graph, &mut sums)
    })
}

/// The field for `groups`, each of which comes with its number of rows. A plain report has none.
fn group_labels<'a>(
    groups: impl Iterator<Item = (&'a Group, usize)> + Clone,
    style: &Style,
) -> Option<GroupLabels> {
    let by = groups
        .clone()
        .find_map(|(group, _)| group.key.as_ref())?
        .dimension;
    let listed = groups.filter(|&(_, rows)| rows > 0).map(|(group, _)| group);
    Some(GroupLabels::new(listed, by, style))
}

/// Brings the names of `rows` into the CPU's cache. Sorted rows point all over memory, and a short loop
/// lets the fetches overlap.
fn fetched<'r, 'a>(rows: &'r [SymbolRow<'a>]) -> &'r [SymbolRow<'a>] {
    for SymbolRow { function, .. } in rows {
        black_box((
            function.name().bytes().next(),
            function.build,
            function.image_name.id,
        ));
    }
    rows
}

fn write_list(
    table: &mut TableWriter,
    list: &SymbolList,
    sums: &mut ColumnCounts,
) -> io::Result<()> {
    for row in list.rows.chunks(ROWS_FETCHED_AT_ONCE).flat_map(fetched) {
        table.write(&TableLine::of(row, &list.totals), sums)?;
        let totals = if table.style.global_percent {
            &list.totals
        } else {
            &row.counts
        };
        let mut sums = ColumnCounts::default();
        for detail in &row.details {
            let subject = LineTopic::Address(detail.address, detail.line.as_ref());
            table.write(
                &TableLine::nested(subject, &detail.counts, totals),
                &mut sums,
            )?;
        }
    }
    Ok(())
}

fn write_graph(
    table: &mut TableWriter,
    graph: &CallGraph,
    sums: &mut ColumnCounts,
) -> io::Result<()> {
    let write_neighbours = |table: &mut TableWriter, neighbours: &Neighbours| {
        let totals = if table.style.global_percent {
            &graph.totals
        } else {
            &neighbours.totals
        };
        let mut sums = ColumnCounts::default();
        neighbours.lines.iter().try_for_each(|line| {
            let suffix = if line.is_self { " [self]" } else { "" };
            let subject = LineTopic::Function(line.function, line.app, suffix);
            table.write(&TableLine::nested(subject, &line.counts, totals), &mut sums)
        })
    };
    for entry in &graph.entries {
        write_neighbours(table, &entry.callers)?;
        table.write(&TableLine::of(&entry.row, &graph.totals), sums)?;
        write_neighbours(table, &entry.callees)?;
        table.rule()?;
    }
    Ok(())
}
