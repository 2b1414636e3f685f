//! The JSON document, which docs/views.md describes and the HTML page reads.
//!
//! Within a version, keys are only ever added.

use std::io::{self, Write};

use analysis::view::{CallGraph, Detail, Grouped, Order, SymbolList, SymbolRow};
use analysis::{CallerInfo, ColumnCounts, counts_time, event_title};
use profile::{Books, Event, Run, Unplaced};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::forest::{Forest, Samples};
use super::frames::build_id;
use super::json_groups::{self, JsonGroup, JsonGroups};
use super::sides::{Export, Side};

const VERSION: u32 = 1;

/// The optional keys of a row of `symbols`.
#[derive(Clone, Copy, Debug)]
pub struct JsonFields {
    pub address: bool,
    pub debug_info: bool,
}

/// The long arrays are typed, because a [`Value`] for each of their numbers would be large.
#[derive(Serialize)]
pub(super) struct Document {
    format: &'static str,
    version: u32,
    profiles: Vec<JsonProfile>,
    images: Vec<Value>,
    frames: Vec<Value>,
    stacks: StackTable,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Value>,
}

#[derive(Serialize)]
struct StackTable {
    parent: Vec<u32>,
    frame: Vec<u32>,
}

#[derive(Serialize)]
struct JsonProfile {
    runs: Vec<Value>,
    books: Value,
    warnings: Vec<String>,
    callers: &'static str,
    builds: Vec<Value>,
    events: Vec<Value>,
    columns: Vec<JsonColumn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    symbols: Option<Vec<Value>>,
    arcs: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    only: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by: Option<JsonGroups>,
}

#[derive(Serialize)]
struct JsonColumn {
    event: usize,
    tgid: Option<u32>,
    tid: Option<u32>,
    cpu: Option<u32>,
    total: u64,
    stacks: Vec<usize>,
    samples: Vec<u64>,
}

/// Writes the document, with the flat profile of each side from `lists`.
pub fn json(
    out: &mut dyn Write,
    export: &Export,
    lists: &[SymbolList],
    fields: JsonFields,
) -> io::Result<()> {
    grouped_json(out, export, (lists, &[]), fields)
}

/// Like [`json`], for an export whose groups are labels. Each side also has its groups' lists,
/// [summed by event](SymbolList::sum_by_event).
pub fn grouped_json(
    out: &mut dyn Write,
    export: &Export,
    (lists, grouped): (&[SymbolList], &[Grouped<SymbolList>]),
    fields: JsonFields,
) -> io::Result<()> {
    let mut document = Document::new(export, Forest::new(export));
    for (index, (profile, list)) in document.profiles.iter_mut().zip(lists).enumerate() {
        let side = &export.sides[index];
        let symbols = |list: &SymbolList, width: usize| {
            let rows = list.rows.iter();
            let rows = rows.filter(|row| export.lists(index, row.function.id, row.app.id));
            Vec::from_iter(rows.map(|row| {
                let frame = export.frames.of_function(index, row.function.id);
                symbol(row, frame, &export.frames.list[frame].name, width, fields)
            }))
        };
        profile.symbols = Some(symbols(list, profile.columns.len()));
        // The lists are in the order of the export's groups, and include those without samples.
        let mut lists = grouped.get(index).into_iter().flatten();
        let written = profile.by.iter_mut().flat_map(|by| &mut by.groups);
        for (written, own) in written.zip(&side.groups) {
            if let Some((_, list)) = lists.find(|(group, _)| std::ptr::eq(*group, own.group)) {
                written.symbols = symbols(list, side.events.len());
            }
        }
    }
    serde_json::to_writer(&mut *out, &document)?;
    writeln!(out)
}

impl Document {
    pub fn new(export: &Export, forest: Forest) -> Self {
        let images = (export.frames.images.values()).map(|image| {
            let path = image.path.to_string_lossy();
            json!({ "path": path, "name": image.name, "origin": image.origin })
        });
        let frames = (export.frames.list.values())
            .map(|frame| json!({ "kind": frame.kind, "name": frame.name, "image": frame.image }));
        let sides = forest.samples.into_iter().zip(forest.groups).enumerate();
        Self {
            format: "oprofile-rs",
            version: VERSION,
            profiles: (sides
                .map(|(side, (all, groups))| JsonProfile::new(export, side, all, groups)))
            .collect(),
            changes: export.changes.map(super::json_changes::changes),
            images: images.collect(),
            frames: frames.collect(),
            stacks: StackTable {
                parent: forest.parents,
                frame: forest.frames,
            },
        }
    }
}

