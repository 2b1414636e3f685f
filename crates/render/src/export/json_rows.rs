//! The rows of the JSON document: its symbols, and its arcs.

use std::fmt::Write;

use analysis::view::{CallGraph, Detail, Order, SymbolList, SymbolRow};
use analysis::{CallerInfo, ColumnCounts};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::samples::{Export, Side};

/// An object with a count for each column. A profile by thread has thousands of columns, and a row is in
/// few of them, so the zeros are only made as they are written.
#[derive(Serialize)]
pub(super) struct JsonRow {
    #[serde(flatten)]
    identity: Value,
    samples: Dense,
    #[serde(skip_serializing_if = "Option::is_none")]
    inclusive: Option<Dense>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<JsonRow>,
}

struct Dense {
    counts: ColumnCounts,
    width: usize,
}

impl JsonRow {
    fn new(identity: Value, counts: &ColumnCounts, width: usize) -> Self {
        Self {
            identity,
            samples: Dense {
                counts: counts.clone(),
                width,
            },
            inclusive: None,
            details: Vec::new(),
        }
    }
}

/// Only [`JsonText`](super::json_text::JsonText) can write this. The zeros of a row are copied in runs,
/// since writing them one by one would take nearly all of the time.
impl Serialize for Dense {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut text, mut next) = (String::from("["), 0);
        for (column, count) in self.counts.iter() {
            text += &"0,".repeat(column - next);
            let _ = write!(text, "{count},");
            next = column + 1;
        }
        text += &"0,".repeat(self.width - next);
        text.truncate(text.trim_end_matches(',').len());
        text.push(']');
        serializer.serialize_bytes(text.as_bytes())
    }
}

/// The arcs of a session that has no stacks to derive them from.
pub(super) fn arcs(export: &Export, index: usize, side: &Side) -> Vec<JsonRow> {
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
        let identity = json!({
            "application": export.frames.of_app(index, app.id),
            "caller": frame(caller),
            "callee": frame(callee),
        });
        JsonRow::new(identity, counts, code.selection.columns.len())
    });
    arcs.collect()
}

pub(super) fn symbol(
    export: &Export,
    side: usize,
    row: &SymbolRow,
    width: usize,
    shows_address: bool,
) -> JsonRow {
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
    });
    if shows_address {
        object["address"] = format!("{:#x}", symbol.address.0).into();
    }
    if export.rows.order.debug_info {
        add_line(&mut object, function.line());
    }
    JsonRow {
        inclusive: (row.inclusive.clone()).map(|counts| Dense { counts, width }),
        details: row.details.iter().map(|d| detail(d, width)).collect(),
        ..JsonRow::new(object, &row.counts, width)
    }
}

fn detail(detail: &Detail, width: usize) -> JsonRow {
    let mut object = json!({ "address": format!("{:#x}", detail.address.0) });
    add_line(&mut object, detail.line.as_ref());
    JsonRow::new(object, &detail.counts, width)
}

fn add_line(object: &mut Value, at: Option<&symbols::SourceLine>) {
    if let Some(at) = at {
        object["file"] = at.file.to_string_lossy().into();
        object["line"] = at.line.into();
    }
}
