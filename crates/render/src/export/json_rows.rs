//! The rows of the JSON document: its symbols, and its arcs.

use analysis::view::{CallGraph, Detail, Order, SymbolList, SymbolRow};
use analysis::{CallerInfo, ColumnCounts};
use serde_json::{Value, json};

use super::samples::{Export, Side};

/// The arcs of a session that has no stacks to derive them from.
pub(super) fn arcs(export: &Export, index: usize, side: &Side) -> Vec<Value> {
    let code = side.code;
    if code.selection.stacks() != CallerInfo::ArcsOnly {
        return Vec::new();
    }
    let graph = CallGraph::new(code, SymbolList::new(code), 0.0, &Order::default());
    let frame =
        |function: &analysis::ResolvedFunction| export.frames.of_function(index, function.id);
    // An arc is in the entries of its caller and its callee, but a filter may have left only one of them.
    let arcs = graph.entries.iter().flat_map(|entry| {
        let (this, app) = (entry.row.function, entry.row.app);
        let callees = entry.callees.lines.iter().filter(|line| !line.is_self);
        let callers = entry.callers.lines.iter();
        let callers = callers.filter(|line| !line.function.is_selected);
        (callees.map(move |line| (app, this, line.function, &line.counts)))
            .chain(callers.map(move |line| (line.app, line.function, this, &line.counts)))
    });
    let arcs = arcs.map(|(app, caller, callee, counts)| {
        json!({
            "application": export.frames.of_app(index, app.id),
            "caller": frame(caller),
            "callee": frame(callee),
            "samples": dense(counts, code.selection.columns.len()),
        })
    });
    arcs.collect()
}

pub(super) fn symbol(
    export: &Export,
    side: usize,
    row: &SymbolRow,
    width: usize,
    shows_address: bool,
) -> Value {
    let (function, symbol) = (row.function, &row.function.symbol);
    let frame = export.frames.of_function(side, function.id);
    let name = match symbol.is_placeholder {
        true => &export.frames.list[frame].name,
        false => function.name(),
    };
    let mut object = json!({
        "name": name,
        "symbol": (!symbol.is_placeholder).then_some(&*symbol.name),
        "image": function.image_name.resolved.to_string_lossy(),
        "application": row.app.resolved.to_string_lossy(),
        "frame": frame,
        "samples": dense(&row.counts, width),
    });
    if let Some(counts) = &row.inclusive {
        object["inclusive"] = dense(counts, width).into();
    }
    if shows_address {
        object["address"] = format!("{:#x}", symbol.address.0).into();
    }
    if export.rows.order.debug_info {
        add_line(&mut object, function.line());
    }
    if !row.details.is_empty() {
        object["details"] = row.details.iter().map(|d| detail(d, width)).collect();
    }
    object
}

fn detail(detail: &Detail, width: usize) -> Value {
    let address = format!("{:#x}", detail.address.0);
    let mut object = json!({ "address": address, "samples": dense(&detail.counts, width) });
    add_line(&mut object, detail.line.as_ref());
    object
}

fn add_line(object: &mut Value, at: Option<&symbols::SourceLine>) {
    if let Some(at) = at {
        object["file"] = at.file.to_string_lossy().into();
        object["line"] = at.line.into();
    }
}

fn dense(counts: &ColumnCounts, width: usize) -> Vec<u64> {
    (0..width).map(|column| counts.get(column)).collect()
}