impl JsonProfile {
    fn new(
        export: &Export,
        index: usize,
        samples: Vec<Samples>,
        groups: Vec<Vec<Samples>>,
    ) -> Self {
        let side = &export.sides[index];
        let selection = side.code.selection;
        let events = side.events_of_columns();
        let columns = samples.into_iter().enumerate().map(|(index, samples)| {
            let column = &selection.columns[index];
            let (stacks, samples) = samples.into_iter().unzip();
            JsonColumn {
                event: events[index],
                tgid: column.tgid,
                tid: column.tid,
                cpu: column.cpu,
                total: side.totals.get(index),
                stacks,
                samples,
            }
        });
        let builds = side.code.images().filter_map(|(id, _)| {
            let image = selection.profile.image(id);
            let index = export.frames.images.get_index_of(&*image.path)?;
            Some(json!({ "image": index, "build_id": build_id(image)? }))
        });
        let groups = side.groups.iter().zip(groups);
        let groups = groups.map(|(group, samples)| JsonGroup::new(&events, group, samples));
        Self {
            time: selection.narrowed.window.as_ref().map(json_groups::time),
            only: selection.narrowed.label_words.clone(),
            by: export.division.map(|(by, _)| JsonGroups {
                key: by.name(),
                groups: groups.collect(),
            }),
            runs: selection.profile.runs.iter().map(run).collect(),
            books: books(&selection.profile.books),
            warnings: side.warnings.clone(),
            callers: match selection.stacks() {
                CallerInfo::Recorded => "stacks",
                CallerInfo::ArcsOnly => "arcs",
                CallerInfo::Absent => "none",
            },
            builds: builds.collect(),
            events: side.events.iter().map(|(e, _)| event(e)).collect(),
            columns: columns.collect(),
            symbols: None,
            arcs: arcs(export, index, side),
        }
    }
}

fn run(run: &Run) -> Value {
    const NANOSECONDS_PER_MS: u64 = 1_000_000;
    let settings = run.settings().into_iter();
    json!({
        "host": run.host,
        "started_ms": run.started / NANOSECONDS_PER_MS,
        "ended_ms": run.ended / NANOSECONDS_PER_MS,
        "finished": run.finished,
        "settings": Map::from_iter(settings.map(|(name, value)| (name.to_owned(), json!(value)))),
    })
}

fn books(books: &Books) -> Value {
    let unplaced = |reason| books.unplaced.get(&reason).copied().unwrap_or(0);
    json!({
        "received": books.received,
        "unplaced": {
            "no_mapping": unplaced(Unplaced::NoMapping),
            "task_unknown": unplaced(Unplaced::TaskUnknown),
            "guest_mode": unplaced(Unplaced::GuestMode),
            "other": unplaced(Unplaced::Other),
        },
        "lost_by_kernel": books.lost_by_kernel,
        "driver_overflows": books.driver_overflows,
        "throttled": books.throttled,
    })
}

fn event(event: &Event) -> Value {
    json!({
        "title": event_title(event),
        "name": event.name,
        "count": event.count,
        "unit": if counts_time(event) { "nanoseconds" } else { "events" },
        "unit_mask": event.unit_mask,
        "description": event.description,
        "stands_in_for": event.stands_in_for,
        "kernel": !event.excludes_kernel,
        "user": !event.excludes_user,
        "processor": event.cpu.name,
    })
}

/// The arcs of a session that has no stacks to derive them from.
fn arcs(export: &Export, index: usize, side: &Side) -> Vec<Value> {
    let code = side.code;
    if code.selection.stacks() != CallerInfo::ArcsOnly {
        return Vec::new();
    }
    let graph = CallGraph::new(code, SymbolList::new(code), 0.0, &Order::default());
    let frame =
        |function: &analysis::ResolvedFunction| export.frames.of_function(index, function.id);
    // An arc is in the entries of both its ends, but a filter may have left only one of them.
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

fn symbol(row: &SymbolRow, frame: usize, name: &str, width: usize, fields: JsonFields) -> Value {
    let function = row.function;
    let symbol = &function.symbol;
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
    if fields.address {
        object["address"] = format!("{:#x}", symbol.address.0).into();
    }
    if fields.debug_info {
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
