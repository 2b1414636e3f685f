//! The JSON document, which docs/views.md describes and the HTML page reads.
//!
//! Within a version, keys are only ever added.

use std::io::{self, Write};

use analysis::changes::Changes;
use analysis::view::{CallGraph, Detail, Order, SymbolList, SymbolRow};
use analysis::{CallerInfo, ColumnCounts, Dimension, event_title};
use profile::{Books, Event, Notice, Run, Unplaced};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::forest::{Forest, StackCounts};
use super::frames::build_id;
use super::json_groups::{self, JsonGroup, JsonGroups};
use super::samples::{Export, Side};

const VERSION: u32 = 1;

/// The document. Its long arrays are typed, because a [`Value`] for each of their numbers would be large.
#[derive(Serialize)]
pub struct Json {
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
    tgid: Option<u64>,
    tid: Option<u64>,
    cpu: Option<u64>,
    total: u64,
    stacks: Vec<usize>,
    samples: Vec<u64>,
}

impl Json {
    /// The document, with each side's stacks and flat profile, and any verdicts on a comparison. The
    /// export's groups must be [labels](super::GroupsAs::Labels).
    pub fn new(export: &Export, shows_addresses: bool, changes: Option<&Changes>) -> Self {
        let forest = Forest::new(export);
        let profiles = (0..export.sides.len()).map(|side| {
            let mut profile = JsonProfile::new(export, side, forest.counts_by_column(export, side));
            profile.add_rows(export, side, &forest, shows_addresses);
            profile
        });
        let changes = changes.map(super::json_changes::changes);
        Self {
            changes,
            ..Self::of_profiles(export, profiles.collect(), forest)
        }
    }

    /// The document for the page, which holds the samples in a form of its own. The columns have only
    /// their totals.
    pub(super) fn without_samples(export: &Export, forest: Forest) -> Self {
        let profiles = export.sides.iter().enumerate().map(|(index, side)| {
            JsonProfile::new(export, index, vec![Vec::new(); side.event_of_column.len()])
        });
        Self::of_profiles(export, profiles.collect(), forest)
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }

    fn of_profiles(export: &Export, profiles: Vec<JsonProfile>, forest: Forest) -> Self {
        let images = (export.frames.images.values()).map(|image| {
            let path = image.path.to_string_lossy();
            json!({ "path": path, "name": image.name, "origin": image.origin })
        });
        let frames = (export.frames.list.values())
            .map(|frame| json!({ "kind": frame.kind, "name": frame.name, "image": frame.image }));
        Self {
            format: "oprofile-rs",
            version: VERSION,
            profiles,
            changes: None,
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
    /// `samples` has the counts of each column.
    fn new(export: &Export, index: usize, samples: Vec<StackCounts>) -> Self {
        let side = &export.sides[index];
        let selection = side.code.selection;
        let columns = samples.into_iter().enumerate().map(|(index, samples)| {
            let column = &selection.columns[index];
            let (stacks, samples) = samples.into_iter().unzip();
            JsonColumn {
                event: side.event_of_column[index],
                tgid: column.id(Dimension::Process),
                tid: column.id(Dimension::ThreadId),
                cpu: column.id(Dimension::Cpu),
                total: side.totals.get(index),
                stacks,
                samples,
            }
        });
        let builds = side.code.images().filter_map(|(id, _)| {
            let image = export.frames.image_index(index, selection.name_of(id).id)?;
            Some(json!({ "image": image, "build_id": build_id(selection.profile.image(id))? }))
        });
        Self {
            time: selection.scope.window.as_ref().map(json_groups::time),
            only: selection.scope.label_words.clone(),
            by: export.group_by().map(|by| JsonGroups {
                key: by.name(),
                groups: Vec::new(),
            }),
            runs: selection.profile.runs.iter().map(run).collect(),
            books: books(&selection.profile.books),
            warnings: side.notices.iter().map(Notice::to_string).collect(),
            callers: match selection.stacks() {
                CallerInfo::Recorded => "stacks",
                CallerInfo::ArcsOnly => "arcs",
                CallerInfo::Absent => "none",
            },
            builds: builds.collect(),
            events: side.events.iter().map(|&e| event(e)).collect(),
            columns: columns.collect(),
            symbols: None,
            arcs: arcs(export, index, side),
        }
    }

    /// Adds the flat profile, and the groups with their stacks and flat profiles.
    fn add_rows(&mut self, export: &Export, index: usize, forest: &Forest, shows_addresses: bool) {
        let (side, options) = (&export.sides[index], export.rows);
        let (code, selection) = (side.code, side.code.selection);
        let lists = |groups| {
            let mut lists = SymbolList::of_groups(code, groups, options.inclusive);
            (lists.iter_mut()).for_each(|list| options.complete(list, code));
            lists
        };
        let rows = |list: &SymbolList, width: usize| {
            let listed =
                (list.rows.iter()).filter(|row| export.lists(index, row.function.id, row.app.id));
            Vec::from_iter(listed.map(|row| symbol(export, index, row, width, shows_addresses)))
        };
        let whole = lists(std::slice::from_ref(&selection.whole));
        self.symbols = Some(rows(&whole[0], selection.columns.len()));
        let Some(by) = &mut self.by else { return };
        // The lists are in the order of the export's groups, and include those without samples.
        let mut lists = lists(&selection.groups).into_iter();
        for group in &side.groups {
            let list = lists.find(|list| list.group.key == group.group.key);
            let (Some(mut list), Some(key)) = (list, &group.group.key) else {
                continue;
            };
            list.sum_by_event(&selection.columns);
            list.sort(&options.order);
            let counts = forest.counts(export, index, group.samples.clone(), &side.event_of_column);
            let totals = group.totals.regrouped(&side.event_of_column);
            let name = group.group.name.as_deref();
            by.groups.push(JsonGroup::new(
                key,
                name,
                &totals,
                counts,
                rows(&list, side.events.len()),
            ));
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
        "unit": if event.unit.is_nanoseconds() { "nanoseconds" } else { "events" },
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

fn symbol(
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
