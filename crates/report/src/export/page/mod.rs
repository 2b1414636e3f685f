//! The HTML page: the JSON document, the listings of hot functions, and the code that shows them.

mod costs;
mod listing;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::json::Document;
use super::sides::Export;
use listing::FunctionListing;

macro_rules! assets {
    ($($name:literal),*) => { [$(include_str!(concat!("../../../assets/", $name))),*] };
}

const TEMPLATE: &str = include_str!("../../../assets/page.html");
const STYLES: [&str; 3] = assets!["theme.css", "layout.css", "tables.css"];
/// The page's scripts, each after those that it imports.
#[rustfmt::skip]
const MODULES: [&str; 18] = assets![
    "dom.js", "format.js", "data.js", "state.js", "costs.js", "rows.js", "columns.js", "table.js",
    "functions.js", "places.js", "listing.js", "detail.js", "palette.js", "flame-canvas.js",
    "flame.js", "recording.js", "header.js", "main.js"
];

#[derive(Serialize)]
pub struct Page {
    #[serde(flatten)]
    document: Document,
    /// The listings of each side.
    listings: Vec<Vec<FunctionListing>>,
}

impl Page {
    /// Reads sources and runs objdump. The export's code must have been named with
    /// [`Naming::by_build`](crate::Naming::by_build).
    pub fn new(export: &Export) -> Self {
        let sides = 0..export.sides.len();
        Self {
            document: Document::new(export),
            listings: sides.map(|side| listing::of_side(export, side)).collect(),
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
