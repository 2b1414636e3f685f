//! The JSON document, which docs/views.md describes and the HTML page reads.
//!
//! Within a version, keys are only ever added.

use std::io::{self, Write};

use analysis::changes::Changes;
use analysis::view::{CallSummary, SymbolList};
use analysis::{CallerInfo, Dimension};
use profile::Notice;
use serde::Serialize;
use serde_json::{Value, json};

use super::forest::{Forest, StackCounts};
use super::frames::build_id;
use super::json_facts::{books, event, run};
use super::json_groups::{self, JsonGroup, JsonGroups};
use super::json_rows::{JsonRow, arcs, symbol};
use super::json_text::JsonText;
use super::samples::Export;
use crate::HashMap;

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
    #[serde(flatten)]
    pub findings: Option<super::JsonFindings>,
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
    symbols: Option<Vec<JsonRow>>,
    arcs: Vec<JsonRow>,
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
        JsonText::Alone.write(out, self)?;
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
            findings: None,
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
        let calls = selection
            .has_whole_calls()
            .then(|| CallSummary::new(code).rows);
        let calls = HashMap::from_iter(calls.iter().flatten().map(|(g, stats)| (&g.key, stats)));
        // The lists are in the order of the export's groups, and include those without samples.
        let mut lists = lists(&selection.groups);
        SymbolList::sum_by_event(&mut lists, &selection.columns);
        let mut lists = lists.into_iter();
        for group in &side.groups {
            let list = lists.find(|list| list.group.key == group.group.key);
            let (Some(mut list), Some(key)) = (list, &group.group.key) else {
                continue;
            };
            list.sort(&options.order);
            let counts = forest.counts(export, index, group.samples.clone(), &side.event_of_column);
            let totals = group.totals.regrouped(&side.event_of_column);
            let name = group.group.name.as_deref();
            by.groups.push(JsonGroup::new(
                key,
                name,
                calls.get(&group.group.key).copied(),
                &totals,
                counts,
                rows(&list, side.events.len()),
            ));
        }
    }
}
