//! Puts the page together from its template, its styles, its scripts and its data.

use std::collections::BTreeSet;
use std::io::{self, Write};

use analysis::is_wall_clock;
use profile::LabelKey;
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};
use sources::SourceSearch;

use super::cells::Cells;
use super::listing::{FunctionListing, listings};
use super::verdicts::verdicts;
use crate::export::forest::Forest;
use crate::export::{Export, Json};

macro_rules! assets {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../assets/", $name))),*] };
}

const TEMPLATE: &str = include_str!("../../../assets/page.html");
const STYLES: [&str; 3] = assets!["theme.css", "layout.css", "tables.css"];
/// The page's scripts, each after those that it imports.
#[rustfmt::skip]
const MODULES: [&str; 28] = assets![
    "dom.js", "format.js", "data.js", "state.js", "cells.js", "costs.js", "verdicts.js", "rows.js",
    "columns.js", "limits.js", "table.js", "functions.js", "images.js", "line-costs.js", "listing.js",
    "detail.js", "flame-tree.js", "palette.js", "flame-canvas.js", "flame.js", "timeline-canvas.js",
    "timeline.js", "pickers.js", "recording.js", "command.js", "header.js", "address.js", "main.js"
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

#[derive(Serialize)]
pub struct Page {
    #[serde(flatten)]
    document: Json,
    labels: [PageLabel; LabelKey::ALL.len()],
    /// The names of the events that count wall-clock time, which the document's units do not tell.
    wall_clock_events: BTreeSet<String>,
    /// The listings of each side.
    listings: Vec<Vec<FunctionListing>>,
    /// The samples of each side.
    cells: Vec<Cells>,
    verdicts: Option<Value>,
    command: PageCommand,
}

impl Page {
    /// Reads sources, as each side's search in `sources` finds them, and runs objdump. Without
    /// `sources`, the page holds neither source text nor machine code.
    ///
    /// The export's code must have been named with [`Naming::by_build`](analysis::Naming::by_build).
    pub fn new(export: &Export, sources: Option<&[SourceSearch]>, command: PageCommand) -> Self {
        let forest = Forest::new(export);
        let sides = forest.of_samples.iter().enumerate().map(|(side, stacks)| {
            let (listings, addresses) = listings(export, side, sources.map(|all| &all[side]));
            (
                listings,
                Cells::new(&export.sides[side], stacks, &addresses),
            )
        });
        let (listings, cells) = sides.unzip();
        let events = export.sides.iter().flat_map(|side| &side.events);
        let wall_clock_events = events.filter(|event| is_wall_clock(event));
        Self {
            document: Json::without_samples(export, forest),
            labels: LabelKey::ALL.map(|key| PageLabel {
                key: key.name(),
                plural: key.plural(),
                has_paths: key.has_paths(),
            }),
            wall_clock_events: wall_clock_events.map(|event| event.name.clone()).collect(),
            listings,
            cells,
            verdicts: verdicts(export),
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
        self.serialize(&mut Serializer::with_formatter(&mut *out, ScriptSafe))?;
        let script: String = MODULES.into_iter().flat_map(without_imports).collect();
        let before = up_to("<!-- script -->");
        write!(
            out,
            "</script>{before}<script type=\"module\">\n{script}</script>{rest}"
        )
    }
}

/// Writes JSON without any `<`, so that nothing in it can end its `script` element. Only a string
/// can hold one.
struct ScriptSafe;

impl Formatter for ScriptSafe {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}

/// The lines of `module` less its imports. The page joins all modules into one script, in which all
/// their names are in scope.
fn without_imports(module: &str) -> impl Iterator<Item = &str> {
    let mut in_import = false;
    module.split_inclusive('\n').filter(move |line| {
        let is_import = in_import || line.starts_with("import ");
        in_import = is_import && !line.trim_end().ends_with(';');
        !is_import
    })
}
