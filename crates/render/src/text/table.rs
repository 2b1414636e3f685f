//! Symbol lists, details and call graphs as text. They share one set of fields.

use std::io::{self, Write};

use analysis::view::{CallGraph, Grouped, Neighbours, SymbolList};
use analysis::{By, ColumnCounts};

use super::groups::GroupLabels;
use super::lines::{LineTopic, TableLine, TableWriter};
use super::style::Style;

pub fn symbols(
    out: &mut dyn Write,
    list: &SymbolList,
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let fields = (list.has_several_apps, None);
    let mut table = TableWriter::new(out, list.rows.iter(), fields, columns, style)?;
    write_list(&mut table, list, &mut ColumnCounts::default())
}

/// Writes the lists as one table, with a field for the group.
pub fn grouped_symbols(
    out: &mut dyn Write,
    (by, lists): (By, &Grouped<SymbolList>),
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let shown = || lists.iter().filter(|(_, list)| !list.rows.is_empty());
    let labels = GroupLabels::new(shown().map(|&(group, _)| group), by);
    let rows = shown().flat_map(|(_, list)| &list.rows);
    let has_several_apps = shown().any(|(_, list)| list.has_several_apps);
    let fields = (has_several_apps, Some(labels.title()));
    let mut table = TableWriter::new(out, rows, fields, columns, style)?;
    let mut sums = ColumnCounts::default();
    shown().try_for_each(|(group, list)| {
        table.group = labels.of(group);
        write_list(&mut table, list, &mut sums)
    })
}

pub fn call_graph(
    out: &mut dyn Write,
    graph: &CallGraph,
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let rows = graph.entries.iter().map(|entry| &entry.row);
    let mut table = TableWriter::new(out, rows, (graph.has_several_apps, None), columns, style)?;
    table.rule()?;
    write_graph(&mut table, graph, &mut ColumnCounts::default())
}

/// Writes the graphs as one table, with a field for the group.
pub fn grouped_call_graphs(
    out: &mut dyn Write,
    (by, graphs): (By, &Grouped<CallGraph>),
    columns: usize,
    style: &Style,
) -> io::Result<()> {
    let shown = || graphs.iter().filter(|(_, graph)| !graph.entries.is_empty());
    let labels = GroupLabels::new(shown().map(|&(group, _)| group), by);
    let rows = shown().flat_map(|(_, graph)| graph.entries.iter().map(|entry| &entry.row));
    let has_several_apps = shown().any(|(_, graph)| graph.has_several_apps);
    let fields = (has_several_apps, Some(labels.title()));
    let mut table = TableWriter::new(out, rows, fields, columns, style)?;
    table.rule()?;
    let mut sums = ColumnCounts::default();
    shown().try_for_each(|(group, graph)| {
        table.group = labels.of(group);
        write_graph(&mut table, graph, &mut sums)
    })
}

fn write_list(
    table: &mut TableWriter,
    list: &SymbolList,
    sums: &mut ColumnCounts,
) -> io::Result<()> {
    for row in &list.rows {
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
