//! The HTML page: the JSON document, its samples by time and owner, the listings of hot functions,
//! and the code that shows them.

mod cells;
mod costs;
mod listing;
mod sites;
mod verdicts;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

use self::cells::Cells;
use self::listing::FunctionListing;
use super::forest::Forest;
use super::json::Document;
use super::sides::Export;

macro_rules! assets {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../assets/", $name))),*] };
}

const TEMPLATE: &str = include_str!("../../../assets/page.html");
const STYLES: [&str; 3] = assets!["theme.css", "layout.css", "tables.css"];
/// The page's scripts, each after those that it imports.
#[rustfmt::skip]
const MODULES: [&str; 28] = assets![
    "dom.js", "format.js", "data.js", "state.js", "cells.js", "costs.js", "verdicts.js", "rows.js",
    "columns.js", "limits.js", "table.js", "functions.js", "places.js", "line-costs.js", "listing.js",
    "detail.js", "flame-tree.js", "palette.js", "flame-canvas.js", "flame.js", "timeline-canvas.js",
    "timeline.js", "pickers.js", "recording.js", "command.js", "header.js", "address.js", "main.js"
];

#[derive(Serialize)]
pub struct Page {
    #[serde(flatten)]
    document: Document,
    /// The listings of each side.
    listings: Vec<Vec<FunctionListing>>,
    /// The samples of each side. The document's columns have only their totals.
    cells: Vec<Cells>,
    verdicts: Option<Value>,
    /// The flags and the specification with which opreport selects the page's samples.
    command: [Vec<String>; 2],
}

impl Page {
    /// Reads sources and runs objdump. The export's code must have been named with
    /// [`Naming::by_build`](analysis::Naming::by_build).
    pub fn new(export: &Export) -> Self {
        let mut forest = Forest::with_each_sample(export);
        let placed = std::mem::take(&mut forest.placed).into_iter().enumerate();
        let sides = placed.map(|(side, placed)| {
            let (listings, places) = listing::of_side(export, side);
            (listings, Cells::new(&export.sides[side], placed, &places))
        });
        let (listings, cells) = sides.unzip();
        Self {
            document: Document::new(export, forest),
            listings,
            cells,
            verdicts: verdicts::of(export),
            command: Default::default(),
        }
    }

    /// Tells the page what selected its samples, so that it can offer the command for any view.
    pub fn with_command(self, flags: Vec<String>, specification: Vec<String>) -> Self {
        let command = [flags, specification];
        Self { command, ..self }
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
