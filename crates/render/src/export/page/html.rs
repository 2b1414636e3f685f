//! Puts the page together from its template, its styles, its scripts and its data.

use std::collections::BTreeMap;
use std::io::{self, Write};

use profile::{Event, LabelKey, Latency, Unit};
use serde::Serialize;
use serde_json::Value;
use sources::SourceSearch;

use super::cells::Cells;
use super::findings::findings;
use super::frame_facts::{FrameFacts, frame_facts};
use super::listing::{FunctionListing, listings};
use super::verdicts::verdicts;
use crate::export::forest::Forest;
use crate::export::json_text::JsonText;
use crate::export::{Export, Json};

macro_rules! assets {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../assets/", $name))),*] };
}

const TEMPLATE: &str = include_str!("../../../assets/page.html");
const STYLES: [&str; 4] = assets!["theme.css", "header.css", "layout.css", "tables.css"];
/// The page's scripts, each after those that it imports.
#[rustfmt::skip]
const MODULES: [&str; 38] = assets![
    "dom.js", "format.js", "data.js", "names.js", "cells.js", "state.js", "address.js",
    "selection.js", "costs.js", "verdicts.js", "waits.js", "moments.js", "call-stats.js",
    "rows.js", "columns.js", "limits.js", "table.js", "functions.js", "images.js", "traced.js",
    "line-costs.js", "listing.js", "detail.js", "flame-tree.js", "palette.js", "flame-canvas.js",
    "flame.js", "lanes.js", "timeline-canvas.js", "timeline.js", "pickers.js", "chips.js",
    "findings.js", "recording.js", "command-selection.js", "command.js", "header.js", "main.js"
];

/// How opreport selected the page's samples, so that the page can offer the command for any view.
#[derive(Default, Serialize)]
pub struct PageCommand {
    pub flags: Vec<String>,
    pub specification: Vec<String>,
}

/// A label by which the reader can choose samples.
#[derive(Serialize)]
struct PageLabel {
    key: &'static str,
    plural: &'static str,
    has_paths: bool,
}

/// A value of the label `latency`, with its nanoseconds.
#[derive(Serialize)]
struct Bucket {
    value: String,
    start: u64,
    end: u64,
}

#[derive(Serialize)]
pub struct Page {
    #[serde(flatten)]
    document: Json,
    labels: [PageLabel; LabelKey::ALL.len()],
    /// What each event counts, of which the document tells only whether it is time.
    event_units: Vec<&'static str>,
    /// The buckets from that of the shortest traced call to that of the longest.
    latencies: Vec<Bucket>,
    frame_facts: BTreeMap<usize, FrameFacts>,
    /// The listings of each side.
    listings: Vec<Vec<FunctionListing>>,
    /// The samples of each side.
    cells: Vec<Cells>,
    verdicts: Option<Value>,
    explanation: Option<Value>,
    command: PageCommand,
}

impl Page {
    /// Reads sources, as each side's search in `sources` finds them, and runs objdump. Without
    /// `sources`, the page holds neither source text nor machine code.
    ///
    /// The export's code must have been named with [`Naming::by_build`](analysis::Naming::by_build).
    pub fn new(export: &Export, sources: Option<&[SourceSearch]>, command: PageCommand) -> Self {
        // The findings' tables are freed before the page's are made.
        let explanation = findings(export);
        let forest = Forest::new(export);
        let sides = forest.of_samples.iter().enumerate().map(|(side, stacks)| {
            let (listings, addresses) = listings(export, side, sources.map(|all| &all[side]));
            (
                listings,
                Cells::new(&export.sides[side], stacks, &addresses),
            )
        });
        let (listings, cells) = sides.unzip();
        Self {
            document: Json::without_samples(export, forest),
            labels: LabelKey::ALL.map(|key| PageLabel {
                key: key.name(),
                plural: key.plural(),
                has_paths: key.has_paths(),
            }),
            event_units: export
                .latest()
                .events
                .iter()
                .map(|e| unit_name(e))
                .collect(),
            latencies: buckets(export),
            frame_facts: frame_facts(export),
            listings,
            cells,
            verdicts: verdicts(export),
            explanation,
            command,
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rest = TEMPLATE;
        let mut up_to = |mark| {
            let before;
            (before, rest) = rest.split_once(mark).expect("the template has each mark");
            before
        };
        write!(
            out,
            "{}<style>\n{}</style>",
            up_to("<!-- style -->"),
            STYLES.concat()
        )?;
        write!(
            out,
            r#"{}<script id="data" type="application/json">"#,
            up_to("<!-- data -->")
        )?;
        JsonText::InScript.write(out, self)?;
        let script: String = MODULES.into_iter().flat_map(lines_of_code).collect();
        let before = up_to("<!-- script -->");
        write!(
            out,
            "</script>{before}<script type=\"module\">\n{script}</script>{rest}"
        )
    }
}

fn unit_name(event: &Event) -> &'static str {
    match event.unit {
        Unit::Events => "events",
        Unit::CpuTime => "cpu_time",
        Unit::WallTime => "wall_time",
        Unit::Calls => "calls",
        Unit::CallTime => "call_time",
    }
}

fn buckets(export: &Export) -> Vec<Bucket> {
    let labels = (export.sides.iter()).flat_map(|side| side.code.selection.profile.all_labels());
    let seen = Vec::from_iter(labels.filter_map(|labels| labels.latency()));
    let last = seen.iter().copied().max();
    let all = std::iter::successors(seen.iter().copied().min(), |bucket| bucket.next());
    let bucket = |latency: Latency| Bucket {
        value: latency.to_string(),
        start: latency.nanoseconds().start,
        end: latency.nanoseconds().end,
    };
    Vec::from_iter(all.take_while(|&one| Some(one) <= last).map(bucket))
}

/// The lines of `module` less its imports, comments and indentation. The page joins all modules into
/// one script, in which all their names are in scope.
fn lines_of_code(module: &str) -> impl Iterator<Item = &str> {
    let mut awaited_end = None;
    let lines = module.split_inclusive('\n').map(str::trim_start);
    lines.filter(move |line| {
        let line = line.trim_end();
        // A comment that has code after it is a cast.
        let is_comment = line.starts_with("/**") && !line.contains("*/ ");
        let end = awaited_end
            .or(line.starts_with("import ").then_some(";"))
            .or(is_comment.then_some("*/"));
        awaited_end = end.filter(|&end| !line.ends_with(end));
        end.is_none() && !line.starts_with("//")
    })
}
